{{/* A Deployment's selector is immutable, so these must never change. Takes the component's name. */}}
{{- define "podlapse.selector" -}}
app.kubernetes.io/name: podlapse
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ component), and then any maps of further labels. None can displace the selector's. */}}
{{- define "podlapse.labels" -}}
{{- $labels := include "podlapse.selector" (index . 1) | fromYaml }}
{{- range append (rest (rest .)) (index . 0).Values.commonLabels }}
{{- $labels = merge $labels (. | default dict) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{/* Takes (list $ component). Only the agent's objects can be in another namespace than the release's. */}}
{{- define "podlapse.namespace" -}}
{{- $root := index . 0 }}
{{- $own := hasPrefix "agent" (index . 1) | ternary (dig "agent" "namespace" "" $root.Values.archive) "" }}
{{- $own | default $root.Release.Namespace }}
{{- end }}

{{/* The metadata of a component's namespaced object. Takes what podlapse.labels does. */}}
{{- define "podlapse.metadata" -}}
name: podlapse-{{ index . 1 }}
namespace: {{ include "podlapse.namespace" . | quote }}
labels:
  {{- include "podlapse.labels" . | nindent 2 }}
{{- end }}

{{/* A value as a flag takes it. toString would print a million as 1e+06. */}}
{{- define "podlapse.flagValue" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* The resources of every owner kind, as a JSON object of lists by API group. */}}
{{- define "podlapse.ownerResources" -}}
{{ include "podlapse.resources" (list . false) }}
{{- end }}

{{/* The same for the kinds that can finish, and so are runs. */}}
{{- define "podlapse.runResources" -}}
{{ include "podlapse.resources" (list . true) }}
{{- end }}

{{- define "podlapse.resources" -}}
{{- $root := index . 0 }}
{{- $onlyRuns := index . 1 }}
{{- $kinds := dict }}
{{- range concat ($root.Files.Get "files/owners.yaml" | fromYaml).owners ($root.Values.ownerRules | default list) }}
{{- $kind := required "each of ownerRules needs a kind, such as Build" .kind }}
{{- $resource := required (printf "ownerRules: %s needs a resource, its plural name in lower case" $kind) .resource }}
{{- $group := .group | default "" }}
{{- $_ := set $kinds (printf "%s/%s" $group $kind) (dict "group" $group "resource" $resource "run" (and $group (or .succeeded .ended))) }}
{{- end }}
{{- $groups := dict }}
{{- range $kinds }}
{{- if or .run (not $onlyRuns) }}
{{- $_ := set $groups .group (append (get $groups .group | default list) .resource) }}
{{- end }}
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

{{/* Takes (list name quantity), and gives the number of bytes. */}}
{{- define "podlapse.bytes" -}}
{{- $text := include "podlapse.flagValue" (index . 1) }}
{{- $number := regexFind "^[0-9.]+([eE][+]?[0-9]+)?" $text }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 }}
{{- $unit := get $units (trimPrefix $number $text) }}
{{- if not (and $number $unit) }}
{{- fail (printf "%s: %q is not an amount of memory or storage; write one such as 256Mi or 10Gi" (index . 0) $text) }}
{{- end }}
{{- mulf $number $unit | int64 }}
{{- end }}

{{/* Not empty if the archive is on. It also files the archive's values under the name of its component. */}}
{{- define "podlapse.archiving" -}}
{{- if or .Values.archive.enabled .Values.archive.bucket }}
{{- $_ := set .Values "archiver" .Values.archive }}true
{{- end }}
{{- end }}

