{{- if include "podlapse.archiving" . }}
{{- $this := list . "archiver" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
  {{- with .Values.archive.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-archiver
  labels:
    {{- include "podlapse.labels" $this | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Each may have a retention of its own.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # A run gets a mark only where podlapse deletes runs.
  {{- range $group, $resources := include "podlapse.runResources" . | fromJson }}
  - {apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, verbs: [get, list, watch{{ if $.Values.runs.enabled }}, patch{{ end }}]}
  {{- end }}
  # A run that had no pod is saved by its settings, which its owners may have.
  {{- range $group, $resources := include "podlapse.ownerResources" . | fromJson }}
  - {apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, verbs: [get]}
  {{- end }}
  # To learn that a node is lost. One that is not ready may only seem to have lost a log.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # An archiver that stops looks at the nodes' heartbeats. Not by a RoleBinding in kube-node-lease, which a platform may manage.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  # To ask who a reader is, and what they may read.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The CA of client certificates. Not by a RoleBinding in kube-system, which GKE Autopilot refuses.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlapse-archiver
  labels:
    {{- include "podlapse.labels" $this | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podlapse-archiver}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: podlapse-archiver}
---
# No such kind exists. The archiver asks for this right before it erases, and Kubernetes adds it to the role admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-archive-eraser
  labels:
    {{- include "podlapse.labels" $this | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [podlapse.io]
    resources: [archives]
    verbs: [delete]
---
# On this Lease the reaper asks for the copies of what it is about to delete, and an archiver answers.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-archiver]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-archiver}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: podlapse-archiver}
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: podlapse-reaper}
---
{{ include "podlapse.patchPolicy" (list . "archiver" (dict "annotations" (list "podlapse.io/archived" "archive.podlapse.io/copy" "archive.podlapse.io/interim" "podlapse.io/archiver-ca"))) }}
{{- if .Values.runs.enabled }}
---
{{ include "podlapse.patchPolicy" (list . "archiver" (dict "annotations" (list "podlapse.io/archived" "archive.podlapse.io/copy")) "runs") }}
{{- end }}
{{- $pods := list }}
{{- range until (int .Values.archive.replicas) }}
{{- $pods = append $pods (print "podlapse-archiver-" .) }}
{{- end }}
{{- $readers := kindIs "slice" .Values.archive.readers | ternary .Values.archive.readers (include "podlapse.readers" . | fromJsonArray) }}
{{- /* A rule with no names would cover every pod. */}}
{{- with and $pods $readers }}
---
# This only leads to the archiver, which then asks Kubernetes about each request.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podlapse.metadata" (list $ "archive-reader") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [podlapse-archiver]
    verbs: [get]
  # A WebSocket starts with a GET.
  - apiGroups: [""]
    resources: [pods/portforward]
    resourceNames: {{ toJson $pods }}
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podlapse.metadata" (list $ "archive-reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-archive-reader}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
