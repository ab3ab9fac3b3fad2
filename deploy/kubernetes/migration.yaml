# Replicas would migrate too, under the same lock. The job gives a long or failing migration a place of its own.
apiVersion: batch/v1
kind: Job
metadata:
  name: ax-evals-migrate
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: ax-evals
          args: [migrate]
          envFrom:
            - configMapRef: { name: ax-evals }
            - secretRef: { name: ax-evals }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - { name: database-ca, mountPath: /etc/ax-evals/database-ca, readOnly: true }
      volumes:
        - name: database-ca
          secret: { secretName: ax-evals-database-ca, optional: true }
