# Submits job.yaml every night. The MapReduceJob is named after the night's batch Job, so a retry
# attaches to it if it still runs or has succeeded, and replaces it if it has failed.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-wordcount
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: FailJob # No retry can mend an invalid job.
            onExitCodes: {operator: In, values: [2]}
      template:
        spec:
          serviceAccountName: podreduce-submitter
          restartPolicy: Never
          containers:
            - name: submit
              image: podreduce:0.2.0 # The image that the chart was installed with.
              command: [podreduce, submit, /job/job.yaml, --wait, --replace]
              args:
                - --name=$(RUN)
                - --output=hdfs://namenode:8020/word-counts/$(RUN)
              env:
                - name: RUN
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
              volumeMounts:
                - {name: job, mountPath: /job}
              resources:
                requests: {cpu: 10m, memory: 128Mi}
                limits: {memory: 256Mi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
          volumes:
            - name: job
              configMap: {name: nightly-wordcount}
