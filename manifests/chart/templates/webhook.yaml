apiVersion: v1
kind: Service
metadata:
  {{- include "podlapse.metadata" (list . "webhook") | nindent 2 }}
spec:
  selector:
    {{- include "podlapse.labels" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podlapse.metadata" (list . "webhook") | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels:
      {{- include "podlapse.labels" "webhook" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podlapse.labels" "webhook" | nindent 8 }}
      {{- if .Values.ownerRules }}
      annotations:
        {{- include "podlapse.ownerRulesChecksum" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: podlapse-webhook
      containers:
        - name: webhook
          {{- include "podlapse.container" . | nindent 10 }}
          args:
            - webhook
            - --listen=:9443
            - --cert-dir=/etc/podlapse/certs
            - --metrics-listen=:8080
            - --install-namespace={{ .Release.Namespace }}
            {{- range .Values.excludedNamespaces }}
            - --exclude-namespace={{ . }}
            {{- end }}
            {{- range $key, $value := .Values.defaults }}
            - {{ printf "--default=%s=%s" $key (include "podlapse.flagValue" $value) | quote }}
            {{- end }}
            {{- if .Values.ownerRules }}
            - --owner-rules=/etc/podlapse/rules/owners.yaml
            {{- end }}
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          {{- include "podlapse.probes" . | nindent 10 }}
          volumeMounts:
            - {name: certs, mountPath: /etc/podlapse/certs, readOnly: true}
            {{- if .Values.ownerRules }}
            - {name: owner-rules, mountPath: /etc/podlapse/rules, readOnly: true}
            {{- end }}
      volumes:
        - name: certs
          secret: {secretName: podlapse-webhook-tls}
        {{- if .Values.ownerRules }}
        - name: owner-rules
          configMap: {name: podlapse-owner-rules}
        {{- end }}
