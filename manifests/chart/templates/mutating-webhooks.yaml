apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podlapse
  labels:
    {{- include "podlapse.labels" (list $ "webhook" (include "podlapse.enforcerOptOut" . | fromYaml)) | nindent 4 }}
  {{- if include "podlapse.usesCertManager" . }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/podlapse-webhook
  {{- end }}
webhooks:
  # IfNeeded, because a later webhook may add the owner, as Spark's does.
  - {{ include "podlapse.entry" (list . "stamp" "/stamp" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- include "podlapse.stampedNamespaces" . | nindent 4 }}

  # A copied pod brings its stamp into a namespace that has not opted in.
  - {{ include "podlapse.entry" (list . "unstamp" "/unstamp" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: NotIn
          values: {{ include "podlapse.optedIn" . }}
    {{- include "podlapse.labelledPods" . | nindent 4 }}

  # An entry of its own, because a selector has no "or".
  - {{ include "podlapse.entry" (list . "unstamp-excluded" "/unstamp" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: In
          values: {{ include "podlapse.optedIn" . }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ include "podlapse.excluded" . }}
    {{- include "podlapse.labelledPods" . | nindent 4 }}

  # Fail, or a stamp could be forged while the webhook is down.
  - {{ include "podlapse.entry" (list . "restamp" "/restamp" "Fail") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- include "podlapse.labelledPods" . | nindent 4 }}
    {{- include "podlapse.restampCondition" . | nindent 4 }}
      {{- include "podlapse.notARefresh" . | nindent 6 }}

  # A path of its own, so that a replica of an earlier release refuses it, and applies no shorter setting.
  - {{ include "podlapse.entry" (list . "refresh" "/refresh" "Fail") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- include "podlapse.labelledPods" . | nindent 4 }}
    matchConditions:
      - name: is-a-refresh
        expression: {{ include "podlapse.isRefresh" . | quote }}

  # A status write can change annotations too. Ignore, so that no kubelet is ever blocked.
  - {{ include "podlapse.entry" (list . "restamp-status" "/restamp" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/status]}
    {{- include "podlapse.labelledPods" . | nindent 4 }}
    {{- include "podlapse.restampCondition" . | nindent 4 }}

  # Any replica gives a held pod its second owner, before the pod's Job can finish. Ignore, so that no Job is ever blocked.
  - {{ include "podlapse.entry" (list . "hold" "/hold" "Ignore") | indent 4 | trim }}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- include "podlapse.stampedNamespaces" . | nindent 4 }}
    # One condition, since the API server evaluates them all, and the last term is costly. That term is for
    # OwnerReferencesPermissionEnforcement, which refuses a change of owners by anyone who may not delete the pod.
    matchConditions:
      - name: a-held-pod-needs-its-second-owner
        expression: |-
          (object.metadata.?annotations[?'podlapse.io/hold'].hasValue() ||
            object.metadata.?annotations[?'hold.podlapse.io/run-is-held'].hasValue() ||
            object.metadata.?labels[?'podlapse.io/hold'].hasValue()) &&
          !has(object.metadata.deletionTimestamp) && object.?status.?phase.orValue('') in ['Succeeded', 'Failed'] &&
          (object.metadata.?annotations[?'podlapse.io/hold'] != oldObject.metadata.?annotations[?'podlapse.io/hold'] ||
            object.metadata.?labels[?'podlapse.io/hold'] != oldObject.metadata.?labels[?'podlapse.io/hold'] ||
            [object, oldObject].map(o, 'batch.kubernetes.io/job-tracking' in o.metadata.?finalizers.orValue([])) == [false, true]) &&
          authorizer.requestResource.check('delete').allowed()

  - {{ include "podlapse.entry" (list . "job-ttl" "/job-ttl" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    {{- include "podlapse.stampedNamespaces" . | nindent 4 }}
    matchConditions:
      - name: has-no-ttl
        expression: "!has(object.spec.ttlSecondsAfterFinished)"

  # The entries for runs have no rules while runs are off. They cannot come and go, since
  # cert-manager's injector co-owns each entry, and would leave an invalid stub of one that went.
  - {{ include "podlapse.entry" (list . "stamp-run" "/stamp-run" "Ignore") | indent 4 | trim }}
    reinvocationPolicy: IfNeeded
    {{- include "podlapse.runEntryRules" (list . "CREATE") | nindent 4 }}
    {{- include "podlapse.stampedNamespaces" . | nindent 4 }}

  - {{ include "podlapse.entry" (list . "unstamp-run" "/unstamp-run" "Ignore") | indent 4 | trim }}
    {{- include "podlapse.runEntryRules" (list . "CREATE") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: NotIn
          values: {{ include "podlapse.optedIn" . }}
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap-run, operator: Exists}

  # Fail, or a stamp could be forged while the webhook is down. No operator writes one.
  # It comes before the next entry, whose own patch it would else match.
  - {{ include "podlapse.entry" (list . "forged-run" "/restamp-run" "Fail") | indent 4 | trim }}
    {{- include "podlapse.runEntryRules" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: writes-a-stamp
        expression: |-
          !has(object.metadata.deletionTimestamp) && object.metadata.?annotations[?'podlapse.io/run-policy'].hasValue() &&
          object.metadata.?annotations[?'podlapse.io/run-policy'] != oldObject.metadata.?annotations[?'podlapse.io/run-policy']
      {{- include "podlapse.notARefresh" . | nindent 6 }}

  # Ignore, since an operator whose update is refused hangs its run.
  - {{ include "podlapse.entry" (list . "restamp-run" "/restamp-run" "Ignore") | indent 4 | trim }}
    {{- include "podlapse.runEntryRules" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: changes-our-keys
        expression: |-
          !has(object.metadata.deletionTimestamp) && ['labels', 'annotations'].map(field,
            [object, oldObject].map(o, o.metadata[?field].orValue({}))
          ).exists(p, {{ include "podlapse.ourKeysDiffer" . }})
      {{- include "podlapse.notARefresh" . | nindent 6 }}

  - {{ include "podlapse.entry" (list . "refresh-run" "/refresh" "Fail") | indent 4 | trim }}
    {{- include "podlapse.runEntryRules" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: is-a-refresh
        expression: {{ include "podlapse.isRefresh" . | quote }}
