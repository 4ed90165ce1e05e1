{{/* Labels of a component's objects and pods. Takes the component's name. */}}
{{- define "podlapse.labels" -}}
app.kubernetes.io/name: podlapse
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of a component's namespaced object. Takes (list $ component). */}}
{{- define "podlapse.metadata" -}}
name: podlapse-{{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "podlapse.labels" (index . 1) | nindent 2 }}
{{- end }}

{{/* What the containers of all components share. */}}
{{- define "podlapse.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "podlapse.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
{{- end }}

{{/* A value as a flag takes it. toString would print a million as 1e+06. */}}
{{- define "podlapse.flagValue" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* The resources of every owner kind, as a JSON object of lists by API group. */}}
{{- define "podlapse.ownerResources" -}}
{{- $kinds := dict }}
{{- range concat (.Files.Get "files/owners.yaml" | fromYaml).owners (.Values.ownerRules | default list) }}
{{- $kind := required "each of ownerRules needs a kind, such as Build" .kind }}
{{- $resource := required (printf "ownerRules: %s needs a resource, its plural name in lower case" $kind) .resource }}
{{- $group := .group | default "" }}
{{- $_ := set $kinds (printf "%s/%s" $group $kind) (dict "group" $group "resource" $resource) }}
{{- end }}
{{- $groups := dict }}
{{- range $kinds }}
{{- $_ := set $groups .group (append (get $groups .group | default list) .resource) }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{- define "podlapse.ownerReadRules" -}}
{{- range $group, $resources := include "podlapse.ownerResources" . | fromJson }}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [get, list, watch]
{{- end }}
{{- end }}

{{/* The file is read once, so a change to it has to restart the pods. */}}
{{- define "podlapse.ownerRulesChecksum" -}}
checksum/owner-rules: {{ toYaml .Values.ownerRules | sha256sum | quote }}
{{- end }}
