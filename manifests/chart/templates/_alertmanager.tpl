{{/* The addresses as a JSON list, whether the value is one, several with commas, or a list. */}}
{{- define "podlapse.alertmanagers" -}}
{{- $url := (.Values.archive.alertmanager | default dict).url | default "" -}}
{{- $url | join "," | nospace | splitList "," | compact | toJson -}}
{{- end }}

{{/* The archiver's flags as a JSON list. What it would refuse at its start is refused here, while the one before it still saves. */}}
{{- define "podlapse.alertArgs" -}}
{{- $values := .Values.archive.alertmanager -}}
{{- $args := list -}}
{{- range include "podlapse.alertmanagers" . | fromJsonArray -}}
{{- $args = append $args (print "--alertmanager-url=" .) -}}
{{- end -}}
{{- if $args -}}
{{- $names := list "alertname" "namespace" "workload" "signature" -}}
{{- range $name, $value := $values.labels -}}
{{- $names = append $names $name -}}
{{- $text := kindIs "float64" $value | ternary (int64 $value) $value -}}
{{- $args = append $args (print "--alertmanager-label=" $name "=" $text) -}}
{{- end -}}
{{- range $values.namespaceLabels | default list | uniq -}}
{{- $names = append $names (regexReplaceAll "\\W" . "_") -}}
{{- $args = append $args (print "--alertmanager-namespace-label=" .) -}}
{{- end -}}
{{- if ne (len $names) (len (uniq $names)) -}}
{{- fail (print "archive.alertmanager.labels and namespaceLabels would give an alert one label twice: " (join ", " $names)) -}}
{{- end -}}
{{- if $values.tokenSecret -}}
{{- $args = append $args "--alertmanager-token-file=/etc/podlapse/alertmanager-token/token" -}}
{{- end -}}
{{- if $values.caSecret -}}
{{- $args = append $args "--alertmanager-ca-file=/etc/podlapse/alertmanager-ca/ca.crt" -}}
{{- end -}}
{{- if $values.quoteLogs -}}
{{- $args = append $args "--alertmanager-quote-logs" -}}
{{- end -}}
{{- with .Values.archive.pageURL -}}
{{- if regexMatch "://[^/]*@|," . -}}
{{- fail "archive.pageURL must be one URL with no user or password, since every alert shows it" -}}
{{- end -}}
{{- $args = append $args (print "--page-url=" (trim .)) -}}
{{- end -}}
{{- end -}}
{{- toJson $args -}}
{{- end }}
