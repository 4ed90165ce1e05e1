image: {repository: registry.example/podlapse, tag: next, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000", pullPolicy: Always}
imagePullSecrets: [{name: login}]
excludedNamespaces: [vault]
defaults: {failed-delay: 48h, retention: 60d, failed-retention: 180d, max-retention: 365d}
profiles: {ci: {failed-delay: 2d, max-finished: 100, retention: 7d}}
ownerRules: [{group: example.com, kind: Build, resource: builds, recorded: {when: finished}, succeeded: {condition: Done}}]
launcherRules: [{name: farm, selector: created-by=farm}]
deployerRules: [{name: My Sync, marks: [{label: example.com/synced}]}]
podOwnerRules: [{name: farm, selector: role=farmer}]
readers: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
commonLabels: {team: platform}
runAsUser: 1234
log: {format: text, level: debug}
certificates: {secretName: other-tls}
webhook:
  <<: &pod
    metricsPort: 18080
    resources: {requests: {cpu: 20m}, limits: {memory: 1Gi}}
    extraArgs: [--log-level=warn]
    extraEnv: [{name: GOGC, value: "50"}]
    podLabels: {tier: ops}
    podAnnotations: {example.com/note: "1"}
    priorityClassName: high
    nodeSelector: {pool: ops}
    tolerations: [{key: dedicated, operator: Exists}]
    affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  replicas: 3
  port: 19443
  hostNetwork: true
  disruptionBudget: false
  topologySpreadConstraints: &spread [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
reaper:
  <<: *pod
  replicas: 1
  dryRun: true
  maxDeletesPerSecond: 5
  events: false
  topologySpreadConstraints: *spread
runs: {enabled: true}
archive:
  <<: *pod
  enabled: true
  bucket: s3://logs
  retention: 90d
  cluster: ci-east
  importFrom: s3://old-logs
  credentialsSecret: aws
  serviceAccountAnnotations: {example.com/role: logs}
  readers: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
  secretName: archiver-tls
  replicas: 2
  port: 18443
  alertmanager:
    url: [https://alertmanager-0.example.com, https://alertmanager-1.example.com]
    tokenSecret: alertmanager-token
    caSecret: alertmanager-ca
    namespaceLabels: [example.com/team]
    labels: {cluster: ci-east}
    quoteLogs: true
  pageURL: https://logs.example.com
  tekton: {namespaces: [ci, cd], passwordSecret: dashboard, port: 18081}
  agent:
    <<: *pod
    namespace: agents
    logDir: /var/log/elsewhere
    seLinuxType: spc_t
    archiverPort: 18444
serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, labels: {folder: ci}}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]
  metricsFrom: [{namespaceSelector: {}}]
  archiveFrom: [{namespaceSelector: {}}]
  tektonFrom: [{namespaceSelector: {}}]
