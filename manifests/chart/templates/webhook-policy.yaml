{{- $allowed := dict "labels" (list "podlapse.io/reap") "annotations" (list "podlapse.io/cleanup-policy" "podlapse.io/run-hold" "hold.podlapse.io/outlives" "hold.podlapse.io/run-is-held") -}}
{{ include "podlapse.patchPolicy" (list . "webhook" $allowed "anchor") }}
---
# Where OwnerReferencesPermissionEnforcement is on, only an account that has the right to delete a pod
# may change its owner references. So the webhook has that right, and this policy takes its use away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlapse-webhook-deletes
  labels:
    {{- include "podlapse.labels" (list . "webhook") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podlapse-webhook'
  validations:
    - reason: Forbidden
      message: the webhook may not delete a pod
      expression: "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlapse-webhook-deletes
  labels:
    {{- include "podlapse.labels" (list . "webhook") | nindent 4 }}
spec:
  policyName: podlapse-webhook-deletes
  validationActions: [Deny]
