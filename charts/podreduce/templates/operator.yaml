{{- $name := include "podreduce.fullname" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podreduce.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {{- include "podreduce.operatorSelector" . | nindent 6 }}
  template:
    metadata:
      {{- $selector := include "podreduce.operatorSelector" . | fromYaml }}
      labels: {{- merge $selector .Values.operator.podLabels | toYaml | nindent 8 }}
      {{- with .Values.operator.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ include "podreduce.priorityClass" . | quote }}
      imagePullSecrets: {{ include "podreduce.pullSecrets" . }}
      # A Service named podreduce would add variables that start with PODREDUCE_.
      enableServiceLinks: false
      containers:
        - name: operator
          image: {{ include "podreduce.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -u, -m, podreduce_operator.cluster]
          env:
            - name: PODREDUCE_SETTINGS
              value: {{ include "podreduce.settings" . | fromYaml | toJson | quote }}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext: {{- include "podreduce.securityContext" . | nindent 12 }}
      # A standby is of little use on the leader's node. It goes there only if no other is usable.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "podreduce.operatorSelector" . | nindent 14 }}
      # By default it would stay on a dead node for five minutes, with every job at a standstill.
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
        {{- end }}
        {{- range .Values.operator.tolerations }}
        - {{ toJson . }}
        {{- end }}
      {{- with .Values.operator.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podreduce.labels" . | nindent 4 }}
spec:
  selector: {{- include "podreduce.operatorSelector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 9090
      targetPort: metrics
{{- if gt (int .Values.operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podreduce.labels" . | nindent 4 }}
spec:
  minAvailable: 1
  selector:
    matchLabels: {{- include "podreduce.operatorSelector" . | nindent 6 }}
{{- end }}
