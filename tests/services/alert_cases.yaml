# For `promtool test rules`. Each alert is looked at once before it should fire, and once after.
rule_files: [../../charts/podreduce/files/rules.yaml]
tests:
  - name: the leader goes, and its standby never takes over
    interval: 1m
    input_series:
      - series: podreduce_leader{instance="a"}
        values: 1x10 stale
      - series: podreduce_leader{instance="b"}
        values: 0x30
    alert_rule_test:
      - {alertname: PodreduceNoLeader, eval_time: 14m}
      - alertname: PodreduceNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No podreduce operator is leading, so no job starts or gets new tasks.

  - name: half of the calls begin to fail
    interval: 1m
    input_series:
      - series: podreduce_api_requests_total
        values: 0+100x60
      - series: podreduce_api_errors_total
        values: 0+1x20 70+50x39
    alert_rule_test:
      - {alertname: PodreduceApiErrors, eval_time: 20m}
      - alertname: PodreduceApiErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 50% of the operator's API calls fail.

  - name: passes begin to take seconds
    interval: 1m
    input_series:
      - series: podreduce_reconcile_seconds_bucket{le="1.0"}
        values: 0+100x20 2000x39
      - series: podreduce_reconcile_seconds_bucket{le="3.0"}
        values: 0+100x60
      - series: podreduce_reconcile_seconds_bucket{le="+Inf"}
        values: 0+100x60
    alert_rule_test:
      - {alertname: PodreduceSlowReconcile, eval_time: 20m}
      - alertname: PodreduceSlowReconcile
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The operator is slow to hand out tasks. Check its CPU, and the API server.

  - name: one worker is lost, and later many
    interval: 1m
    input_series:
      - series: podreduce_lost_workers_total
        values: 0x10 1x20 20x10
    alert_rule_test:
      - {alertname: PodreduceWorkersLost, eval_time: 25m}
      - alertname: PodreduceWorkersLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 10 workers were lost in 15 minutes. Check for crashes and dead nodes.

  - name: jobs succeed, and then one fails
    interval: 1m
    input_series:
      - series: podreduce_ended_jobs_total{result="Succeeded"}
        values: 0+1x30
      - series: podreduce_ended_jobs_total{result="TaskFailed"}
        values: 0x20 1x10
    alert_rule_test:
      - {alertname: PodreduceJobFailed, eval_time: 15m}
      - alertname: PodreduceJobFailed
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: info, result: TaskFailed}
            exp_annotations:
              summary: A job failed with TaskFailed. `podreduce status -A` lists it.

  - name: a job waits on
    interval: 1m
    input_series:
      - series: podreduce_job_pending_seconds{namespace="team", job_name="logs"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: PodreduceJobPending, eval_time: 14m}
      - alertname: PodreduceJobPending
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, job_name: logs}
            exp_annotations:
              summary: team/logs has had no worker for 15 minutes.

  - name: a job finishes no more tasks
    interval: 1m
    input_series:
      - series: podreduce_job_progress_age_seconds{namespace="team", job_name="logs"}
        values: 0+60x70
    alert_rule_test:
      - {alertname: PodreduceJobStalled, eval_time: 59m}
      - alertname: PodreduceJobStalled
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, job_name: logs}
            exp_annotations:
              summary: team/logs has finished no task for an hour.

  - name: local reads stop
    interval: 1m
    input_series:
      - series: podreduce_data_bytes_total{flow="read_local"}
        values: 0+1e10x60 6e11x120
      - series: podreduce_data_bytes_total{flow="read_remote"}
        values: 0+1e9x180
    alert_rule_test:
      - {alertname: PodreduceLowLocality, eval_time: 60m}
      - alertname: PodreduceLowLocality
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Most HDFS input crosses the network. Check that workers can run on the datanodes.
