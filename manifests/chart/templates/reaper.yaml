apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podlapse.metadata" (list . "reaper") | nindent 2 }}
spec:
  replicas: {{ .Values.reaper.replicas }}
  selector:
    matchLabels:
      {{- include "podlapse.labels" "reaper" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podlapse.labels" "reaper" | nindent 8 }}
      {{- if .Values.ownerRules }}
      annotations:
        {{- include "podlapse.ownerRulesChecksum" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: podlapse-reaper
      containers:
        - name: reaper
          {{- include "podlapse.container" . | nindent 10 }}
          args:
            - reaper
            - --leader-elect
            - --install-namespace={{ .Release.Namespace }}
            - --metrics-listen=:8080
            - --max-deletes-per-second={{ include "podlapse.flagValue" .Values.reaper.maxDeletesPerSecond }}
            {{- if .Values.reaper.dryRun }}
            - --dry-run
            {{- end }}
            {{- if .Values.ownerRules }}
            - --owner-rules=/etc/podlapse/rules/owners.yaml
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          {{- include "podlapse.probes" . | nindent 10 }}
      {{- if .Values.ownerRules }}
          volumeMounts:
            - {name: owner-rules, mountPath: /etc/podlapse/rules, readOnly: true}
      volumes:
        - name: owner-rules
          configMap: {name: podlapse-owner-rules}
      {{- end }}
