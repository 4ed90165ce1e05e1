{{/* The claim that the chart has made, as JSON. It is empty if there is none, or Helm cannot look. */}}
{{- define "podlapse.claim" -}}
{{- lookup "v1" "PersistentVolumeClaim" .Release.Namespace "podlapse-archiver" | toJson }}
{{- end }}

{{/*
The class that the values name, or have named, since a claim's class can be neither changed nor removed.
One that the cluster filled in is left out, or a rollback would try to remove it.
*/}}
{{- define "podlapse.claimClass" -}}
{{- $wanted := .Values.archive.volume.storageClassName }}
{{- $claim := include "podlapse.claim" . | fromJson }}
{{- $class := dig "spec" "storageClassName" "" $claim }}
{{- if and $class $wanted (ne $class $wanted) }}
{{- $cost := eq (dig "status" "phase" "" $claim) "Bound" | ternary "which deletes its logs" "which has no volume yet" }}
{{- fail (printf "archive.volume.storageClassName: the claim podlapse-archiver has the class %s, which cannot change. First delete that claim, %s; or name another in archive.volume.existingClaim" $class $cost) }}
{{- end }}
{{- $wanted | default (dig "metadata" "annotations" "podlapse.io/storage-class" "" $claim) }}
{{- end }}

{{/* A claim keeps its size where Kubernetes would refuse the new one, halfway through an upgrade. */}}
{{- define "podlapse.claimSize" -}}
{{- $wanted := .Values.archive.volume.size }}
{{- $claim := include "podlapse.claim" . | fromJson }}
{{- $size := dig "spec" "resources" "requests" "storage" $wanted $claim }}
{{- $isLarger := gt (include "podlapse.bytes" (list "archive.volume.size" $wanted) | int64) (include "podlapse.bytes" (list "the claim" $size) | int64) }}
{{- $class := dig "spec" "storageClassName" "" $claim }}
{{- $canGrow := and $class (eq (dig "status" "phase" "" $claim) "Bound") (lookup "storage.k8s.io/v1" "StorageClass" "" $class).allowVolumeExpansion }}
{{- if and $isLarger $canGrow }}{{ $wanted }}{{ else }}{{ $size }}{{ end }}
{{- end }}

{{- define "podlapse.makesClaim" -}}
{{- if and (include "podlapse.archiving" .) (not .Values.archive.bucket) (not .Values.archive.volume.existingClaim) }}true{{ end }}
{{- end }}

{{- define "podlapse.claimName" -}}
{{- .Values.archive.volume.existingClaim | default "podlapse-archiver" }}
{{- end }}

{{/* Whether the archiver copies the volume that it had before into its bucket. A claim that is not bound has nothing. */}}
{{- define "podlapse.importsVolume" -}}
{{- $values := .Values.archive }}
{{- if and $values.bucket (eq ($values.importFrom | default "") "volume") }}true
{{- else if and $values.bucket (not $values.importFrom) }}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "podlapse.claimName" .) }}
{{- if and (eq (dig "status" "phase" "" $claim) "Bound") (not (dig "metadata" "deletionTimestamp" "" $claim)) }}true{{ end }}
{{- end }}
{{- end }}

{{- define "podlapse.mountsVolume" -}}
{{- if or (not .Values.archive.bucket) (include "podlapse.importsVolume" .) }}true{{ end }}
{{- end }}

{{/* Why the claim will get no volume, if that can be seen. */}}
{{- define "podlapse.missingStorage" -}}
{{- $values := .Values.archive }}
{{- if and (include "podlapse.makesClaim" .) (include "podlapse.seesCluster" .) }}
{{- $claim := include "podlapse.claim" . | fromJson }}
{{- $class := $values.volume.storageClassName | default (dig "spec" "storageClassName" "" $claim) }}
{{- $binds := eq (dig "status" "phase" "" $claim) "Bound" }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $isDefault := eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}
{{- $binds = or $binds (eq .metadata.name $class) (and $isDefault (not $class)) }}
{{- end }}
{{- if not $binds }}this cluster has no {{ empty $class | ternary "default StorageClass" (print "StorageClass " $class) }}{{ end }}
{{- end }}
{{- end }}
