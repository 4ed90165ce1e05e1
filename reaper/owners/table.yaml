# How podlapse reads each kind of owner, and other tools' marks. docs/owners.md describes the format.
# A kind without "recorded" owns other owners, not pods: it is read for its
# settings, and as a run if it can finish.
v: 1
owners:
  - group: batch
    kind: Job
    resource: jobs
    recorded: {when: finalizer-gone, finalizer: batch.kubernetes.io/job-tracking}
    podNames: generated
    # SuccessCriteriaMet and FailureTarget come while pods still run.
    succeeded: {condition: Complete}
    failed: {condition: Failed}
  - group: batch
    kind: CronJob
    resource: cronjobs
    scheduler: {active: status.active, slotAnnotation: batch.kubernetes.io/cronjob-scheduled-timestamp, lastSlot: status.lastScheduleTime}

  - {group: apps, kind: Deployment, resource: deployments}
  - {group: apps, kind: ReplicaSet, resource: replicasets, recorded: {when: at-once}, podNames: generated}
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
    # A step hangs if it finds an old pod of its name.
    podNames: after-run
    succeeded: {field: status.phase, values: [Succeeded]}
    failed: {field: status.phase, values: [Failed, Error]}
    finishedAt: status.finishedAt
    run:
      await:
        - {label: workflows.argoproj.io/completed, values: ["true"]}
        - {label: workflows.argoproj.io/workflow-archiving-status, notValues: [Pending]}
        # Kubeflow Pipelines has no other copy of the result until then.
        - {label: pipeline/persistedFinalState, values: ["true"], ifLabel: pipeline/runid}
      # Under this one, a delete takes the stored artifacts along.
      keptByFinalizer: [workflows.argoproj.io/artifact-gc]
      templateLabels: [workflows.argoproj.io/workflow-template, workflows.argoproj.io/cluster-workflow-template]
  - {group: argoproj.io, kind: CronWorkflow, resource: cronworkflows, scheduler: {active: status.active}}
  # It lies between a Workflow and its artifact GC pods.
  - {group: argoproj.io, kind: WorkflowArtifactGCTask, resource: workflowartifactgctasks, warnOnly: true}
  # These own nothing. The webhook reads their workflowMetadata for a Workflow's first pod.
  - {group: argoproj.io, kind: WorkflowTemplate, resource: workflowtemplates, warnOnly: true}
  - {group: argoproj.io, kind: ClusterWorkflowTemplate, resource: clusterworkflowtemplates, warnOnly: true}

  # Tekton runs a task again if its pod goes before the TaskRun is done.
  - &tekton
    group: tekton.dev
    kind: TaskRun
    resource: taskruns
    recorded: {when: finished}
    # A task that finds an old pod of its name takes that pod's result, and runs nothing.
    podNames: after-run
    succeeded: {condition: Succeeded}
    failed: {condition: Succeeded, status: "False"}
    finishedAt: status.completionTime
    copiesAnnotations: true
    run:
      await:
        # Results and Chains never write their marks on some runs. Their finalizers
        # stay until the delete, and then do what is left or let it through.
        - annotation: results.tekton.dev/stored
          values: ["true"]
          ifFinalizer: [results.tekton.dev/pipelinerun, results.tekton.dev/taskrun]
          timeout: 7d
          keepsPods: true
        - annotation: chains.tekton.dev/signed
          values: ["true", failed]
          ifFinalizer: [chains.tekton.dev/pipelinerun, chains.tekton.dev/taskrun, chains.tekton.dev]
          timeout: 7d
        # Until then, Pipelines-as-Code reports a deleted run as cancelled.
        - annotation: pipelinesascode.tekton.dev/state
          notValues: [started, queued]
          ifFinalizer: [pipelinesascode.tekton.dev/finalizer]
        - label: pipelinesascode.tekton.dev/state
          notValues: [started, queued]
          ifFinalizer: [pipelinesascode.tekton.dev/finalizer]
      templateLabels: [tekton.dev/pipeline, tekton.dev/task]
      templateRefs: [spec.pipelineRef.name, spec.taskRef.name]
  - {<<: *tekton, kind: PipelineRun, resource: pipelineruns}

  # terminationTime is set before the application has finished, so only the state counts.
  - group: sparkoperator.k8s.io
    kind: SparkApplication
    resource: sparkapplications
    recorded: {when: finished}
    succeeded: {field: status.applicationState.state, values: [COMPLETED]}
    failed: {field: status.applicationState.state, values: [FAILED]}
    finishedAt: status.terminationTime
  - {group: sparkoperator.k8s.io, kind: ScheduledSparkApplication, resource: scheduledsparkapplications, scheduler: {}}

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

  # Bad settings on the kinds below have always been admitted, so they get warnings only.
  - {group: batch.volcano.sh, kind: CronJob, resource: cronjobs, scheduler: {active: status.active}, warnOnly: true}
  - {group: keda.sh, kind: ScaledJob, resource: scaledjobs, scheduler: {}, copiesAnnotations: true, warnOnly: true}
  - {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, resource: leaderworkersets, copiesAnnotations: true, warnOnly: true}

  - group: trainer.kubeflow.org
    kind: TrainJob
    resource: trainjobs
    succeeded: {condition: Complete}
    failed: {condition: Failed}
    warnOnly: true

  # A job that was stopped is Complete too.
  - group: ray.io
    kind: RayJob
    resource: rayjobs
    succeeded:
      all:
        - {field: status.jobDeploymentStatus, values: [Complete]}
        - {field: status.jobStatus, values: [SUCCEEDED]}
    failed: {field: status.jobDeploymentStatus, values: [Failed, ValidationFailed]}
    ended: {field: status.jobDeploymentStatus, values: [Complete]}
    finishedAt: status.endTime
    copiesAnnotations: true
    warnOnly: true
  - {group: ray.io, kind: RayCronJob, resource: raycronjobs, scheduler: {}, warnOnly: true}

  - &analysis
    group: argoproj.io
    kind: Experiment
    resource: experiments
    succeeded: {field: status.phase, values: [Successful]}
    failed: {field: status.phase, values: [Failed, Error, Inconclusive]}
    warnOnly: true
  - {<<: *analysis, kind: AnalysisRun, resource: analysisruns, finishedAt: status.completedAt}
  - {group: argoproj.io, kind: Rollout, resource: rollouts, copiesAnnotations: true, warnOnly: true}

  # Until it has finished, a node without a pod gets a new one. Complete can include failed pods.
  - group: apps.kruise.io
    kind: BroadcastJob
    resource: broadcastjobs
    recorded: {when: finished}
    succeeded:
      all:
        - {condition: Complete}
        - {field: status.failed, values: [0], orAbsent: true}
    failed: {condition: Failed}
    ended: {condition: Complete}
    finishedAt: status.completionTime
    warnOnly: true
  # No safe scheduler: it runs the slot of a deleted child again.
  - {group: apps.kruise.io, kind: AdvancedCronJob, resource: advancedcronjobs, warnOnly: true}
  # Its pods are kept, since deleting one may delete its volume claims too.
  - {group: apps.kruise.io, kind: CloneSet, resource: clonesets, warnOnly: true}

  # The phases are 3 for success, 5 for failed and 6 for aborted.
  - group: flyte.lyft.com
    kind: FlyteWorkflow
    resource: flyteworkflows
    recorded: {when: finished}
    succeeded: {field: status.phase, values: [3]}
    failed: {field: status.phase, values: [5, 6]}
    finishedAt: status.stoppedAt
    copiesAnnotations: true
    warnOnly: true
  - group: flyte.org
    kind: TaskAction
    resource: taskactions
    recorded: {when: finished}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    copiesAnnotations: true
    warnOnly: true

  # Succeeded and Failed are passing states. The final ones do not say which it was.
  - group: spark.apache.org
    kind: SparkApplication
    resource: sparkapplications
    recorded: {when: finished}
    ended: {field: status.currentState.currentStateSummary, values: [ResourceReleased, TerminatedWithoutReleaseResources]}
    finishedAt: status.currentState.lastTransitionTime
    warnOnly: true

