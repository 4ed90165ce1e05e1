# Only evicted, preempted, shut-down and rejected pods go: after an hour, or at
# once beyond a workload's newest 20.
apiVersion: v1
kind: Namespace
metadata:
  name: web
  labels:
    podlapse.io/enabled: "true"
  annotations:
    podlapse.io/succeeded-delay: never
    podlapse.io/failed-delay: never
    podlapse.io/disrupted-delay: 1h
    podlapse.io/max-finished: "20"
