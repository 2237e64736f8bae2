{{- define "podreduce.fullname" -}}
{{- $name := contains "podreduce" .Release.Name | ternary .Release.Name (print .Release.Name "-podreduce") -}}
{{- $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "podreduce.workerRole" -}}
{{ include "podreduce.fullname" . }}-worker
{{- end }}

{{- define "podreduce.priorityClass" -}}
{{ .Values.operator.priorityClassName | default (print (include "podreduce.fullname" .) "-operator") }}
{{- end }}

{{- define "podreduce.image" -}}
{{- /* Helm reads a tag of digits as a float, and would print a long one with an exponent. */ -}}
{{- $tag := kindIs "string" .Values.image.tag | ternary .Values.image.tag (int64 .Values.image.tag | toString) -}}
{{ .Values.image.repository }}:{{ $tag | default .Chart.AppVersion }}
{{- end }}

{{- define "podreduce.pullSecrets" -}}
{{- $secrets := list -}}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end -}}
{{ toJson $secrets }}
{{- end }}

{{- define "podreduce.labels" -}}
app.kubernetes.io/name: podreduce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "podreduce.operatorSelector" -}}
app.kubernetes.io/name: podreduce
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{/* What the `restricted` Pod Security level asks of a container, and a read-only root. */}}
{{- define "podreduce.securityContext" -}}
allowPrivilegeEscalation: false
capabilities:
  drop: [ALL]
readOnlyRootFilesystem: true
runAsNonRoot: true
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* The operator's settings, which it reads as JSON. */}}
{{- define "podreduce.settings" -}}
namespaces: {{ toJson .Values.jobNamespaces }}
leaseName: {{ include "podreduce.fullname" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
imagePullSecrets: {{ include "podreduce.pullSecrets" . }}
workerImage: {{ .Values.workers.image | default (include "podreduce.image" .) | quote }}
workerResources: {{ toJson .Values.workers.resources }}
workerSecurityContext: {{ toJson .Values.workers.securityContext }}
workerRole: {{ include "podreduce.workerRole" . }}
workerServiceAccount: {{ quote .Values.workers.serviceAccount }}
allowedServiceAccounts: {{ toJson .Values.workers.allowedServiceAccounts }}
{{- $template := .Values.workers.template | default dict }}
{{- $classes := .Values.workers.allowedPriorityClasses | default list }}
{{- if has (include "podreduce.priorityClass" .) (append $classes (dig "spec" "priorityClassName" "" $template)) }}
{{- fail "workers can't have the operator's priority class, since it must be able to preempt them" }}
{{- end }}
workerTemplate: {{ toJson $template }}
allowedPriorityClasses: {{ toJson $classes }}
allowedTokenAudiences: {{ toJson (.Values.workers.allowedTokenAudiences | default list) }}
workerBudget: {{ int .Values.workers.budget }}
headroom: {{ int .Values.workers.headroom }}
workerTimeoutSeconds: {{ int .Values.workers.timeoutSeconds }}
rackLabel: {{ quote .Values.locality.rackLabel }}
datanodeNamespaces: {{ toJson .Values.locality.datanodeNamespaces }}
datanodeNodes: {{ toJson .Values.locality.datanodeNodes }}
{{- end }}
