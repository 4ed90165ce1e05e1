package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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
		"a lost node":       {disrupted("DeletionByPodGC"), "its node was lost: it has gone", archive.ByLostNode},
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

func TestARecordHasAnOutcomeOnceItsPodHasFinishedOrWasSeenToGo(t *testing.T) {
	pod := stopped(143)
	pod.Status.Phase = corev1.PodRunning
	assert.Empty(t, PodRecord(pod).Outcome)
	pod.SeenAt = noon
	record := PodRecord(pod)
	assert.Equal(t, archive.Disrupted, record.Outcome)
	assert.Equal(t, reasonDeleted, record.Reason)
	assert.False(t, record.FinishedAt.IsZero())
}

func withJob(status string) func(*Pod) {
	return func(p *Pod) {
		p.Owner.Object = &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(status), &p.Owner.Object.Object); err != nil {
			panic(err)
		}
	}
}

func both(changes ...func(*Pod)) func(*Pod) {
	return func(p *Pod) {
		for _, change := range changes {
			change(p)
		}
	}
}

func endOf(exitCode int32, at time.Duration) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: exitCode, Reason: "Error", StartedAt: metav1.NewTime(noon.Add(at - time.Second)), FinishedAt: metav1.NewTime(noon.Add(at)),
	}}
}

func restartedOn(last, now corev1.ContainerState) func(*Pod) {
	return func(p *Pod) {
		p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		p.Status.ContainerStatuses[0] = corev1.ContainerStatus{Name: "main", RestartCount: 4, LastTerminationState: last, State: now}
	}
}

func TestAPodThatItsJobDeleted(t *testing.T) {
	limitAt := func(at string) func(*Pod) {
		return withJob(`status: {conditions: [{type: FailureTarget, status: "True", reason: BackoffLimitExceeded, message: Limit,
			lastTransitionTime: "2026-03-01T` + at + `Z"}]}`)
	}
	created := func(count int32) func(*Pod) {
		return func(p *Pod) { p.Owner.Events = []archive.Event{{Reason: "SuccessfulCreate", Count: count}} }
	}
	const crash = "container main exited with 7, in a crash loop"
	runs := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: podstate.UnknownEnd}}
	seen := func(p *Pod) {
		p.Attempts = []archive.Log{{Container: "main", Attempt: 4, ExitCode: new(int32(7)), FinishedAt: noon}}
	}
	renumbered := func(p *Pod) {
		p.Attempts = []archive.Log{{Container: "main", Attempt: 6, ExitCode: new(int32(143)), FinishedAt: noon.Add(time.Second)}}
	}
	once := func(ago time.Duration) func(*Pod) {
		return both(restartedOn(endOf(7, -ago), endOf(143, time.Second)), func(p *Pod) { p.Status.ContainerStatuses[0].RestartCount = 1 })
	}
	for name, c := range map[string]struct {
		change func(*Pod)
		want   string
	}{
		"one of many, with no Event":      {both(limitAt("12:00:00"), created(25)), "Job/build deleted it: Limit"},
		"after the limit":                 {both(limitAt("11:59:59"), created(2)), "Job/build deleted it: Limit"},
		"the delete that hit the limit":   {both(limitAt("12:00:00"), created(1)), "someone deleted it before it finished"},
		"long before the limit":           {limitAt("12:01:00"), "someone deleted it before it finished"},
		"suspended":                       {withJob(`spec: {suspend: true}`), "Job/build deleted it: Job suspended"},
		"stopped in its last attempt":     {restartedOn(endOf(7, -time.Minute), endOf(143, time.Second)), crash},
		"with its stop counted twice":     {both(restartedOn(endOf(7, -time.Minute), endOf(143, time.Second)), renumbered), crash},
		"stopped at its only restart":     {once(15 * time.Second), crash},
		"minutes after its only crash":    {once(5 * time.Minute), "someone deleted it before it finished"},
		"last seen running":               {restartedOn(endOf(7, -time.Minute), runs), crash},
		"with only its last crash left":   {restartedOn(corev1.ContainerState{}, endOf(7, time.Second)), crash},
		"with its last attempt lost":      {restartedOn(endOf(7, -time.Minute), lost), crash},
		"with a crash that an agent saw":  {both(restartedOn(corev1.ContainerState{}, lost), seen), crash},
		"long after it had last crashed":  {restartedOn(endOf(7, -time.Hour), endOf(143, time.Second)), "someone deleted it before it finished"},
		"running, long after it had, too": {restartedOn(endOf(7, -time.Hour), runs), "someone deleted it before it finished"},
	} {
		pod := stopped(143)
		c.change(&pod)
		assert.Equal(t, c.want, OfPod(pod).Text, name)
	}
}

func TestALostNodeIsTheCauseUnlessItsKubeletHadReportedTheEnd(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3}}
	for name, test := range map[string]struct {
		phase     corev1.PodPhase
		state     corev1.ContainerState
		isDeleted bool
		want      archive.EndedBy
	}{
		"it ran":                     {corev1.PodRunning, running, false, archive.ByLostNode},
		"someone then deleted it":    {corev1.PodRunning, running, true, archive.ByLostNode},
		"a controller has failed it": {corev1.PodFailed, running, false, archive.ByLostNode},
		"it had failed":              {corev1.PodFailed, exited, false, archive.ByItself},
	} {
		pod := &corev1.Pod{
			Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
			Status: corev1.PodStatus{Phase: test.phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: test.state}}},
		}
		cause := OfPod(Pod{Ending: podstate.Ending{Pod: pod, Interrupted: test.isDeleted, NodeLost: true}})
		assert.Equal(t, test.want, cause.By, name)
	}
}
