apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "podlapse.metadata" (list . "backfill") | nindent 2 }}
spec:
  schedule: {{ quote .Values.backfill.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "podlapse.labels" "backfill" | nindent 12 }}
        spec:
          serviceAccountName: podlapse-backfill
          restartPolicy: Never
          containers:
            - name: backfill
              {{- include "podlapse.container" . | nindent 14 }}
              args:
                - restamp
                - -A
                - --stale
                - --confirm
                - --install-namespace={{ .Release.Namespace }}
                {{- range .Values.excludedNamespaces }}
                - --exclude-namespace={{ . }}
                {{- end }}
