{{- $this := list . "webhook" }}
{{- if eq (int .Values.webhook.port) (int .Values.webhook.metricsPort) }}
{{- fail "webhook.port and webhook.metricsPort are the same; change one" }}
{{- end }}
{{- if and .Values.webhook.hostNetwork (has 10250 (list (int .Values.webhook.port) (int .Values.webhook.metricsPort))) }}
{{- fail "with webhook.hostNetwork, port 10250 is the kubelet's; choose another webhook.port" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "podlapse.selector" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  strategy:
    {{- if .Values.webhook.hostNetwork }}
    # An extra pod may find no node with its ports free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "podlapse.selector" "webhook" | nindent 6 }}
  template:
    metadata:
      {{- include "podlapse.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "podlapse.podSpec" $this | nindent 6 }}
      {{- include "podlapse.spread" $this | nindent 6 }}
      {{- if .Values.webhook.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: webhook
          {{- include "podlapse.container" $this | nindent 10 }}
          command: [/usr/local/bin/podlapse-server]
          args:
            - webhook
            - --listen=:{{ .Values.webhook.port }}
            - --cert-dir=/etc/podlapse/certs
            - --metrics-listen=:{{ .Values.webhook.metricsPort }}
            - --leader-elect
            - --install-namespace={{ .Release.Namespace }}
            {{- range .Values.excludedNamespaces }}
            - --exclude-namespace={{ . }}
            {{- end }}
            {{- range include "podlapse.defaults" . | fromJsonArray }}
            - {{ print "--default=" . | quote }}
            {{- end }}
            {{- range include "podlapse.profiles" . | fromJsonArray }}
            - {{ print "--profile=" . | quote }}
            {{- end }}
            - --settings-digest={{ include "podlapse.settingsDigest" . }}
            {{- include "podlapse.serverArgs" $this | nindent 12 }}
          ports:
            {{- range $name, $port := dict "https" .Values.webhook.port "metrics" .Values.webhook.metricsPort }}
            - {name: {{ $name }}, containerPort: {{ $port }}{{ if $.Values.webhook.hostNetwork }}, hostPort: {{ $port }}{{ end }}}
            {{- end }}
          {{- include "podlapse.probes" . | nindent 10 }}
          volumeMounts:
            - {name: certs, mountPath: /etc/podlapse/certs, readOnly: true}
            {{- if include "podlapse.ownerRules" . }}
            - {name: owner-rules, mountPath: /etc/podlapse/rules, readOnly: true}
            {{- end }}
      volumes:
        - name: certs
          secret: {secretName: {{ quote (include "podlapse.certificate" . | fromJson).secretName }}}
        {{- if include "podlapse.ownerRules" . }}
        - name: owner-rules
          configMap: {name: podlapse-owner-rules}
        {{- end }}
{{- if .Values.webhook.disruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  # Neither a single replica nor a broken one can block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podlapse.selector" "webhook" | nindent 6 }}
{{- end }}
