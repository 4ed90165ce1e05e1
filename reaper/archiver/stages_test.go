package archiver

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/intake"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/kube"
)

// rig plays the watch, the cluster and the kubelet's saver, and runs the stages' tasks itself.
type rig struct {
	*fixture.Archive
	t      *testing.T
	stages *stages
	pods   kube.Sink
	// reads has the saves that are under way, and marks each change of a mark.
	reads map[types.UID]kubelet.Request
	marks []bool
}

const (
	agentWait = 10 * time.Minute
	// readCopy is the ID of what the kubelet's saver has stored.
	readCopy = "copy"
)

func newRig(t *testing.T) *rig {
	r := &rig{Archive: fixture.NewArchive(t), t: t, reads: map[types.UID]kubelet.Request{}}
	work := &tasks{marker: r, namespaces: r.Namespaces, committer: r.Committer, log: r.Log}
	r.stages = newStages(Config{Clock: r.Clock, Log: r.Log, AgentWait: agentWait}, &sync.Mutex{}, r.Metrics, work)
	r.stages.kubelet = r
	r.pods = newWatch(r.stages, podListener{Seen: func(*corev1.Pod) {}, Gone: func(*corev1.Pod) {}}).mirror
	r.pods.Begin()
	r.pods.Synced()
	return r
}

func (r *rig) Start(request kubelet.Request) { r.reads[request.Pod.UID] = request }
func (r *rig) Changed(uid types.UID)         { assert.Contains(r.t, r.reads, uid) }
func (r *rig) Hurry(uid types.UID)           { assert.Contains(r.t, r.reads, uid) }
func (r *rig) HasBegun(types.UID) bool       { return false }

func (r *rig) Cancel(uid types.UID) {
	assert.Contains(r.t, r.reads, uid)
	delete(r.reads, uid)
}

func (r *rig) Mark(_ context.Context, _ cluster.PodRef, copyID string) error {
	assert.Equal(r.t, readCopy, copyID)
	r.marks = append(r.marks, true)
	return nil
}

func (r *rig) Unmark(context.Context, cluster.PodRef) error {
	r.marks = append(r.marks, false)
	return nil
}

func (r *rig) put(changes ...fixture.Change) stage {
	r.pods.Put(fixture.Pod(changes...))
	return r.stage()
}

func (r *rig) stage() stage {
	if p := r.stages.pods[fixture.PodUID]; p != nil {
		return p.stage
	}
	return forgotten
}

// step runs what a scheduler would start for the pod.
func (r *rig) step() stage {
	if task := r.stages.startTask(r.stages.pods[fixture.PodUID], r.Clock.Now()); task != nil {
		task(r.t.Context())
	}
	return r.stage()
}

func (r *rig) finishReading(outcome kubelet.Outcome) stage {
	r.Cancel(fixture.PodUID)
	r.stages.finishReading(fixture.PodUID, outcome, readCopy)
	return r.stage()
}

func (r *rig) setAgent(wasReady, ready bool) {
	f := r.stages.delegation.fleet
	f.allAgents[fixture.Node] = 1
	f.replaceAgent(agentPod{node: fixture.Node, ready: wasReady}, agentPod{node: fixture.Node, ready: ready}, r.stages.reconsider)
}

func (r *rig) deliver(extent intake.Extent) stage {
	deliveries{r.stages}.Delivered(fixture.Node, fixture.PodUID, extent)
	return r.stage()
}

var (
	succeeded   = fixture.Succeeded
	terminating = fixture.DeletedAt(5, 30)
)

func TestWhoSavesAPod(t *testing.T) {
	docker := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].ContainerID = "docker://1" }
	elsewhere := func(pod *corev1.Pod) { pod.Spec.NodeName = "other" }
	for name, test := range map[string]struct {
		pod  []fixture.Change
		want stage
	}{
		"no one, one that runs":            {nil, forgotten},
		"the agent, one that has finished": {[]fixture.Change{succeeded}, delegated},
		"and one that is terminating":      {[]fixture.Change{terminating}, delegated},
		"not one of another node":          {[]fixture.Change{succeeded, elsewhere}, reading},
		"nor one under cri-dockerd":        {[]fixture.Change{terminating, docker}, reading},
		"nor one that has a mark":          {[]fixture.Change{succeeded, fixture.Marked}, checking},
	} {
		r := newRig(t)
		r.setAgent(false, true)
		assert.Equal(t, test.want, r.put(test.pod...), name)
	}
}

