# A template for krew-release-bot. Replace RELEASES with the address under which your releases are served.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: podlapse
spec:
  version: {{ .TagName }}
  shortDescription: See and steer the cleanup of finished pods
  description: |
    Shows which finished pods podlapse will remove, when and why, holds pods for
    debugging, and prunes pods, Jobs and old revisions with no install.
  caveats: |
    For completion, put kubectl_complete-podlapse from the plugin's folder on your PATH.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      {{ addURIAndSha "RELEASES/{{ .TagName }}/podlapse_{{ .TagName }}_linux_amd64.tar.gz" .TagName | indent 6 }}
      bin: kubectl-podlapse
    - selector:
        matchLabels: {os: linux, arch: arm64}
      {{ addURIAndSha "RELEASES/{{ .TagName }}/podlapse_{{ .TagName }}_linux_arm64.tar.gz" .TagName | indent 6 }}
      bin: kubectl-podlapse
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      {{ addURIAndSha "RELEASES/{{ .TagName }}/podlapse_{{ .TagName }}_darwin_amd64.tar.gz" .TagName | indent 6 }}
      bin: kubectl-podlapse
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      {{ addURIAndSha "RELEASES/{{ .TagName }}/podlapse_{{ .TagName }}_darwin_arm64.tar.gz" .TagName | indent 6 }}
      bin: kubectl-podlapse
