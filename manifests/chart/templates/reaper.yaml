{{- $this := list . "reaper" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.reaper.replicas }}
  selector:
    matchLabels:
      {{- include "podlapse.selector" "reaper" | nindent 6 }}
  template:
    metadata:
      {{- include "podlapse.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "podlapse.podSpec" $this | nindent 6 }}
      {{- include "podlapse.spread" $this | nindent 6 }}
      containers:
        - name: reaper
          {{- include "podlapse.container" $this | nindent 10 }}
          command: [/usr/local/bin/podlapse-server]
          args:
            - reaper
            - --leader-elect
            - --wait-for-webhook
            {{- if include "podlapse.archiving" . }}
            - --wait-for-archiver
            {{- end }}
            - --install-namespace={{ .Release.Namespace }}
            {{- range .Values.excludedNamespaces }}
            - --exclude-namespace={{ . }}
            {{- end }}
            - --metrics-listen=:{{ .Values.reaper.metricsPort }}
            - --max-deletes-per-second={{ include "podlapse.flagValue" .Values.reaper.maxDeletesPerSecond }}
            {{- if .Values.reaper.dryRun }}
            - --dry-run
            {{- end }}
            {{- if not .Values.reaper.events }}
            - --events=false
            {{- end }}
            {{- include "podlapse.serverArgs" $this | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.reaper.metricsPort }}}
          {{- include "podlapse.probes" . | nindent 10 }}
      {{- if include "podlapse.ownerRules" . }}
          volumeMounts:
            - {name: owner-rules, mountPath: /etc/podlapse/rules, readOnly: true}
      volumes:
        - name: owner-rules
          configMap: {name: podlapse-owner-rules}
      {{- end }}
