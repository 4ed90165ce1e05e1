image:
  # No image is published. Build one with "make push", and name it here.
  repository: podlapse
  # Empty means the chart's appVersion.
  tag: ""
  # A digest, sha256:..., wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For example: [{name: registry-login}]
imagePullSecrets: []

# Namespaces whose pods are never stamped, whatever their labels say.
# kube-system and the release's namespace are always excluded.
excludedNamespaces: []

# Cluster defaults, by setting name without "podlapse.io/". For example:
#   failed-delay: 48h
#   min-delay: 1m
defaults: {}

# Named sets of settings. A namespace takes one with the annotation podlapse.io/profile.
# Its own settings beat the profile's, and those beat the defaults. For example:
#   ci: {failed-delay: 2d, max-finished: 100}
#   audited: {min-delay: 1h, retention: 365d}
profiles: {}

# Owner kinds to add to, or replace in, files/owners.yaml, in the same format.
# The webhook and the reaper are allowed to read each one. For example:
#   - group: example.com
#     kind: Build
#     resource: builds
#     recorded: {when: finished}
#     succeeded: {condition: Succeeded}
#     failed: {condition: Failed}
ownerRules: []

# Tools that make pods with no owner and read them later, as under "launchers" in that file. For example:
#   - {name: my-tool, selector: created-by=my-tool, await: {label: collected, values: ["true"]}}
launcherRules: []

# Tools that create a deleted object again, as under "deployers" in that file. For example:
#   - {name: My Sync, marks: [{label: example.com/synced}]}
deployerRules: []

# Pods that own other pods, as under "podOwners" in that file. For example:
#   - {name: my-tool, selector: role=driver}
podOwnerRules: []

# Who may read the values above, so that their commands give the install's own answers, and may reach the archive.
# Unset is everyone who is signed in. On GKE that would be every Google account, so there it is no one. For example:
#   - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers@example.com}
readers: null

# Labels for every object and pod. They never enter a selector, so an upgrade may change them.
commonLabels: {}

# Unset, the pods run as the image's user, 65532, or as the one that the platform assigns.
runAsUser: null

log:
  # json or text.
  format: json
  # debug, info, warn or error. Deletes are logged at info.
  level: info

certificates:
  # auto uses cert-manager where it is installed. Elsewhere it uses your Secret, or else Helm makes one.
  # An install that was made without cert-manager stays so. true always uses it, and false never does.
  certManager: auto
  # The kubernetes.io/tls Secret that the webhook serves.
  secretName: podlapse-webhook-tls
  # For your own Secret: the CA that signed it, as PEM or base64 of PEM. If empty, "helm install"
  # reads ca.crt from the Secret. "helm template" cannot, so it needs this value.
  caBundle: ""
  # Any new value, such as today's date, has Helm renew the certificate that it made.
  renewal: ""

webhook:
  replicas: 2
  # A private GKE cluster reaches only 10250 without a firewall rule.
  port: 9443
  # Serves /metrics and the probes.
  metricsPort: 8080
  # For an API server that cannot reach pod addresses. Both ports must then be free on the nodes,
  # each replica needs a node of its own, and the namespace must allow privileged pods.
  hostNetwork: false
  # A drain takes one replica at a time.
  disruptionBudget: true
  # docs/performance.md has the sizing rule. GOMEMLIMIT is set to 90% of the memory limit.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  # The keys from here on mean the same for the reaper.
  extraArgs: []
  # A GOMEMLIMIT here replaces the computed one.
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  # Empty spreads the replicas over nodes where it can.
  topologySpreadConstraints: []

reaper:
  # Only the leader watches and deletes. The others stand by.
  replicas: 2
  # Log what would be deleted, and delete nothing.
  dryRun: false
  # 0 is unlimited.
  maxDeletesPerSecond: 100
  # Report deletes as Events on the pods' owners.
  events: true
  metricsPort: 8080
  # docs/performance.md has the sizing rule.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
  extraArgs: []
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# Lets the run-* settings remove Jobs, PipelineRuns, Workflows and every other kind that finishes,
# those of ownerRules too. It grants the reaper the right to delete them. See docs/runs.md.
runs:
  enabled: false

