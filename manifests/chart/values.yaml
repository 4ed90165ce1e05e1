image:
  # No image is published. Build one, and name it here as your nodes can pull it.
  repository: podlapse
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Namespaces whose pods are never stamped, whatever their labels say.
# kube-system and the release's namespace are always excluded.
excludedNamespaces: []

# Cluster defaults, by setting name without "podlapse.io/". For example:
#   failed-delay: 48h
#   min-delay: 1m
defaults: {}

# Owner kinds to add to, or replace in, files/owners.yaml, in the same format.
# The webhook and the reaper are allowed to read each one. For example:
#   - group: example.com
#     kind: Build
#     resource: builds
#     recorded: {when: finished}
#     succeeded: {condition: Succeeded}
#     failed: {condition: Failed}
ownerRules: []

webhook:
  replicas: 2

reaper:
  # More than one gives standbys; only the leader deletes.
  replicas: 1
  # Log what would be deleted, and delete nothing.
  dryRun: false
  # 0 is unlimited.
  maxDeletesPerSecond: 100

backfill:
  # How often to stamp the pods that the webhook missed.
  schedule: "*/10 * * * *"
