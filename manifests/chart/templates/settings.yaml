{{- $defaults := include "podlapse.allDefaults" . | fromJsonArray }}
{{- $excluded := include "podlapse.allExcluded" . | fromJsonArray }}
{{- $settings := dict "defaults" ($defaults | default list) "excludedNamespaces" $excluded "runs" .Values.runs.enabled }}
{{- with include "podlapse.allProfiles" . | fromJsonArray }}
{{- $_ := set $settings "profiles" . }}
{{- end }}
# What the servers have been told, so that the commands give the same answers. To change it, change the chart's values.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podlapse.metadata" (list . "settings") | nindent 2 }}
data:
  settings.json: {{ toJson $settings | quote }}
  {{- with include "podlapse.ownerRules" . }}
  owners.yaml: |
    v: 1
    {{- . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podlapse.metadata" (list . "reader") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podlapse-settings]
    verbs: [get]
  # They show whether deletes wait for the webhook.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-webhook, podlapse-reaper]
    verbs: [get]
{{- with include "podlapse.readers" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podlapse.metadata" (list $ "reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-reader}
subjects: {{ toJson . }}
{{- end }}