{{/* The same for the nodes' agents. */}}
{{- define "podlapse.agents" -}}
{{- if not .Values.archive.agent }}
{{- fail "the values lack archive.agent; upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- else if and (include "podlapse.archiving" .) .Values.archive.agent.enabled }}
{{- $_ := set .Values "agent" .Values.archive.agent }}true
{{- end }}
{{- end }}

{{/* Why the agents' namespace will refuse their pods, if that can be seen. */}}
{{- define "podlapse.refusedAgents" -}}
{{- if include "podlapse.agents" . }}
{{- $name := include "podlapse.namespace" (list . "agent") }}
{{- $level := lookup "v1" "Namespace" "" $name | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" }}
{{- if ne $level "privileged" }}the namespace {{ $name }} enforces the Pod Security level {{ $level }}{{ end }}
{{- end }}
{{- end }}

{{/* It is not empty if the archiver serves Tekton's Dashboard. */}}
{{- define "podlapse.tekton" -}}
{{- with and (include "podlapse.archiving" .) .Values.archive.tekton }}
{{- if and .namespaces (not .passwordSecret) }}
{{- fail "archive.tekton.namespaces needs archive.tekton.passwordSecret, since anyone who may forward a port can reach that route" }}
{{- else if .namespaces }}true{{ end }}
{{- end }}
{{- end }}

{{/* The components that run, with a space between them. */}}
{{- define "podlapse.components" -}}
webhook reaper{{ if include "podlapse.archiving" . }} archiver{{ end }}{{ if include "podlapse.agents" . }} agent{{ end }}
{{- end }}

{{/* The owner-rules file that the values give, without its version. It is empty if they give none. */}}
{{- define "podlapse.ownerRules" -}}
{{- $file := dict }}
{{- range $list, $rows := dict "owners" .Values.ownerRules "launchers" .Values.launcherRules "deployers" .Values.deployerRules "podOwners" .Values.podOwnerRules }}
{{- if $rows }}{{ $_ := set $file $list $rows }}{{ end }}
{{- end }}
{{- if $file }}{{ toYaml $file }}{{ end }}
{{- end }}

{{/* The cluster defaults that the values give, as a JSON list of KEY=VALUE. */}}
{{- define "podlapse.defaults" -}}
{{- $all := list }}
{{- if and (include "podlapse.archiving" .) (not (hasKey (.Values.defaults | default dict) "archive")) }}
{{- $all = append $all "archive=finished" }}
{{- end }}
{{- range $key, $value := .Values.defaults }}
{{- $all = append $all (print $key "=" (include "podlapse.flagValue" $value)) }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The profiles that the values give, as a JSON list of NAME:KEY=VALUE. One with no settings is NAME:. */}}
{{- define "podlapse.profiles" -}}
{{- $all := list }}
{{- $spellings := dict }}
{{- range $name, $settings := .Values.profiles }}
{{- with get $spellings (lower $name) }}
{{- fail (printf "profiles.%s and profiles.%s are one profile, since letter case does not matter; rename one" . $name) }}
{{- end }}
{{- $_ := set $spellings (lower $name) $name }}
{{- range $key, $value := $settings }}
{{- $all = append $all (print $name ":" $key "=" (include "podlapse.flagValue" $value)) }}
{{- else }}
{{- $all = append $all (print $name ":") }}
{{- end }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The same with those of webhook.extraArgs: all that the webhook is told. */}}
{{- define "podlapse.allProfiles" -}}
{{- $extra := include "podlapse.valuesOfFlag" (list (.Values.webhook.extraArgs | default list) "--profile") | fromJsonArray }}
{{- concat (include "podlapse.profiles" . | fromJsonArray) $extra | default list | toJson }}
{{- end }}

{{/* The defaults, with those in the webhook's extraArgs. */}}
{{- define "podlapse.allDefaults" -}}
{{- $extra := include "podlapse.valuesOfFlag" (list (.Values.webhook.extraArgs | default list) "--default") | fromJsonArray }}
{{- concat (include "podlapse.defaults" . | fromJsonArray) $extra | default list | toJson }}
{{- end }}

{{/* The webhook works out the same from the published settings. */}}
{{- define "podlapse.settingsDigest" -}}
{{- concat (include "podlapse.allDefaults" . | fromJsonArray) (include "podlapse.allProfiles" . | fromJsonArray) | join "\n" | sha256sum | trunc 16 }}
{{- end }}

{{/* Takes KEY=VALUE, and is not empty for a setting that the archiver obeys. */}}
{{- define "podlapse.isForArchiver" -}}
{{- if regexMatch "(?i)^\\s*(podlapse\\.io/)?((failed-|max-)?retention|archive|group-by|locked)\\s*=" . }}true{{ end }}
{{- end }}

{{/* Each profile's name and those settings, as a JSON list. Without the other settings, an edit of those restarts no archiver. */}}
{{- define "podlapse.archiverProfiles" -}}
{{- $all := list }}
{{- range include "podlapse.allProfiles" . | fromJsonArray }}
{{- $parts := splitn ":" 2 . }}
{{- $bare := print $parts._0 ":" }}
{{- if not (has $bare $all) }}{{ $all = append $all $bare }}{{ end }}
{{- if include "podlapse.isForArchiver" ($parts._1 | default "") }}{{ $all = append $all . }}{{ end }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The excluded namespaces, with those in the webhook's extraArgs, as a JSON list. */}}
{{- define "podlapse.allExcluded" -}}
{{- $excluded := .Values.excludedNamespaces | default list | toStrings }}
{{- range include "podlapse.valuesOfFlag" (list (.Values.webhook.extraArgs | default list) "--exclude-namespace") | fromJsonArray }}
{{- $excluded = concat $excluded (splitList "," .) }}
{{- end }}
{{- toJson $excluded }}
{{- end }}

{{/* Takes (list args flag), and gives each value of that flag, as a JSON list. */}}
{{- define "podlapse.valuesOfFlag" -}}
{{- $flag := index . 1 }}
{{- $values := list }}
{{- $previous := "" }}
{{- range index . 0 }}
{{- if eq $previous $flag }}
{{- $values = append $values . }}
{{- else if hasPrefix (print $flag "=") . }}
{{- $values = append $values (trimPrefix (print $flag "=") .) }}
{{- end }}
{{- $previous = . }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* Not empty on GKE. */}}
{{- define "podlapse.onGKE" -}}
{{- if or (contains "-gke." .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "networking.gke.io/v1") }}true{{ end }}
{{- end }}

{{/* The subjects of the value "readers", as a JSON list. On GKE, everyone who has a Google account counts as signed in. */}}
{{- define "podlapse.readers" -}}
{{- if kindIs "slice" .Values.readers }}
{{- toJson .Values.readers }}
{{- else if include "podlapse.onGKE" . }}[]
{{- else }}[{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:authenticated"}]
{{- end }}
{{- end }}
