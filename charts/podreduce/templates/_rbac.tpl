{{/*
Gives the operator the rules below that are named by `purpose`, through a role and a binding.
They hold in `namespace`, or in the whole cluster if there is none.
*/}}
{{- define "podreduce.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := print (include "podreduce.fullname" .root) "-" .purpose }}
{{- $metadata := dict "name" $name "labels" (include "podreduce.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- include (print "podreduce.rules." .purpose) .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podreduce.fullname" .root }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}

{{- define "podreduce.rules.jobs" -}}
- apiGroups: [podreduce.io]
  resources: [mapreducejobs]
  verbs: [get, list, watch, delete]
- apiGroups: [podreduce.io]
  resources: [mapreducejobs/status]
  verbs: [patch]
- apiGroups: [podreduce.io]
  resources: [tasktrackers]
  verbs: [get, list, watch, create, patch, delete, deletecollection]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete, deletecollection]
# Only a pod's events tell why its volume won't mount, or that a node is coming for it.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
# Pods are made to fit these.
- apiGroups: [""]
  resources: [limitranges, resourcequotas]
  verbs: [list]
# The rest sets up the workers' account and Service when a namespace runs its first job.
- apiGroups: [""]
  resources: [serviceaccounts, services]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  resourceNames: [{{ quote .Values.workers.serviceAccount }}]
  verbs: [patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "podreduce.workerRole" . }}]
  verbs: [bind]
{{- end }}

{{- define "podreduce.rules.nodes" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
{{- end }}

{{- define "podreduce.rules.datanodes" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- define "podreduce.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "podreduce.fullname" . }}]
  verbs: [get, update]
{{- end }}
