# The metrics port is in no service, so the ingress cannot reach it.
apiVersion: v1
kind: Service
metadata:
  name: ax-evals
spec:
  selector: { app: ax-evals }
  ports:
    - { name: http, port: 80, targetPort: http }
---
# Uses the cluster's default ingress class. Both NGINX controllers stop at 1 MB and 60 seconds unless told otherwise.
# For another controller, see "Behind any proxy" in docs/deployment.md.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ax-evals
  annotations:
    # ingress-nginx. The size is over AX_MAX_IMPORT_BYTES, so that the service gives its own refusal.
    nginx.ingress.kubernetes.io/proxy-body-size: 1100m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    # Buffering would write held-out cases, and strangers' uploads, to the controller's disk.
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    # An invitation's link holds its token.
    nginx.ingress.kubernetes.io/enable-access-log: "false"
    # F5's NGINX Ingress Controller.
    nginx.org/client-max-body-size: 1100m
    nginx.org/proxy-read-timeout: 3600s
    nginx.org/proxy-send-timeout: 3600s
    nginx.org/proxy-buffering: "False"
spec:
  tls:
    - hosts: [evals.example.com]
      secretName: ax-evals-tls
  rules:
    - host: evals.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: ax-evals
                port: { name: http }