# Pods that own other pods. Kubernetes would delete those along with their owner, so it waits for them.
podOwners:
  - {name: spark, selector: spark-role=driver}

# Tools that make pods with no owner, and read them after they have ended. The first that matches counts.
launchers:
  # A deferred task reads its pod long after the end, and fails if it has gone.
  - name: airflow
    selector: kubernetes_pod_operator=True
    await: {label: already_checked, values: ["True"]}
  # The executor never marks the failed workers that it keeps by default.
  - name: airflow
    selector: airflow-worker
    await: {label: airflow_executor_done, values: ["True"], timeout: 7d}

  # These delete their own pods, and give no sign. Without its pod, Prow runs
  # a job again, and Woodpecker reports a step as passed.
  - {name: prow, selector: created-by-prow, leaveAlone: true}
  - {name: woodpecker, selector: woodpecker-ci.org/task-uuid, leaveAlone: true}

  # These give no sign either, but watch their pods, so the grace is enough.
  - {name: nextflow, selector: nextflow.io/app}
  - {name: dagster, selector: app.kubernetes.io/part-of=dagster}
  - {name: gitlab-runner, selector: job.runner.gitlab.com/pod}
  - {name: drone, selector: io.drone=true}
  - {name: jenkins, selector: jenkins=slave}

# Tools that create a deleted object again. app.kubernetes.io/instance and
# managed-by are no marks, since charts and operators write them too.
deployers:
  - name: Argo CD
    marks:
      - {annotation: argocd.argoproj.io/tracking-id, names: "{group}/{kind}:{namespace}/{name}"}
      - {annotation: argocd.argoproj.io/hook, notValues: [Skip]}
      - {label: argocd.argoproj.io/instance}
      - {manager: argocd-controller}
  - name: Flux
    marks:
      - {label: kustomize.toolkit.fluxcd.io/name}
      - {label: helm.toolkit.fluxcd.io/name}
  - name: Fleet
    marks:
      - {label: objectset.rio.cattle.io/hash}
      - {annotation: objectset.rio.cattle.io/id}
  - name: Helm
    marks:
      - {annotation: meta.helm.sh/release-name}
      - {annotation: helm.sh/hook}
  - name: kapp
    marks:
      - {annotation: kapp.k14s.io/identity, names: "{namespace}/{group}/{kind}/{name}"}
      - {label: kapp.k14s.io/app, unlessAnnotation: kapp.k14s.io/identity}
  - name: Config Sync
    marks:
      - {annotation: configsync.gke.io/resource-id, names: "{group}_{kind}_{namespace}_{name}"}
      - {annotation: configmanagement.gke.io/managed, values: [enabled], unlessAnnotation: configsync.gke.io/resource-id}
      - {manager: configsync.gke.io}
  - {name: Terraform, marks: [{manager: Terraform}, {manager: HashiCorp}]}
  - {name: Pulumi, marks: [{manager: pulumi-kubernetes}]}
  - {name: Crossplane, marks: [{manager: provider-kubernetes}]}
  - {name: Karmada, marks: [{label: karmada.io/managed, notValues: ["false"]}]}
  - {name: MultiKueue, marks: [{label: kueue.x-k8s.io/multikueue-origin}]}
  # No list of tools is ever whole.
  - {name: a reconciler, marks: [{appliedSpec: true, notManagers: [kubectl]}]}
