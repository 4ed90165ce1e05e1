# An owner-rules file of format 1, with every field. Never edit it.
v: 1
owners:
  - group: example.com
    kind: Widget
    resource: widgets
    recorded: {when: finished, orPodLabel: example.com/read=yes}
    succeeded: {field: status.state, values: [Done, Skipped]}
    failed: {condition: Healthy, status: "False"}
    finishedAt: status.endedAt
  - group: example.com
    kind: Gadget
    resource: gadgets
    recorded: {when: finalizer-gone, finalizer: example.com/counting}
  - {group: tekton.dev, kind: TaskRun, resource: taskruns, recorded: {when: at-once}}
