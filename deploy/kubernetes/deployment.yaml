# The autoscaler in scaling.yaml sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ax-evals
spec:
  selector:
    matchLabels: { app: ax-evals }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: ax-evals }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # More than AX_DRAIN_SECONDS and AX_SHUTDOWN_SECONDS together.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: ax-evals }
      containers:
        - name: ax-evals
          image: ax-evals
          envFrom:
            - configMapRef: { name: ax-evals }
            - secretRef: { name: ax-evals }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          ports:
            - { name: http, containerPort: 8000 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # The disk is for AX_MAX_SPOOL_BYTES, and for uploads while they are read.
            requests: { cpu: 500m, memory: 512Mi, ephemeral-storage: 6Gi }
            # One worker at its limits, and the two processes that read files uploaded in the console.
            limits: { memory: 1536Mi }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: database-ca, mountPath: /etc/ax-evals/database-ca, readOnly: true }
      volumes:
        # Imports wait here until they have fully arrived.
        - name: tmp
          emptyDir: {}
        - name: database-ca
          secret: { secretName: ax-evals-database-ca, optional: true }
