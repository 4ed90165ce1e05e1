{{- range $component := list "webhook" "reaper" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podlapse.metadata" (list $ $component) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlapse-{{ $component }}
  labels:
    {{- include "podlapse.labels" (list $ $component) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podlapse-{{ $component }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: podlapse-{{ $component }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-webhook
  labels:
    {{- include "podlapse.labels" (list $ "webhook") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To keep stamps and holds up to date. Admission policies bound the patch, and refuse every delete.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # Owners, for their settings.
  {{- include "podlapse.ownerReadRules" . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-reaper
  labels:
    {{- include "podlapse.labels" (list $ "reaper") | nindent 4 }}
rules:
  # For the opt-in, the brake and a digest of the settings, which can only keep pods.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- if .Values.reaper.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  # Owners, for their status.
  {{- include "podlapse.ownerReadRules" . | trim | nindent 2 }}
{{- range $component := list "webhook" "reaper" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podlapse.metadata" (list $ $component) | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-{{ $component }}]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- if eq $component "reaper" }}
  # It says how far the webhook has applied edits.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-webhook]
    verbs: [list, watch]
  {{- else }}
  # New cluster defaults and profiles show there before a rollout has brought them.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podlapse-settings]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podlapse.metadata" (list $ $component) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-{{ $component }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: podlapse-{{ $component }}}
{{- end }}
