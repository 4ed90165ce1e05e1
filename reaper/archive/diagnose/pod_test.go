package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// stopped is a pod of a Job whose container ended a second after its delete.
func stopped(exitCode int32) Pod {
	end := &corev1.ContainerStateTerminated{
		ExitCode: exitCode, Reason: "Error", ContainerID: "containerd://1",
		StartedAt: metav1.NewTime(noon.Add(-time.Hour)), FinishedAt: metav1.NewTime(noon.Add(time.Second)),
	}
	return Pod{Ending: podstate.Ending{Interrupted: true, Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "build-x", DeletionTimestamp: new(metav1.NewTime(noon)),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "build", UID: "1", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{
			Phase:             corev1.PodFailed,
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: end}}},
		},
	}}}
}

func disrupted(reason string) func(*Pod) {
	return func(p *Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
	}
}

func ownerSaid(reason, message string) func(*Pod) {
	return func(p *Pod) { p.Owner.Events = []archive.Event{{Reason: reason, Message: message}} }
}

func TestWhoEndedAPod(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Pod)
		text   string
		by     archive.EndedBy
	}{
		"a person":          {func(*Pod) {}, "someone deleted it", archive.ByDelete},
		"its Job":           {ownerSaid("SuccessfulDelete", "Deleted pod: build-x"), "Job/build deleted it", archive.ByOwner},
		"its Job's sibling": {ownerSaid("SuccessfulDelete", "Deleted pod: build-xy"), "someone deleted it", archive.ByDelete},
		"a Job's deadline":  {ownerSaid("DeadlineExceeded", ""), "Job/build ran past its activeDeadlineSeconds", archive.ByDeadline},
		"a drain":           {disrupted("EvictionByEvictionAPI"), "evicted through the API", archive.ByEviction},
		"preemption":        {disrupted(corev1.PodReasonPreemptionByScheduler), "preempted", archive.ByPreemption},
		"a lost node":       {disrupted("DeletionByPodGC"), "its node has gone", archive.ByLostNode},
		"a wait that the delete wiped": {func(p *Pod) {
			p.Waiting = []archive.Waiting{{Container: "main", Reason: "CreateContainerConfigError", Message: `secret "db" not found`}}
			p.Status.ContainerStatuses[0].State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}
		}, `secret "db" not found`, archive.ByDelete},
	} {
		pod := stopped(143)
		c.change(&pod)
		got := OfPod(pod)
		assert.Contains(t, got.Text, c.text, name)
		assert.Equal(t, c.by, got.By, name)
	}
}

func TestACauseIsOneShortLine(t *testing.T) {
	pod := stopped(1)
	pod.Status.Reason = "Evicted"
	pod.Status.Message = strings.Repeat("a line\n", 1000)
	got := OfPod(pod).Text
	assert.NotContains(t, got, "\n")
	assert.Len(t, got, maxCause)
}

func TestWhyARunFailed(t *testing.T) {
	for status, want := range map[string]string{
		`{conditions: [{type: Failed, status: "True", reason: DeadlineExceeded, message: Too long}]}`: "DeadlineExceeded: Too long",
		`{conditions: [{type: Succeeded, status: "False", reason: Failed, message: 1 task failed}]}`:  "Failed: 1 task failed",
		`{message: child 'a' failed}`:                 "child 'a' failed",
		`{applicationState: {errorMessage: no room}}`: "no room",
		`{conditions: odd, message: [1]}`:             "it failed, and its status does not say why",
	} {
		run := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("status: "+status), &run.Object))
		assert.Equal(t, want, OfRun(run, nil))
		assert.Equal(t, want+"; exceeded quota", OfRun(run, []archive.Event{{Reason: "FailedCreate", Message: "exceeded quota"}}), status)
	}
}
