package main

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	busyCluster   = "bench"
	busyNamespace = "busy"
	// copyLabel is on the pods that have a copy, and not only a row in the index.
	copyLabel      = "has-copy"
	busyCopies     = 100
	busyPipelines  = 40
	pipelineRunKey = "tekton.dev/pipelineRun"
)

var (
	pipelineTasks  = [tasksInEach]string{"fetch-source", "lint", "unit-tests", "build-image", "deploy-preview"}
	taskContainers = []string{"prepare", "place-scripts", "working-dir-initializer", "step-setup", "step-run", "step-results"}
)

func pipelineName(run int) string { return fmt.Sprint("shop-service-", run%busyPipelines, "-on-push") }

func pipelineRunName(run int) string { return fmt.Sprintf("%s-%06d", pipelineName(run), run) }

func taskRunName(pod int) string {
	return pipelineRunName(pod/tasksInEach) + "-" + pipelineTasks[pod%tasksInEach]
}

func taskPodName(pod int) string { return taskRunName(pod) + "-pod" }

// pipelineRunRecord is that of a run by its number. Every seventh has failed.
func pipelineRunRecord(space *corev1.Namespace, run int, finishedAt time.Time) *archive.Record {
	record := &archive.Record{
		Version: archive.Version, Kind: "PipelineRun.tekton.dev", Namespace: space.Name, NamespaceUID: space.UID,
		Name: pipelineRunName(run), UID: uuid.NewUUID(), Labels: map[string]string{"tekton.dev/pipeline": pipelineName(run)},
		Outcome: archive.Succeeded, CreatedAt: finishedAt.Add(-5 * time.Minute), FinishedAt: finishedAt,
	}
	if run%7 == 0 {
		record.Outcome = archive.Failed
		record.Cause = "Tasks Completed: 5 (Failed: 1, Cancelled 0), Skipped: 0"
	}
	return record
}

// taskPodRecord has the labels, containers and termination messages that Tekton gives a pod. The last task fails in a run that does.
func taskPodRecord(run *archive.Record, pod int) *archive.Record {
	task := stamp.Ref{Kind: "TaskRun.tekton.dev", Name: taskRunName(pod), UID: uuid.NewUUID()}
	taskName := pipelineTasks[pod%tasksInEach]
	startedAt := run.FinishedAt.Add(-time.Minute)
	record := &archive.Record{
		Version: archive.Version, Namespace: run.Namespace, NamespaceUID: run.NamespaceUID, Name: taskPodName(pod), UID: uuid.NewUUID(),
		Labels: map[string]string{
			"app.kubernetes.io/managed-by": "tekton-pipelines", "app.kubernetes.io/version": "0.9", "tekton.dev/memberOf": "tasks",
			"tekton.dev/pipeline": run.Labels["tekton.dev/pipeline"], pipelineRunKey: run.Name, "tekton.dev/pipelineRunUID": string(run.UID),
			"tekton.dev/pipelineTask": taskName, "tekton.dev/task": taskName, "tekton.dev/taskRun": task.Name,
			"tekton.dev/taskRunUID": string(task.UID), stamp.ReapLabel: "finished",
		},
		Owners: []stamp.Ref{task, run.Ref()}, Node: fmt.Sprint("ip-10-0-", pod%250, "-17.eu-west-1.compute.internal"),
		Outcome: archive.Succeeded, DefaultContainer: "step-setup", CreatedAt: startedAt, StartedAt: startedAt, FinishedAt: run.FinishedAt,
	}
	for _, container := range taskContainers {
		record.Logs = append(record.Logs, archive.Log{
			Container: container, Attempt: 1, ExitCode: new(int32(0)), Reason: "Completed", StartedAt: startedAt, FinishedAt: run.FinishedAt,
			Message: fmt.Sprintf(`[{"key":"StartedAt","value":%q,"type":3}]`, startedAt.Format("2006-01-02T15:04:05.000Z")),
			State:   archive.Saved, Size: smallLog, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(record.Name+container))),
		})
	}
	if run.Outcome == archive.Failed && pod%tasksInEach == tasksInEach-1 {
		record.Outcome = archive.Failed
		record.Cause = "step run exited with 1"
		record.Logs[len(record.Logs)-2].ExitCode = new(int32(1))
	}
	return record
}
