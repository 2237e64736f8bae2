groups:
  - name: podreduce-operator
    rules:
      - alert: PodreduceNoLeader
        expr: absent(podreduce_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No podreduce operator is leading, so no job starts or gets new tasks.
      - alert: PodreduceApiErrors
        expr: >-
          sum(rate(podreduce_api_errors_total[5m]))
          / sum(rate(podreduce_api_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the operator's API calls fail."
      - alert: PodreduceSlowReconcile
        expr: >-
          histogram_quantile(0.9, sum by (le) (rate(podreduce_reconcile_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The operator is slow to hand out tasks. Check its CPU, and the API server.
      - alert: PodreduceWorkersLost
        expr: sum(increase(podreduce_lost_workers_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Over 10 workers were lost in 15 minutes. Check for crashes and dead nodes.

  - name: podreduce-jobs
    rules:
      - alert: PodreduceJobFailed
        expr: sum by (result) (increase(podreduce_ended_jobs_total{result!="Succeeded"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "A job failed with {{ $labels.result }}. `podreduce status -A` lists it."
      - alert: PodreduceJobPending
        expr: max by (namespace, job_name) (podreduce_job_pending_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.job_name }} has had no worker for 15 minutes."
      - alert: PodreduceJobStalled
        expr: max by (namespace, job_name) (podreduce_job_progress_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.job_name }} has finished no task for an hour."
      - alert: PodreduceLowLocality
        expr: >-
          sum(increase(podreduce_data_bytes_total{flow="read_remote"}[1h])) > 1e10
          and sum(increase(podreduce_data_bytes_total{flow="read_remote"}[1h]))
          > sum(increase(podreduce_data_bytes_total{flow="read_local"}[1h]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Most HDFS input crosses the network. Check that workers can run on the datanodes.
