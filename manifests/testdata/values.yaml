excludedNamespaces: [vault]
defaults:
  force: true
  max-finished: 1000000
  selector: tier in (a, b)
ownerRules:
  - {group: example.com, kind: Build, resource: builds, recorded: {when: at-once}}
reaper:
  dryRun: true
  maxDeletesPerSecond: 0
