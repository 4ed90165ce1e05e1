{{- if .Values.certificates.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podlapse.metadata" (list . "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
# A lasting CA, so that renewing the serving certificate does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podlapse.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: podlapse CA
  secretName: podlapse-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: podlapse-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podlapse.metadata" (list . "ca") | nindent 2 }}
spec:
  ca: {secretName: podlapse-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podlapse.metadata" (list . "webhook") | nindent 2 }}
spec:
  secretName: {{ quote .Values.certificates.secretName }}
  dnsNames:
    - podlapse-webhook.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: podlapse-ca}
{{- end }}
