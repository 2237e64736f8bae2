# Prints the result of job.yaml, for `kubectl logs job/show`.
apiVersion: batch/v1
kind: Job
metadata:
  name: show
spec:
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: show
          image: podreduce:0.2.0
          command: [podreduce, cat, /results/word-counts]
          volumeMounts:
            - name: results
              mountPath: /results
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: results
