package archiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

func (a *Archiver) setAgent(wasReady, ready bool) {
	a.config.AgentWait = time.Hour
	a.fleet.replaceAgent(agentPod{node: "node", ready: wasReady}, agentPod{node: "node", ready: ready}, a.reconsider)
}

// runTask runs what a scheduler would start for the job, and returns its next stage.
func runTask(t *testing.T, a *Archiver, j *job) stage {
	j.work = &work{namespace: "2"}
	task := a.start(j, time.Now())
	require.NotNil(t, task)
	task(t.Context())
	return j.stage
}

func TestWhoSavesAPod(t *testing.T) {
	docker := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].ContainerID = "docker://1" }
	elsewhere := func(pod *corev1.Pod) { pod.Spec.NodeName = "other" }
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want stage
	}{
		"the agent, one that has finished": {podThat(succeeded), delegated},
		"and one that is terminating":      {podThat(deletedAt(5, 30)), delegated},
		"not one of another node":          {podThat(succeeded, elsewhere), urgent},
		"nor one under cri-dockerd":        {podThat(deletedAt(5, 30), docker), following},
		"nor one that has a mark":          {podThat(succeeded, marked), backlog},
	} {
		a := newIdle(t)
		a.setAgent(false, true)
		a.Put(test.pod)
		assert.Equal(t, test.want, a.jobs["1"].stage, name)
	}
}

func TestAPodChangesHandsAsItsAgentComesAndGoes(t *testing.T) {
	a := newIdle(t)
	a.Put(podThat(succeeded))
	a.setAgent(false, true)
	assert.Equal(t, delegated, runTask(t, a, a.jobs["1"]), "it had not been read yet")
	assert.Equal(t, delegated, runTask(t, a, a.jobs["1"]))
	a.setAgent(true, false)
	assert.Equal(t, urgent, runTask(t, a, a.jobs["1"]))

	a = newIdle(t)
	a.setAgent(false, true)
	a.Put(podThat(deletedAt(5, 30)))
	a.setAgent(true, false)
	assert.Equal(t, following, runTask(t, a, a.jobs["1"]))
}

func TestAJobThatADeliveryEndsInTheQueueStartsNoTask(t *testing.T) {
	a := newIdle(t)
	a.setAgent(false, true)
	a.Put(podThat(deletedAt(5, 30)))
	j := a.jobs["1"]
	a.noteDelivery(j.node, j.podRef, deliveredWhole)
	assert.Nil(t, a.start(j, time.Now()))
	a.Drop(podThat(succeeded, deletedAt(5, 0)))
	assert.Empty(t, a.jobs)
}

func TestADeliveryKeepsTheAttemptsThatOnlyAnEarlierRecordHas(t *testing.T) {
	pod := podThat(succeeded, func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 4 })
	stored := func(attempt int32) archive.Log {
		return archive.Log{Container: "main", Attempt: attempt, Previous: attempt == 4, Earlier: attempt < 4, Digest: "sha256:1"}
	}
	earlier := &archive.Record{Logs: []archive.Log{stored(5), stored(4)}, EarlierLogs: []archive.Log{stored(1)}}
	all := newAttempts(pod, &delivery.Delivery{}, earlier)
	all.set(all.place(archive.Log{Container: "main", Attempt: 3, Digest: "sha256:1"}))
	record := &archive.Record{}
	assert.Equal(t, deliveredWhole, all.fillIn(record))
	last := stored(5)
	last.MissingAttempts = 1
	assert.Equal(t, []archive.Log{stored(1), stored(3), stored(4), last}, record.AllLogs())
}

func TestAnAgentThatWasRefusedIsWaitedForAfresh(t *testing.T) {
	a := newIdle(t)
	a.setAgent(false, true)
	a.Put(podThat(succeeded))
	j := a.jobs["1"]
	j.endedAt = second(time.Now().Add(-2 * time.Hour).Unix())
	a.noteRefusal("node", "another")
	require.False(t, a.view(j).isLeft)
	a.noteRefusal("node", j.namespace)
	assert.True(t, a.view(j).isLeft, "its kubelet's copy would be the worse one")
}
