# A CronJob with a run that succeeded, and one that failed.
apiVersion: v1
kind: Namespace
metadata:
  name: ci
  labels: {podlapse.io/enabled: "true"}
  annotations: {podlapse.io/failed-delay: 24h}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: ci, uid: cron}
spec: {schedule: "0 6 * * *", concurrencyPolicy: Forbid}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-1
  namespace: ci
  uid: job-1
  creationTimestamp: "2026-02-28T05:59:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: cron, controller: true}]
status:
  completionTime: "2026-02-28T06:00:00Z"
  conditions:
  - {type: SuccessCriteriaMet, status: "True", reason: CompletionsReached, message: Reached expected number of succeeded pods, lastTransitionTime: "2026-02-28T06:00:00Z"}
  - {type: Complete, status: "True", reason: CompletionsReached, message: Reached expected number of succeeded pods, lastTransitionTime: "2026-02-28T06:00:00Z"}
---
apiVersion: v1
kind: Event
metadata: {name: nightly-1.a, namespace: ci}
involvedObject: {apiVersion: batch/v1, kind: Job, name: nightly-1, uid: job-1}
type: Normal
reason: Completed
message: Job completed
firstTimestamp: "2026-02-28T06:00:00Z"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-2
  namespace: ci
  uid: job-2
  creationTimestamp: "2026-03-01T05:59:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: cron, controller: true}]
status:
  conditions:
  - {type: FailureTarget, status: "True", reason: BackoffLimitExceeded, message: Job has reached the specified backoff limit, lastTransitionTime: "2026-03-01T06:00:00Z"}
  - {type: Failed, status: "True", reason: BackoffLimitExceeded, message: Job has reached the specified backoff limit, lastTransitionTime: "2026-03-01T06:00:00Z"}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: nightly-2.a, namespace: ci}
regarding: {apiVersion: batch/v1, kind: Job, name: nightly-2, uid: job-2}
type: Normal
reason: SuccessfulCreate
note: "Created pod: nightly-2-bcdfg"
deprecatedFirstTimestamp: "2026-03-01T05:59:00Z"
---
apiVersion: v1
kind: Event
metadata: {name: nightly-2.b, namespace: ci}
involvedObject: {apiVersion: batch/v1, kind: Job, name: nightly-2, uid: job-2}
type: Warning
reason: BackoffLimitExceeded
message: Job has reached the specified backoff limit
firstTimestamp: "2026-03-01T06:00:00Z"
---
apiVersion: v1
kind: Pod
metadata:
  name: nightly-2-bcdfg
  namespace: ci
  uid: pod-2
  creationTimestamp: "2026-03-01T05:59:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly-2, uid: job-2, controller: true}]
spec:
  restartPolicy: Never
  containers: [{name: main, image: app}]
status:
  phase: Failed
  containerStatuses:
  - name: main
    state:
      terminated: {exitCode: 1, reason: Error, startedAt: "2026-03-01T05:59:10Z", finishedAt: "2026-03-01T05:59:58Z"}
---
apiVersion: v1
kind: Event
metadata: {name: nightly-2-bcdfg.a, namespace: ci}
involvedObject: {apiVersion: v1, kind: Pod, name: nightly-2-bcdfg, uid: pod-2}
type: Normal
reason: Started
message: Started container main
firstTimestamp: "2026-03-01T05:59:10Z"
