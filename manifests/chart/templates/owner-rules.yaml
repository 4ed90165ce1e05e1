{{- if .Values.ownerRules }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podlapse.metadata" (list . "owner-rules") | nindent 2 }}
data:
  owners.yaml: |
    v: 1
    owners:
      {{- toYaml .Values.ownerRules | nindent 6 }}
{{- end }}
