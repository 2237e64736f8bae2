{{- if not .Values.operator.priorityClassName }}
{{- $name := include "podreduce.priorityClass" . }}
# Workers do nothing without the operator, so it must be able to take their room.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}
  labels: {{- include "podreduce.labels" . | nindent 4 }}
value: 1000000
description: Lets podreduce's operator start on a cluster that its workers have filled.
---
# Otherwise anyone who can create a pod could name the class, and preempt others' pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-priority
  labels: {{- include "podreduce.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: names-the-class
      expression: object.spec.?priorityClassName.orValue('') == '{{ $name }}'
  validations:
    - expression: >-
        request.namespace == '{{ .Release.Namespace }}' &&
        object.spec.serviceAccountName == '{{ include "podreduce.fullname" . }}'
      reason: Forbidden
      message: the priority class {{ $name }} is only for podreduce's operator
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-priority
  labels: {{- include "podreduce.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-priority
  validationActions: [Deny]
{{- end }}
