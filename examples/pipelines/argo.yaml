# cronjob.yaml as an Argo CronWorkflow. Argo's executor also needs create and patch on
# workflowtaskresults.argoproj.io, so add those to the submitter's Role.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly-wordcount
spec:
  schedules: ["0 2 * * *"]
  concurrencyPolicy: Forbid
  workflowSpec:
    serviceAccountName: podreduce-submitter
    entrypoint: submit
    volumes:
      - name: job
        configMap: {name: nightly-wordcount}
    templates:
      - name: submit
        retryStrategy:
          limit: "3"
          retryPolicy: Always
          expression: asInt(lastRetry.exitCode) != 2
        container:
          image: podreduce:0.2.0
          command: [podreduce, submit, /job/job.yaml, --wait, --replace]
          args:
            - --name={{workflow.name}}
            - --output=hdfs://namenode:8020/word-counts/{{workflow.name}}
          volumeMounts:
            - {name: job, mountPath: /job}
