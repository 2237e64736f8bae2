image:
  # The image built from the project's Dockerfile.
  repository: podreduce
  # The chart's appVersion unless set.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. Workers use them too, so each job namespace needs its own copies.
  pullSecrets: []

# Where jobs may run. Empty means every namespace. With a list, the operator has no right
# outside it but to list nodes.
jobNamespaces: []

crds:
  # Turn this off in every release but one.
  install: true

operator:
  # One replica works at a time. The others stand by to take over its Lease.
  replicas: 2
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi
  podLabels: {}
  podAnnotations: {}
  # By default the chart makes a class that lets the operator preempt workers. Yours must too.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

workers:
  # The most worker pods at once, shared fairly between namespaces and then between jobs.
  budget: 100
  # How much of the budget is kept free, so that a new job starts at once.
  headroom: 1
  # A worker that is silent for this long is replaced.
  timeoutSeconds: 15
  # For jobs that name no image. The operator's own unless set.
  image: ""
  # For jobs that set none. Helm merges yours into these, so raise the limit with the request.
  resources:
    requests:
      cpu: "1"
      memory: 1Gi
      # For the scratch volume, unless the job gives workers.scratch.
      ephemeral-storage: 2Gi
    limits:
      memory: 1Gi
  # Who the workers run as. Set each to null where the cluster chooses, as OpenShift does.
  securityContext:
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
  # The operator creates it in each job namespace.
  serviceAccount: podreduce-worker
  # Other service accounts that a job may ask for, such as one with a cloud identity.
  # Whoever can create a job gains their rights.
  allowedServiceAccounts: []
  # A pod template for every job, under the job's own workers.template. The same fields are
  # allowed in both. If it names a runtime class, jobs can't name another.
  template: {}
  # Priority classes that a job may ask for, besides the template's.
  allowedPriorityClasses: []
  # Audiences for which a job may mount a projected service account token.
  allowedTokenAudiences: []

locality:
  # Nodes with the same value of this label count as one rack.
  rackLabel: topology.kubernetes.io/zone
  # Where HDFS datanodes run as pods. The operator lists the pods there to find their nodes.
  datanodeNamespaces: []
  # Node names by datanode address, for datanodes known by none of their node's own addresses.
  datanodeNodes: {}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

networkPolicy:
  # Closes the operator to all but scrapes, and the workers in jobNamespaces to all but each other.
  enabled: false
  # Who may scrape the operator, as NetworkPolicy peers.
  metricsFrom:
    - namespaceSelector: {}