func TestOnlyAPodThatAListFoundIsBacklog(t *testing.T) {
	for _, listed := range []bool{false, true} {
		r := newRig(t)
		if listed {
			r.pods.Begin()
		}
		r.put(succeeded)
		assert.Equal(t, listed, r.reads[fixture.PodUID].IsBacklog)
	}
}

func TestASavedPodIsNotSavedAgainForAnEarlierEvent(t *testing.T) {
	r := newRig(t)
	r.put(succeeded)
	require.Equal(t, marking, r.finishReading(kubelet.Whole))
	require.Equal(t, done, r.step())
	assert.Equal(t, done, r.put(succeeded))
	assert.Equal(t, forgotten, r.put(succeeded, fixture.Marked))
	r.pods.Drop(fixture.Pod(succeeded, fixture.Marked, fixture.DeletedAt(20, 0)))
	assert.Empty(t, r.stages.pods)
	assert.Equal(t, []bool{true}, r.marks)
}

func TestAMarkStandsOnlyIfTheBucketHasTheCopy(t *testing.T) {
	r := newRig(t)
	r.put(succeeded, fixture.Marked)
	require.Equal(t, delegated, r.step())
	assert.Equal(t, reading, r.step())
	assert.Equal(t, []bool{false}, r.marks)

	r = newRig(t)
	_, err := r.Commit(t.Context(), commit.Offer{Ending: podstate.Ending{Pod: fixture.Pod(succeeded)}, NamespaceUID: fixture.NamespaceUID})
	require.NoError(t, err)
	r.put(succeeded, fixture.Marked)
	assert.Equal(t, forgotten, r.step())
	assert.Empty(t, r.marks)
}

func TestAPodChangesHandsAsItsAgentComesAndGoes(t *testing.T) {
	r := newRig(t)
	r.put(succeeded)
	assert.Equal(t, kubelet.NoRival, r.stages.rival(fixture.PodUID))
	r.setAgent(false, true)
	require.Equal(t, kubelet.RivalExpected, r.stages.rival(fixture.PodUID))
	require.Equal(t, delegated, r.finishReading(kubelet.LeftToRival))
	assert.Equal(t, delegated, r.step())
	r.setAgent(true, false)
	assert.Equal(t, reading, r.step())
	assert.False(t, r.reads[fixture.PodUID].AgentFailed)
}

func TestAnAgentThatSendsNothingInTimeIsReportedUntilItIsHeardFrom(t *testing.T) {
	r := newRig(t)
	r.setAgent(false, true)
	r.put(succeeded)
	r.Clock.Step(agentWait)
	require.Equal(t, reading, r.step())
	assert.True(t, r.reads[fixture.PodUID].AgentFailed)
	assert.Equal(t, []string{fixture.Node}, r.stages.delegation.overdueNodes(r.Clock.Now()))
	r.deliver(intake.Whole)
	assert.Equal(t, kubelet.RivalDone, r.stages.rival(fixture.PodUID))
	assert.Empty(t, r.stages.delegation.overdueNodes(r.Clock.Now()))
}

func TestAnAgentThatWasRefusedIsWaitedForAfresh(t *testing.T) {
	for namespace, want := range map[string]stage{"another": reading, fixture.Namespace: delegated} {
		r := newRig(t)
		r.setAgent(false, true)
		r.put(succeeded)
		r.Clock.Step(2 * agentWait)
		deliveries{r.stages}.Refused(fixture.Node, namespace)
		assert.Equal(t, want, r.step(), "its kubelet's copy would be the worse one")
	}
}

