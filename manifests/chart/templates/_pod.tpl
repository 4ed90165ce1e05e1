{{/* Each of these takes (list $ component). */}}

{{- define "podlapse.podMetadata" -}}
{{- $root := index . 0 }}
{{- $values := get $root.Values (index . 1) }}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
{{- /* The file is read once, so a change to it has to restart the pods. */}}
{{- if and (include "podlapse.ownerRules" $root) (ne (index . 1) "agent") }}
{{- $_ := set $annotations "checksum/owner-rules" (include "podlapse.ownerRules" $root | sha256sum) }}
{{- end }}
{{- /* Else cluster-autoscaler evicts the agent together with the pods whose logs it is to save. */}}
{{- if eq (index . 1) "agent" }}
{{- $annotations = merge $annotations (dict "cluster-autoscaler.kubernetes.io/enable-ds-eviction" "false") }}
{{- end }}
{{- $labels := deepCopy ($values.podLabels | default dict) }}
{{- /* Azure's workload identity needs this beside the account's annotation. */}}
{{- if and (eq (index . 1) "archiver") (hasKey ($values.serviceAccountAnnotations | default dict) "azure.workload.identity/client-id") }}
{{- $labels = merge $labels (dict "azure.workload.identity/use" "true") }}
{{- end -}}
labels:
  {{- include "podlapse.labels" (append . $labels) | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "podlapse.podSpec" -}}
{{- $root := index . 0 -}}
serviceAccountName: podlapse-{{ index . 1 }}
enableServiceLinks: false
securityContext:
  {{- if eq (index . 1) "agent" }}
  {{- /* The log files are root's. */}}
  runAsUser: 0
  {{- if $root.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  seLinuxOptions: {type: {{ $root.Values.agent.seLinuxType | default "container_logreader_t" | quote }}}
  {{- else if $root.Values.agent.seLinuxType }}
  seLinuxOptions: {type: {{ quote $root.Values.agent.seLinuxType }}}
  {{- end }}
  {{- else }}
  runAsNonRoot: true
  {{- with $root.Values.runAsUser }}
  runAsUser: {{ int64 . }}
  {{- end }}
  {{- end }}
  {{- /* OpenShift assigns the group itself, and refuses any other. */}}
  {{- if and (eq (index . 1) "archiver") (include "podlapse.mountsVolume" $root) (not ($root.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  fsGroup: {{ $root.Values.runAsUser | default 65532 | int64 }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- $placement := pick (get $root.Values (index . 1)) "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if and (eq (index . 1) "agent") (include "podlapse.onGKE" $root) }}
{{- $_ := set $placement "affinity" (include "podlapse.withoutDefaultTerms" ($placement.affinity | default dict) | fromJson) }}
{{- end }}
{{- range $key, $value := $placement }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the agent's affinity, and returns it as JSON without the node terms of values.yaml. Any others stay. */}}
{{- define "podlapse.withoutDefaultTerms" -}}
{{- $virtual := dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet") }}
{{- $fargate := dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate") }}
{{- $default := dict "nodeSelectorTerms" (list (dict "matchExpressions" (list $virtual $fargate))) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $affinity := deepCopy . }}
{{- $nodes := $affinity.nodeAffinity | default dict }}
{{- if eq (toJson (get $nodes $required)) (toJson $default) }}
{{- $_ := unset $nodes $required }}
{{- end }}
{{- empty $nodes | ternary (omit $affinity "nodeAffinity") $affinity | toJson }}
{{- end }}

{{- define "podlapse.spread" -}}
topologySpreadConstraints:
{{- with (get (index . 0).Values (index . 1)).topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
{{- else }}
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    # The pods that a rollout is replacing do not count.
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "podlapse.selector" (index . 1) | nindent 8 }}
{{- end }}
{{- end }}

{{- define "podlapse.container" -}}
{{- $root := index . 0 }}
{{- $values := get $root.Values (index . 1) }}
{{- with $root.Values.image -}}
{{- $tag := include "podlapse.flagValue" (.tag | default $root.Chart.AppVersion) -}}
image: {{ empty .digest | ternary (print .repository ":" $tag) (print .repository "@" .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
resources: {{ toJson ($values.resources | default dict) }}
{{- $env := $values.extraEnv | default list }}
{{- $limit := dig "limits" "memory" "" ($values.resources | default dict) }}
{{- range $env }}
{{- if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}
{{- end }}
{{- if $limit }}
{{- $env = prepend $env (dict "name" "GOMEMLIMIT" "value" (include "podlapse.goMemoryLimit" $limit)) }}
{{- end }}
{{- with get (dict "agent" (list "NODE_NAME" "spec.nodeName") "archiver" (list "POD_NAME" "metadata.name")) (index . 1) }}
{{- $env = append $env (dict "name" (first .) "valueFrom" (dict "fieldRef" (dict "fieldPath" (last .)))) }}
{{- end }}
{{- with $env }}
env: {{ toJson . }}
{{- end }}
{{- end }}

{{/* 90% of a quantity, which leaves room for the memory that the Go runtime does not count. */}}
{{- define "podlapse.goMemoryLimit" -}}
{{- divf (mulf (include "podlapse.bytes" (list "resources.limits.memory" .)) 0.9) 1048576 | floor | int64 }}MiB
{{- end }}

{{/* The arguments that end those of every server. */}}
{{- define "podlapse.serverArgs" -}}
{{- $root := index . 0 -}}
{{- $decides := has (index . 1) (list "webhook" "reaper" "archiver") -}}
{{- if and (include "podlapse.ownerRules" $root) $decides -}}
- --owner-rules=/etc/podlapse/rules/owners.yaml
{{ end -}}
{{- if and $root.Values.runs.enabled $decides -}}
- --runs
{{ end -}}
- --log-format={{ $root.Values.log.format }}
- --log-level={{ $root.Values.log.level }}
{{- range (get $root.Values (index . 1)).extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "podlapse.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}
