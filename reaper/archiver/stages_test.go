package archiver

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// newIdle returns an Archiver whose tasks never run. The tests play the watch, and end the tasks themselves.
func newIdle(t *testing.T) *Archiver {
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	a := New(Config{Store: bucket, Spool: newReader(t).Spool, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry()})
	a.Begin()
	a.Synced()
	return a
}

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

func marked(pod *corev1.Pod)         { pod.Annotations[stamp.ArchivedAnnotation] = string(pod.UID) }
func restartsAlways(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }

func service(pod *corev1.Pod) {
	restartsAlways(pod)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "3"}}
}

// end stands in for the job's task.
func end(a *Archiver, j *job, next stage, err error) {
	if j.work == nil {
		j.work = &work{}
	}
	a.finish(j, next, err)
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
		assert.Equal(t, test.want, podstate.Covers(test.pod), name)
	}
}

func TestWhereAJobStarts(t *testing.T) {
	for name, test := range map[string]struct {
		pod    *corev1.Pod
		listed bool
		want   stage
	}{
		"a pod that has just finished":   {podThat(succeeded), false, urgent},
		"one that a list found":          {podThat(succeeded), true, backlog},
		"one whose mark is unchecked":    {podThat(succeeded, marked), false, backlog},
		"one that is deleted as it runs": {podThat(deletedAt(5, 30)), true, following},
	} {
		a := newIdle(t)
		if test.listed {
			a.Begin()
		}
		a.Put(test.pod)
		assert.Equal(t, test.want, a.jobs["1"].stage, name)
	}
}

func TestASavedPodIsNotSavedAgainForAnEarlierEvent(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(succeeded))
	j := a.jobs["1"]
	end(a, j, storing, nil)
	end(a, j, done, nil)
	a.Put(podThat(succeeded))
	assert.Equal(t, done, a.jobs["1"].stage)
	a.Put(podThat(succeeded, marked))
	assert.Empty(t, a.jobs)
	a.Drop(podThat(succeeded, marked, deletedAt(20, 0)))
	assert.Empty(t, a.jobs)
}

func TestAPodThatWasInterruptedStaysSoWhateverItsLastStateShows(t *testing.T) {
	a := newIdle(t)
	failedOnly := asks(stamp.ArchiveFailed)
	a.Put(podThat(failedOnly, deletedAt(10, 30)))
	last := podThat(failedOnly, succeeded, deletedAt(10, 0))
	a.Put(last)
	a.Drop(last)
	j := a.jobs["1"]
	record := recordOf(ending{pod: last, interrupted: j.interrupted}, "2", j.outcome, time.Now())
	assert.Equal(t, "Disrupted", record.Outcome)
	assert.Equal(t, "Deleted", record.Reason)
}

func TestAPodThatWasSeenToSucceedIsNotInterruptedByALaterDelete(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(succeeded))
	// The node's clock is ahead of the API server's.
	a.Drop(podThat(succeeded, deletedAt(5, 0)))
	assert.Equal(t, "Succeeded", a.jobs["1"].outcome.String())
}

func TestALaterRecordKeepsAnAttemptThatOnlyAnEarlierOneHas(t *testing.T) {
	pod := podThat(succeeded)
	w := &work{}
	w.adopt(sourcesOf(pod))
	previous := archive.Log{Container: "main", Attempt: 1, Previous: true, State: archive.Saved, Digest: "sha256:1"}
	logs := logsOf(withEarlier(entriesOf(w.captures, pod), []archive.Log{{Container: "main"}, previous}), pod)
	require.Len(t, logs, 2)
	assert.Equal(t, previous, logs[1])
}

func TestWhatWasReadOfAPodThatHasGoneOutlastsAnyFaultOfTheBucket(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(deletedAt(5, 30)))
	j := a.jobs["1"]
	j.seenAt = time.Now().Add(-1000 * time.Hour)
	j.work = &work{captures: []*capture{{best: reader{a.config.Spool}.read(lines(0, 3), endShort)}}}
	a.Drop(podThat(succeeded, deletedAt(5, 0)))
	a.move(j, storing)
	for _, fault := range []error{store.ErrBucket, errNoRoom, errors.New("the API server is down")} {
		end(a, j, storing, fault)
		assert.Same(t, j, a.jobs["1"])
		assert.Equal(t, lines(0, 3), textOf(t, j.work.captures[0]))
	}
	end(a, j, done, nil)
	assert.Empty(t, a.jobs)
	assert.Zero(t, a.gone)
	assert.Zero(t, a.config.Spool.Used())
}

func TestAnArchiverThatLacksALogLetsAnotherWriteFirst(t *testing.T) {
	for end, yields := range map[endCheck]bool{endShort: true, endConfirmed: false} {
		a := newIdle(t)
		a.Put(podThat(deletedAt(5, 30)))
		j := a.jobs["1"]
		j.work = &work{captures: []*capture{{source: endedAt(10), best: reader{a.config.Spool}.read(lines(0, 3), end)}}}
		a.move(j, storing)
		assert.Equal(t, yields, !j.work.yieldsUntil.IsZero())
	}
}

func TestAFollowedPodThatAListLacksHasGone(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(deletedAt(5, 30)))
	_, changed := a.watch(a.jobs["1"])
	a.Begin()
	a.Synced()
	<-changed
	assert.True(t, a.jobs["1"].gone)
}

func TestTurningTheArchiveOffFreesTheSpool(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(succeeded))
	j := a.jobs["1"]
	j.work = &work{captures: []*capture{{best: reader{a.config.Spool}.read(lines(0, 3), endShort)}}}
	end(a, j, storing, nil)
	a.Put(podThat(succeeded, asks("")))
	assert.Empty(t, a.jobs)
	assert.Zero(t, a.config.Spool.Used()+a.held.Taken()+int64(a.untried))
}

func TestANamespaceThatCannotBeStoredWaitsOnItsNodesAndOthersGoOn(t *testing.T) {
	a := newIdle(t)
	put := func(n int) *job {
		uid := types.UID(fmt.Sprint(n))
		a.Put(podThat(succeeded, func(pod *corev1.Pod) { pod.UID = uid }))
		return a.jobs[uid]
	}
	for n := range maxHeld / 2 {
		end(a, put(n), storing, nil)
	}
	next := put(maxHeld)
	next.work = &work{}
	stage, err := a.read(t.Context(), next, a.view(next))
	assert.Equal(t, backlog, stage)
	assert.ErrorIs(t, err, errNoRoom)
	assert.True(t, a.hasRoomFor("other"))
}
