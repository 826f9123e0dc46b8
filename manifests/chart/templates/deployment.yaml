apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podgate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: podgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podgate}
      {{- if or .Values.config .Values.podAnnotations }}
      annotations:
        {{- with .Values.config }}
        checksum/config: {{ toYaml . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: podgate
      priorityClassName: podgate
      {{- include "podgate.pod" . | nindent 6 }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: podgate}
      containers:
      - {{ include "podgate.container" . | nindent 8 | trim }}
        args:
        - run
        {{- with .Values.frameworks }}
        - {{ print "--frameworks=" (join "," .) | quote }}
        {{- end }}
        {{- if .Values.fairSharing }}
        - --fair-sharing
        {{- end }}
        {{- if .Values.requireQueue }}
        - --require-queue
        {{- end }}
        {{- if .Values.config }}
        - --config=/config/config.yaml
        {{- end }}
        {{- if .Values.tls.secretName }}
        - --tls-cert=/tls/tls.crt
        - --tls-key=/tls/tls.key
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: admin, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 2
          timeoutSeconds: 2
        startupProbe:
          httpGet: {path: /healthz, port: admin}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if or .Values.config .Values.tls.secretName }}
        volumeMounts:
        {{- if .Values.config }}
        - {name: config, mountPath: /config, readOnly: true}
        {{- end }}
        {{- if .Values.tls.secretName }}
        - {name: tls, mountPath: /tls, readOnly: true}
        {{- end }}
      volumes:
      {{- if .Values.config }}
      - name: config
        configMap: {name: podgate}
      {{- end }}
      {{- with .Values.tls.secretName }}
      - name: tls
        secret: {secretName: {{ quote . }}}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "podgate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: podgate}
{{- with .Values.config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podgate.metadata" $ | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