func TestACopyThatMayLackLinesGetsNoMarkWhileAnAgentMayMendIt(t *testing.T) {
	for outcome, waits := range map[kubelet.Outcome]time.Duration{kubelet.Whole: agentRestart, kubelet.Lacking: mendTime} {
		r := newRig(t)
		r.setAgent(false, true)
		r.setAgent(true, false)
		r.put(succeeded)
		r.finishReading(outcome)
		r.Clock.Step(waits - time.Second)
		assert.Equal(t, marking, r.step())
		r.Clock.Step(time.Second)
		assert.Equal(t, done, r.step())
	}
}

func TestADeliveryEndsTheWaitAndOneInPartHasTheKubeletAsked(t *testing.T) {
	r := newRig(t)
	r.setAgent(false, true)
	r.put(terminating)
	require.Equal(t, done, r.deliver(intake.Whole))
	assert.Nil(t, r.stages.startTask(r.stages.pods[fixture.PodUID], r.Clock.Now()), "it was in the queue")
	r.pods.Drop(fixture.Pod(succeeded, fixture.DeletedAt(5, 0)))
	assert.Empty(t, r.stages.pods)

	r.put(succeeded)
	r.deliver(intake.InPart)
	require.Equal(t, reading, r.step())
	assert.False(t, r.reads[fixture.PodUID].AgentFailed)
}

func TestAPodThatAListLacksHasGoneOnlyIfItCouldNotWait(t *testing.T) {
	for want, change := range map[podstate.Presence]fixture.Change{podstate.Gone: terminating, podstate.Unlisted: succeeded} {
		r := newRig(t)
		r.put(change)
		r.pods.Begin()
		r.pods.Synced()
		assert.Equal(t, want, r.reads[fixture.PodUID].Pod.Presence)
		if r.finishReading(kubelet.Whole) == marking {
			r.step()
		}
		assert.Empty(t, r.stages.pods)
		assert.Zero(t, r.stages.gone)
	}
}

func TestAPodThatIsFirstSeenAsItGoesIsSavedFromItsLastState(t *testing.T) {
	r := newRig(t)
	r.pods.Drop(fixture.Pod(succeeded, fixture.DeletedAt(20, 0)))
	assert.NotNil(t, r.reads[fixture.PodUID].Pod.KeptPod())
	assert.Equal(t, 1, r.stages.gone)
	assert.Equal(t, forgotten, r.finishReading(kubelet.Lacking))
	assert.Zero(t, r.stages.gone)
	assert.Empty(t, r.marks)
}

func TestAnotherReplicasCopyOfAPodThatHasGoneIsIndexed(t *testing.T) {
	r := newRig(t)
	r.setAgent(false, true)
	r.put(succeeded)
	r.Bucket.RefusesRows.Store(true)
	offer := commit.Offer{Ending: podstate.Ending{Pod: fixture.Pod(succeeded)}, NamespaceUID: fixture.NamespaceUID}
	_, err := r.AnotherReplica().Commit(t.Context(), offer)
	require.Error(t, err)
	r.pods.Drop(fixture.Pod(succeeded, fixture.DeletedAt(20, 0)))
	require.Equal(t, delegated, r.step())
	r.Bucket.RefusesRows.Store(false)
	assert.Equal(t, forgotten, r.step())
	assert.Len(t, r.Indexed(false), 1)
}

func TestPastTheLimitAPodThatGoesIsCountedAsLost(t *testing.T) {
	r := newRig(t)
	r.stages.gone = maxGone
	r.put(succeeded)
	r.pods.Drop(fixture.Pod(succeeded, fixture.DeletedAt(20, 0)))
	assert.Empty(t, r.reads)
	assert.Equal(t, 1.0, testutil.ToFloat64(r.Metrics.Lost))
}

func TestTurningTheArchiveOffEndsASave(t *testing.T) {
	r := newRig(t)
	r.put(succeeded)
	assert.Equal(t, forgotten, r.put(succeeded, fixture.Asks("")))
	assert.Empty(t, r.reads)
}
