package podstate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

var started = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func after(seconds int) time.Time { return started.Add(time.Duration(seconds) * time.Second) }

type change = func(*corev1.Pod)

// podThat is a task's pod that runs, before the changes.
func podThat(changes ...change) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "build", UID: "1", Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			NodeName: "node", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", ContainerID: "c://1",
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}},
		}}},
	}
	asks(stamp.ArchiveFinished)(pod)
	for _, apply := range changes {
		apply(pod)
	}
	return pod
}

func asks(which stamp.Archive) change {
	return func(pod *corev1.Pod) {
		delays := stamp.Delays{Succeeded: stamp.Never(), Failed: stamp.Never(), Disrupted: stamp.Never()}
		policy := stamp.Policy{Strategy: stamp.StrategyNever, Delay: delays, Archive: which}
		s := stamp.Stamp{Namespace: "ci", Policy: policy}
		pod.Annotations[stamp.PolicyAnnotation], _ = s.Encode()
	}
}

// succeeded ends the pod ten seconds after its start.
func succeeded(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodSucceeded
	end := &corev1.ContainerStateTerminated{ContainerID: "c://1", StartedAt: metav1.NewTime(started), FinishedAt: metav1.NewTime(after(10))}
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: end}
}

func deletedAt(seconds int, grace int64) change {
	return func(pod *corev1.Pod) {
		pod.DeletionTimestamp = new(metav1.NewTime(after(seconds + int(grace))))
		pod.DeletionGracePeriodSeconds = &grace
	}
}

func restartsAlways(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }

func service(pod *corev1.Pod) {
	restartsAlways(pod)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "3"}}
}

func TestWhichPodsAreSaved(t *testing.T) {
	failedOnly := asks(stamp.ArchiveFailed)
	restarted := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 1 }
	lostSight := func(pod *corev1.Pod) {
		unknown := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
		pod.Status.Phase = corev1.PodFailed
		pod.Status.ContainerStatuses[0] = corev1.ContainerStatus{
			Name: "main", State: unknown, LastTerminationState: unknown, RestartCount: 1,
		}
	}
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want bool
	}{
		"not one that runs":                        {podThat(), false},
		"a success under finished":                 {podThat(succeeded), true},
		"not under failed":                         {podThat(succeeded, failedOnly), false},
		"not one that was deleted after it":        {podThat(succeeded, failedOnly, deletedAt(10, 0)), false},
		"a task that exits 0 within its grace":     {podThat(succeeded, failedOnly, deletedAt(10, 30)), true},
		"the same after the kubelet's last delete": {podThat(succeeded, failedOnly, deletedAt(5, 0)), true},
		"not a service's pod in a rollout":         {podThat(service, deletedAt(5, 30)), false},
		"nor once it has stopped":                  {podThat(service, succeeded, deletedAt(10, 0)), false},
		"nor if the kubelet lost sight of it":      {podThat(service, lostSight, deletedAt(10, 0)), false},
		"but one that had restarted":               {podThat(service, restarted, deletedAt(5, 30)), true},
		"one with no owner, of kubectl run --rm":   {podThat(restartsAlways, deletedAt(5, 30)), true},
		"and any under all":                        {podThat(service, asks(stamp.ArchiveAll), deletedAt(5, 30)), true},
	} {
		assert.Equal(t, test.want, Covers(test.pod), name)
	}
}
