package podstate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/verdict"
)

func TestHowFarAPodHasCome(t *testing.T) {
	for name, test := range map[string]struct {
		states   []*corev1.Pod
		progress Progress
		outcome  verdict.Outcome
	}{
		"one that runs":          {[]*corev1.Pod{podThat()}, Running, verdict.Disrupted},
		"one that has succeeded": {[]*corev1.Pod{podThat(), podThat(succeeded)}, Finished, verdict.Succeeded},
		"one that is deleted":    {[]*corev1.Pod{podThat(deletedAt(10, 30))}, Stopping, verdict.Disrupted},
		"whatever its last state then shows": {
			[]*corev1.Pod{podThat(deletedAt(10, 30)), podThat(succeeded, deletedAt(10, 0))}, Stopped, verdict.Disrupted,
		},
		"a success, and a delete by a clock that is behind": {
			[]*corev1.Pod{podThat(succeeded), podThat(succeeded, deletedAt(5, 0))}, Finished, verdict.Succeeded,
		},
	} {
		var tracker Tracker
		for _, pod := range test.states {
			tracker.Observe(pod, after(20))
		}
		assert.Equal(t, test.progress, tracker.Progress, name)
		assert.Equal(t, test.outcome, tracker.Ending(test.states[len(test.states)-1], after(20)).Outcome(), name)
	}
}

func TestOnlyAPodThatWasLastSeenRunningHasVanished(t *testing.T) {
	for name, test := range map[string]struct {
		last        *corev1.Pod
		presence    Presence
		interrupted bool
		endedAt     time.Time
	}{
		"one that ran":          {podThat(), Vanished, true, after(50)},
		"one that was stopping": {podThat(deletedAt(10, 30)), Gone, true, after(50)},
		"one that had finished": {podThat(succeeded), Gone, false, after(20)},
	} {
		var tracker Tracker
		tracker.Observe(test.last, after(20))
		tracker.Keep(test.last)
		for range 2 {
			assert.NotNil(t, tracker.Leave(after(50)).DeletionTimestamp, name)
			assert.Equal(t, test.presence, tracker.Presence, name)
			assert.Equal(t, test.interrupted, tracker.WasInterrupted(), name)
			assert.Equal(t, test.endedAt, tracker.EndedAt, name)
		}
	}
}

func TestHowAttemptsAreNumbered(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	ended := func() corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, ContainerID: "c://1"}}
	}
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: UnknownEnd}}
	numbers := func(attempts []Attempt) (all []int32) {
		for _, attempt := range attempts {
			all = append(all, attempt.Number())
		}
		return all
	}
	for name, test := range map[string]struct {
		now, last    corev1.ContainerState
		restarts     int32
		sure, served []int32
		lastNumber   int32
	}{
		"the first":                     {running, corev1.ContainerState{}, 0, []int32{1}, []int32{1}, 1},
		"a restart":                     {ended(), ended(), 3, []int32{3, 4}, []int32{3, 4}, 4},
		"a back-off":                    {waiting, ended(), 3, []int32{4}, []int32{4}, 4},
		"a back-off that a delete ends": {lost, ended(), 3, nil, []int32{4}, 4},
		"a restart that is not counted": {running, ended(), 0, []int32{1}, []int32{1, 2}, 2},
		"one that its kubelet has lost": {lost, lost, 1, nil, nil, 1},
	} {
		status := &corev1.ContainerStatus{State: test.now, LastTerminationState: test.last, RestartCount: test.restarts}
		assert.Equal(t, test.sure, numbers(Attempts(status)), name)
		assert.Equal(t, test.served, numbers(Served(status)), name)
		assert.Equal(t, test.lastNumber, LastAttempt(status).Number(), name)
	}
}
