# How podlapse reads each kind of owner. docs/owners.md describes the format.
# A kind without "recorded" owns other owners, not pods: it is read for its
# settings, and as a run if it can finish.
v: 1
owners:
  - group: batch
    kind: Job
    resource: jobs
    recorded: {when: finalizer-gone, finalizer: batch.kubernetes.io/job-tracking}
    # SuccessCriteriaMet and FailureTarget come while pods still run.
    succeeded: {condition: Complete}
    failed: {condition: Failed}
  - {group: batch, kind: CronJob, resource: cronjobs}

  - {group: apps, kind: Deployment, resource: deployments}
  - {group: apps, kind: ReplicaSet, resource: replicasets, recorded: {when: at-once}}
  - {group: apps, kind: StatefulSet, resource: statefulsets, recorded: {when: at-once}}
  - {group: apps, kind: DaemonSet, resource: daemonsets, recorded: {when: at-once}}
  - {group: "", kind: ReplicationController, resource: replicationcontrollers, recorded: {when: at-once}}

  # A Spark driver owns its executors. Its finish time is found like any pod's.
  - group: ""
    kind: Pod
    resource: pods
    recorded: {when: at-once}
    succeeded: {field: status.phase, values: [Succeeded]}
    failed: {field: status.phase, values: [Failed]}

  - group: argoproj.io
    kind: Workflow
    resource: workflows
    recorded: {when: finished, orPodLabel: workflows.argoproj.io/completed=true}
    succeeded: {field: status.phase, values: [Succeeded]}
    failed: {field: status.phase, values: [Failed, Error]}
    finishedAt: status.finishedAt
  - {group: argoproj.io, kind: CronWorkflow, resource: cronworkflows}

  # Tekton runs a task again if its pod goes before the TaskRun is done.
  - &tekton
    group: tekton.dev
    kind: TaskRun
    resource: taskruns
    recorded: {when: finished}
    succeeded: {condition: Succeeded}
    failed: {condition: Succeeded, status: "False"}
    finishedAt: status.completionTime
  - {<<: *tekton, kind: PipelineRun, resource: pipelineruns}

  # terminationTime is set before the application has finished, so only the state counts.
  - group: sparkoperator.k8s.io
    kind: SparkApplication
    resource: sparkapplications
    recorded: {when: finished}
    succeeded: {field: status.applicationState.state, values: [COMPLETED]}
    failed: {field: status.applicationState.state, values: [FAILED]}
    finishedAt: status.terminationTime
  - {group: sparkoperator.k8s.io, kind: ScheduledSparkApplication, resource: scheduledsparkapplications}

  - &kubeflow
    group: kubeflow.org
    kind: PyTorchJob
    resource: pytorchjobs
    recorded: {when: finished}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    finishedAt: status.completionTime
  - {<<: *kubeflow, kind: TFJob, resource: tfjobs}
  - {<<: *kubeflow, kind: XGBoostJob, resource: xgboostjobs}
  - {<<: *kubeflow, kind: MPIJob, resource: mpijobs}
  - {<<: *kubeflow, kind: PaddleJob, resource: paddlejobs}
  - {<<: *kubeflow, kind: JAXJob, resource: jaxjobs}

  - group: batch.volcano.sh
    kind: Job
    resource: jobs
    recorded: {when: finished}
    succeeded: {field: status.state.phase, values: [Completed]}
    failed: {field: status.state.phase, values: [Failed, Terminated]}
    finishedAt: status.state.lastTransitionTime

  - group: build.openshift.io
    kind: Build
    resource: builds
    recorded: {when: finished}
    succeeded: {field: status.phase, values: [Complete]}
    failed: {field: status.phase, values: [Failed, Error, Cancelled]}
    finishedAt: status.completionTimestamp

  - group: jobset.x-k8s.io
    kind: JobSet
    resource: jobsets
    succeeded: {condition: Completed}
    failed: {condition: Failed}
