{{- if and (include "podlapse.alertmanagers" . | fromJsonArray) (not (include "podlapse.archiving" .)) }}
{{- fail "archive.alertmanager.url needs the archive, from which the alerts come: set archive.enabled or archive.bucket" }}
{{- end }}
{{- if include "podlapse.archiving" . }}
{{- $this := list . "archiver" }}
{{- $values := .Values.archive }}
{{- $certificate := $values.secretName | default (and (include "podlapse.usesCertManager" .) "podlapse-archiver-tls") }}
{{- $tekton := and (include "podlapse.tekton" .) $values.tekton }}
{{- if and (not $values.bucket) (gt (int $values.replicas) 1) }}
{{- fail "archive.replicas above 1 needs archive.bucket, since the volume serves one pod" }}
{{- end }}
{{- $alertArgs := include "podlapse.alertArgs" . | fromJsonArray }}
{{- $importsVolume := include "podlapse.importsVolume" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "podlapse.selector" "archiver" | nindent 4 }}
  ports:
    # A number, since readers learn the port here.
    - {name: https, port: 443, targetPort: {{ $values.port }}}
    {{- with $tekton }}
    - {name: tekton, port: 80, targetPort: {{ .port }}}
    {{- end }}
{{- if include "podlapse.agents" . }}
---
# Agents call the pods' addresses. Istio gives such a call mutual TLS only if a headless Service has its port.
apiVersion: v1
kind: Service
metadata:
  name: podlapse-deliveries
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "podlapse.labels" $this | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "podlapse.selector" "archiver" | nindent 4 }}
  ports:
    - {name: agents, port: {{ $values.agent.archiverPort }}, appProtocol: tcp}
{{- end }}
---
# Its pods have fixed names, so that a Role can allow a port-forward to them and to no other.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  {{- /* The volume serves one pod. */}}
  replicas: {{ $importsVolume | empty | ternary $values.replicas (min $values.replicas 1) }}
  serviceName: podlapse-archiver
  # Else a pod that is not ready would hold up the upgrade that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "podlapse.selector" "archiver" | nindent 6 }}
  template:
    metadata:
      {{- include "podlapse.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "podlapse.podSpec" $this | nindent 6 }}
      containers:
        - name: archiver
          {{- include "podlapse.container" $this | nindent 10 }}
          command: [/usr/local/bin/podlapse-archiver]
          args:
            - {{ print "--bucket=" ($values.bucket | default "file:///var/lib/podlapse") | quote }}
            - {{ print "--retention=" $values.retention | quote }}
            {{- range include "podlapse.allDefaults" . | fromJsonArray }}
            {{- if include "podlapse.isForArchiver" . }}
            - {{ print "--default=" . | quote }}
            {{- end }}
            {{- end }}
            {{- range include "podlapse.archiverProfiles" . | fromJsonArray }}
            - {{ print "--profile=" . | quote }}
            {{- end }}
            - --install-namespace={{ .Release.Namespace }}
            {{- range include "podlapse.allExcluded" . | fromJsonArray }}
            - {{ print "--exclude-namespace=" . | quote }}
            {{- end }}
            {{- with $values.cluster }}
            - {{ print "--cluster-id=" . | quote }}
            {{- end }}
            {{- if $importsVolume }}
            - --import-from=file:///var/lib/podlapse
            {{- else if contains "://" ($values.importFrom | default "") }}
            - {{ print "--import-from=" $values.importFrom | quote }}
            {{- end }}
            - --spool-dir=/var/spool/podlapse
            - --listen=:{{ $values.port }}
            - --metrics-listen=:{{ $values.metricsPort }}
            - --pod={{ .Release.Namespace }}/$(POD_NAME)
            - --reaper-namespace={{ .Release.Namespace }}
            {{- if include "podlapse.agents" . }}
            - --agent-namespace={{ include "podlapse.namespace" (list . "agent") }}
            - --agent-listen=:{{ $values.agent.archiverPort }}
            {{- end }}
            {{- with $tekton }}
            - --tekton-namespace={{ join "," .namespaces }}
            - --tekton-password-file=/etc/podlapse/tekton/password
            - --tekton-listen=:{{ .port }}
            {{- end }}
            {{- range $alertArgs }}
            - {{ quote . }}
            {{- end }}
            {{- if $certificate }}
            - --cert-dir=/etc/podlapse/certs
            {{- end }}
            {{- include "podlapse.serverArgs" $this | nindent 12 }}
          {{- with $values.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ $values.port }}}
            - {name: metrics, containerPort: {{ $values.metricsPort }}}
            {{- if include "podlapse.agents" . }}
            - {name: agents, containerPort: {{ $values.agent.archiverPort }}}
            {{- end }}
            {{- with $tekton }}
            - {name: tekton, containerPort: {{ .port }}}
            {{- end }}
          {{- include "podlapse.probes" . | nindent 10 }}
          {{- $mounts := list (dict "name" "spool" "mountPath" "/var/spool/podlapse") }}
          {{- $volumes := list (dict "name" "spool" "emptyDir" dict) }}
          {{- range $name, $secret := dict "certs" $certificate "credentials" $values.credentialsSecret }}
          {{- if $secret }}
          {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/podlapse/" $name) "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
          {{- end }}
          {{- end }}
          {{- with $tekton }}
          {{- /* Optional, so that logs are saved while the Secret is missing. The route then refuses everyone. */}}
          {{- $mounts = append $mounts (dict "name" "tekton" "mountPath" "/etc/podlapse/tekton" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "tekton" "secret" (dict "secretName" .passwordSecret "optional" true)) }}
          {{- end }}
          {{- if $alertArgs }}
          {{- /* Optional too. "status" says which file is missing. */}}
          {{- range $name, $secret := dict "alertmanager-token" $values.alertmanager.tokenSecret "alertmanager-ca" $values.alertmanager.caSecret }}
          {{- if $secret }}
          {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/podlapse/" $name) "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret "optional" true)) }}
          {{- end }}
          {{- end }}
          {{- end }}
          {{- if include "podlapse.ownerRules" . }}
          {{- $mounts = append $mounts (dict "name" "owner-rules" "mountPath" "/etc/podlapse/rules" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "owner-rules" "configMap" (dict "name" "podlapse-owner-rules")) }}
          {{- end }}
          {{- if include "podlapse.mountsVolume" . }}
          {{- $mount := dict "name" "archive" "mountPath" "/var/lib/podlapse" }}
          {{- if $importsVolume }}
          {{- $_ := set $mount "readOnly" true }}
          {{- end }}
          {{- $mounts = append $mounts $mount }}
          {{- $volumes = append $volumes (dict "name" "archive" "persistentVolumeClaim" (dict "claimName" (include "podlapse.claimName" .))) }}
          {{- end }}
          volumeMounts: {{ toJson $mounts }}
      volumes: {{ toJson $volumes }}
{{- if include "podlapse.makesClaim" . }}
{{- $class := include "podlapse.claimClass" . }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
  # It may hold the only copy of a log.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    {{- with $class }}
    podlapse.io/storage-class: {{ quote . }}
    {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $class }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ include "podlapse.claimSize" . | quote }}}
{{- end }}
{{- if and (include "podlapse.usesCertManager" .) (not $values.secretName) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  secretName: {{ $certificate }}
  dnsNames:
    - podlapse-archiver.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: podlapse-ca}
{{- end }}
{{- end }}
