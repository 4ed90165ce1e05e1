{{- if include "podlapse.agents" . }}
{{- $this := list . "agent" }}
{{- $values := .Values.archive.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  # A node's new agent has opened the files before its old one stops.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "podlapse.selector" "agent" | nindent 6 }}
  template:
    metadata:
      {{- include "podlapse.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "podlapse.podSpec" $this | nindent 6 }}
      # Time to outstay the node's tasks and hand over the spool, which goes with the pod. On an idle node it stops at once.
      terminationGracePeriodSeconds: 600
      containers:
        - name: agent
          {{- include "podlapse.container" $this | nindent 10 }}
          command: [/usr/local/bin/podlapse-server]
          args:
            - agent
            - --node=$(NODE_NAME)
            - --install-namespace={{ .Release.Namespace }}
            - --log-dir=/var/log/pods
            - --spool-dir=/var/spool/podlapse
            - --metrics-listen=:{{ $values.metricsPort }}
            {{- include "podlapse.serverArgs" $this | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ $values.metricsPort }}}
          {{- include "podlapse.probes" . | nindent 10 }}
          volumeMounts:
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            - {name: spool, mountPath: /var/spool/podlapse}
      volumes:
        - name: logs
          hostPath: {path: {{ quote $values.logDir }}, type: Directory}
        - {name: spool, emptyDir: {}}
{{- if and (hasPrefix "system-" ($values.priorityClassName | default "")) (ne (include "podlapse.namespace" $this) "kube-system") }}
---
# It limits nothing. GKE admits a pod of a system class only where some quota names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "podlapse.metadata" $this | nindent 2 }}
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $values.priorityClassName }}]}
{{- end }}
{{- end }}