# Saves pods' logs before they go, and makes "archive: finished" the cluster default. See docs/archive.md.
archive:
  enabled: false
  # An s3://, gs:// or azblob:// URL, whose path is a prefix. It also turns the archive on. Empty uses the volume.
  bucket: ""
  # The default of the settings retention and failed-retention. A shorter one waits for "podlapse archive erase --expired".
  retention: 30d
  # The cluster's identity in the bucket. Empty is the UID of kube-system. Set another's to take its archive over.
  cluster: ""
  # An archive to copy into this one: a bucket's URL, "volume" or "none". Empty is the volume, if Helm finds one beside a bucket.
  importFrom: ""
  volume:
    size: 10Gi
    storageClassName: ""
    existingClaim: ""
  # A Secret whose keys become environment variables, and files in /etc/podlapse/credentials.
  credentialsSecret: ""
  # For the cloud's workload identity. For example: {eks.amazonaws.com/role-arn: ...}
  serviceAccountAnnotations: {}
  # Who may forward a port to the archiver's pods. What they can then read is up to their rights on pods.
  # Unset is the same as the top-level readers.
  readers: null
  # A kubernetes.io/tls Secret to serve. Empty uses cert-manager or, without that, a certificate
  # that only a port-forward can trust.
  secretName: ""
  # More than one needs a bucket. They share the work.
  replicas: 1
  port: 8443
  metricsPort: 8080
  resources:
    # The storage is for the logs that wait for upload. GKE Autopilot evicts a pod that uses more than it asks for.
    requests: {cpu: 50m, memory: 96Mi, ephemeral-storage: 2304Mi}
    limits: {memory: 256Mi}
  extraArgs: []
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  # Tells Alertmanager of failed runs. See docs/alerts.md.
  alertmanager:
    # An address such as http://alertmanager-operated.monitoring:9093, or a list with each replica's. Empty sends no alerts.
    url: ""
    # Secrets in the release's namespace, with a bearer token in the key "token" and a CA in "ca.crt".
    tokenSecret: ""
    caSecret: ""
    # The keys of the namespaces' labels that their alerts get, such as [team].
    namespaceLabels: []
    # For every alert. Clusters that share an Alertmanager need one, such as {cluster: prod}.
    labels: {}
    # Puts the failing line in the alert, for all who can read the chat room.
    quoteLogs: false
  # Where people reach the archiver's page, for the link in an alert.
  pageURL: ""
  # Lets Tekton's Dashboard show the logs of TaskRuns whose pods have gone. See docs/ui.md.
  tekton:
    # Whoever can use the Dashboard can read the TaskRuns' logs of these namespaces. Empty turns the route off.
    namespaces: []
    # A Secret in the release's namespace, whose key "password" has at least 16 characters.
    passwordSecret: ""
    port: 8081
  # A DaemonSet that copies log files as they are written, so that a rotation, a restart or a delete loses nothing.
  # It reads logDir on each node, as UID 0. Without it, the archive has only what "kubectl logs" shows at the end.
  agent:
    enabled: true
    # It must exist, and allow privileged pods. Empty is the release's namespace.
    namespace: ""
    # The kubelet's podLogsDir.
    logDir: /var/log/pods
    # For nodes with SELinux. Empty is container_logreader_t on OpenShift, and none elsewhere.
    seLinuxType: ""
    # The archiver's port for the agents.
    archiverPort: 8444
    metricsPort: 8080
    resources:
      # The storage is for the spool of 1 GiB (--spool-bytes), and one pod's logs besides.
      requests: {cpu: 10m, memory: 48Mi, ephemeral-storage: 1280Mi}
      limits: {memory: 256Mi}
    extraArgs: []
    extraEnv: []
    podLabels: {}
    podAnnotations: {}
    # A node that shuts down stops this class last. On a node that is full, it makes room for an upgrade's new agent.
    priorityClassName: system-node-critical
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: [{operator: Exists}]
    # These nodes have no log folder. The terms are left out on GKE, whose Autopilot refuses their keys.
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: type, operator: NotIn, values: [virtual-kubelet]}
                - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}

# Needs the Prometheus Operator. The labels are those that your Prometheus selects on.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts of files/alerts.yaml. Needs the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# files/dashboard.json in a ConfigMap, with the labels that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Closes every port of podlapse's pods but the ones below. An empty list of peers allows any source.
networkPolicy:
  enabled: false
  # The API server, which is seldom a pod. For example: [{ipBlock: {cidr: 10.0.0.0/28}}]
  webhookFrom: []
  # For example: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  metricsFrom: []
  # Who may reach the archiver's Service. Empty allows none, which a port-forward does not need.
  archiveFrom: []
  # Who may reach the route for Tekton's Dashboard, where that is on.
  tektonFrom:
    - namespaceSelector: {}
      podSelector: {matchLabels: {app.kubernetes.io/part-of: tekton-dashboard}}
