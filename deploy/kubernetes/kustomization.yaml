# Set the image, the host name (here and in ingress.yaml) and the proxies' range. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ax-evals

images:
  - name: ax-evals
    newName: registry.example.com/ax-evals
    newTag: 0.2.0

configMapGenerator:
  - name: ax-evals
    literals:
      - AX_PUBLIC_URL=https://evals.example.com
      # The range of the ingress controller's pods. network-policy.yaml keeps other pods out.
      - AX_TRUSTED_PROXIES=10.0.0.0/8
      - AX_METRICS_HOST=0.0.0.0
      - AX_METRICS_PORT=9090
      # A stopping pod serves this much longer, while the ingress learns that it is going.
      - AX_DRAIN_SECONDS=10

resources:
  - migration.yaml
  - deployment.yaml
  - scaling.yaml
  - ingress.yaml
  - network-policy.yaml
