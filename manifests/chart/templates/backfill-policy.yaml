# RBAC cannot limit a patch to some fields. Unconfined, this account could change any pod's image.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlapse-backfill
  labels:
    {{- include "podlapse.labels" (list . "backfill") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-backfill
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podlapse-backfill'
  validations:
    - reason: Forbidden
      message: the backfill may not change a pod's spec
      expression: object.spec == oldObject.spec
    {{- range $field := list "finalizers" "ownerReferences" "generateName" }}
    - reason: Forbidden
      message: the backfill may not change a pod's {{ $field }}
      expression: object.metadata.?{{ $field }} == oldObject.metadata.?{{ $field }}
    {{- end }}
    {{- range $field, $key := dict "labels" "podlapse.io/reap" "annotations" "podlapse.io/cleanup-policy" }}
    - reason: Forbidden
      message: of a pod's {{ $field }}, the backfill may change only {{ $key }}
      expression: |-
        [object.metadata.?{{ $field }}.orValue({}), oldObject.metadata.?{{ $field }}.orValue({})].all(m, m.all(k,
          k == '{{ $key }}' || object.metadata.?{{ $field }}[?k] == oldObject.metadata.?{{ $field }}[?k]))
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlapse-backfill
  labels:
    {{- include "podlapse.labels" (list . "backfill") | nindent 4 }}
spec:
  policyName: podlapse-backfill
  validationActions: [Deny]
