package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
)

// rig plays the watch and a kubelet, and runs the tasks of finished pods itself.
type rig struct {
	*fixture.Archive
	t     *testing.T
	mu    sync.Mutex
	saver *Saver
	// live is nil once the pod has gone. logs has each container's, and its node fails any other.
	live     *corev1.Pod
	logs     map[string]string
	rival    Rival
	outcomes chan Outcome
}

func newRig(t *testing.T, changes ...fixture.Change) *rig {
	r := &rig{
		Archive: fixture.NewArchive(t), t: t, live: fixture.Pod(changes...), logs: map[string]string{"main": lines(0, 9)},
		outcomes: make(chan Outcome, 1),
	}
	r.saver = New(Config{
		Lock: &r.mu, Cluster: r, Namespaces: r.Namespaces, Committer: r.Committer, Scratch: r.Scratch, MaxLogBytes: fixture.MaxLogBytes,
		RetryFor: time.Minute, Rival: func(types.UID) Rival { return r.rival },
		Done:       func(_ types.UID, o Outcome, _ string) { r.outcomes <- o },
		NodeIsLost: func(string) bool { return false }, Clock: r.Clock, Log: r.Log, Metrics: r.Metrics,
	})
	return r
}

func (r *rig) Pod(context.Context, string, string) (*corev1.Pod, error) {
	return r.live.DeepCopy(), nil
}

func (*rig) NodeIsReady(context.Context, string) (bool, error) { return true, nil }

func (r *rig) OpenLog(_ context.Context, _ cluster.PodRef, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, served := r.logs[options.Container]
	if !served {
		return nil, errors.New("the node is down")
	}
	if options.TailLines != nil {
		all := slices.Collect(strings.Lines(text))
		text = strings.Join(all[max(len(all)-int(*options.TailLines), 0):], "")
	}
	return io.NopCloser(strings.NewReader(text)), nil
}

func (r *rig) start(live *corev1.Pod, request Request) *save {
	r.mu.Lock()
	defer r.mu.Unlock()
	request.Pod = new(NewPod(live, r.Clock.Now()))
	request.Pod.Observe(live.DeepCopy(), r.Clock.Now())
	r.saver.Start(request)
	return r.saver.saves[live.UID]
}

// step runs the save's next task, and returns its stage after that.
func (r *rig) step(v *save) stage {
	if task := r.saver.startTask(v, r.Clock.Now()); task != nil {
		task(r.t.Context())
	}
	return v.stage
}

func (r *rig) outcome() Outcome {
	require.Len(r.t, r.outcomes, 1)
	assert.Empty(r.t, r.saver.saves)
	assert.Zero(r.t, r.saver.readAhead.held.Taken())
	assert.Zero(r.t, r.saver.readAhead.untried)
	return <-r.outcomes
}

func withCache(pod *corev1.Pod) {
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "cache"})
	status := pod.Status.ContainerStatuses[0]
	status.Name = "cache"
	pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
}

func TestWhereASaveStarts(t *testing.T) {
	for name, test := range map[string]struct {
		pod    *corev1.Pod
		listed bool
		want   stage
	}{
		"a pod that has just finished":   {fixture.Pod(fixture.Succeeded), false, urgent},
		"one that a list found":          {fixture.Pod(fixture.Succeeded), true, backlog},
		"unless it is going":             {fixture.Pod(fixture.Succeeded, fixture.DeletedAt(5, 30)), true, urgent},
		"one that is deleted as it runs": {fixture.Pod(fixture.DeletedAt(5, 30)), true, following},
	} {
		assert.Equal(t, test.want, newRig(t).start(test.pod, Request{IsBacklog: test.listed}).stage, name)
	}
}

func TestAFinishedPodIsReadAndThenStored(t *testing.T) {
	r := newRig(t, fixture.Exits(3))
	v := r.start(r.live, Request{})
	require.Equal(t, storing, r.step(v))
	r.step(v)
	assert.Equal(t, Whole, r.outcome())
	assert.Equal(t, []string{lines(0, 9)}, r.Texts(r.live))
	log := r.Record(r.live).Logs[0]
	assert.Equal(t, archive.Saved, log.State)
	assert.Equal(t, new(int32(3)), log.ExitCode)
}

func TestALogWaitsForItsPodsOthersOnlyForAWhile(t *testing.T) {
	for _, bucketIsReplaced := range []bool{false, true} {
		r := newRig(t, fixture.Succeeded, withCache)
		v := r.start(r.live, Request{})
		require.Equal(t, backlog, r.step(v))
		r.Clock.Step(time.Minute)
		require.Equal(t, storing, r.step(v))
		require.Equal(t, backlog, r.step(v))
		assert.Equal(t, []string{lines(0, 9)}, r.Texts(r.live))
		assert.Empty(t, r.outcomes, "the record is provisional")

		if bucketIsReplaced {
			require.NoError(t, os.RemoveAll(filepath.Join(r.Dir, archive.Root)))
		}
		r.mu.Lock()
		r.logs["cache"] = lines(0, 2)
		r.mu.Unlock()
		for range 4 {
			r.step(v)
		}
		assert.Equal(t, Whole, r.outcome())
		assert.Equal(t, []string{lines(0, 9), lines(0, 2)}, r.Texts(r.live))
	}
}

func TestWhatWasReadOfAPodThatHasGoneOutlastsAnyFaultOfTheBucket(t *testing.T) {
	r := newRig(t, fixture.Succeeded, fixture.DeletedAt(5, 30))
	pod := r.live
	v := r.start(pod, Request{})
	require.Equal(t, storing, r.step(v))
	r.live = nil
	v.pod.Leave(r.Clock.Now())
	r.Clock.Step(1000 * time.Hour)
	for _, fault := range []func(bool){r.SetFull, r.Bucket.RefusesCopies.Store, r.Bucket.RefusesRows.Store} {
		fault(true)
		require.Equal(t, storing, r.step(v))
		require.Empty(t, r.outcomes)
		fault(false)
	}
	r.step(v)
	assert.Equal(t, Whole, r.outcome())
	assert.Equal(t, []string{lines(0, 9)}, r.Texts(pod))
}

func TestAPodThatWentWhileTheWatchWasDownGetsARecordOnlyIfSomethingWasRead(t *testing.T) {
	for text, want := range map[bool]Outcome{true: Whole, false: Lost} {
		r := newRig(t, fixture.Exits(1))
		pod := r.live
		r.live = nil
		if !text {
			r.logs = nil
		}
		v := r.start(pod, Request{})
		v.pod.Presence = podstate.Unlisted
		require.Equal(t, storing, r.step(v))
		r.step(v)
		assert.Equal(t, want, r.outcome())
		if text {
			assert.Equal(t, archive.Failed, r.Record(pod).Outcome)
		}
	}
}

func TestAnArchiverThatLacksALogLetsAnotherWriteFirst(t *testing.T) {
	for end, yields := range map[endCheck]bool{endShort: true, endConfirmed: false} {
		r := newRig(t, fixture.DeletedAt(5, 30))
		v := r.start(r.live, Request{})
		v.work = &work{captures: captures{all: []*capture{{source: endedAt(10), best: spaceRig{r.Scratch}.read(lines(0, 3), end)}}}}
		r.saver.move(v, storing)
		assert.Equal(t, yields, v.work.storeAt.After(r.Clock.Now()))
		r.saver.Cancel(r.live.UID)
	}
}

func TestARivalTakesAPodOnlyWhereNoTextWouldBeLost(t *testing.T) {
	for _, rival := range []Rival{RivalExpected, RivalDone} {
		r := newRig(t, fixture.Succeeded, withCache)
		r.rival = rival
		r.step(r.start(r.live, Request{}))
		assert.Equal(t, LeftToRival, r.outcome())

		r.rival = NoRival
		v := r.start(r.live, Request{})
		r.step(v)
		r.rival = rival
		r.step(v)
		assert.Empty(t, r.outcomes)
		r.saver.Cancel(r.live.UID)
	}
}

func TestACancelFreesTheScratchSpace(t *testing.T) {
	r := newRig(t, fixture.Succeeded)
	r.step(r.start(r.live, Request{}))
	require.Positive(t, r.Scratch.Used())
	r.saver.Cancel(r.live.UID)
	assert.Zero(t, r.saver.readAhead.held.Taken()+int64(r.saver.readAhead.untried))
	assert.Zero(t, r.Scratch.Used())
}

func TestANamespaceThatCannotBeStoredWaitsOnItsNodesAndOthersGoOn(t *testing.T) {
	r := newRig(t, fixture.Succeeded)
	for n := range maxHeld / 2 {
		v := r.start(fixture.Pod(fixture.Succeeded, func(pod *corev1.Pod) { pod.UID = types.UID(fmt.Sprint(n)) }), Request{})
		v.work = &work{}
		r.saver.move(v, storing)
	}
	next := r.start(r.live, Request{})
	assert.Equal(t, backlog, r.step(next))
	assert.Empty(t, next.work.all)
	assert.True(t, r.saver.collector.hasRoomFor("other"))
}

func TestAShutdownStoresWhatWasFollowedOfAPodThatStillRuns(t *testing.T) {
	r := newRig(t, fixture.DeletedAt(5, 30))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.saver.Run(ctx) })
	r.start(r.live, Request{})
	// The follower rests on the clock after its first read.
	require.Eventually(t, r.Clock.HasWaiters, time.Minute, time.Millisecond)
	stop()
	running.Wait()
	r.saver.Flush(t.Context())
	assert.Equal(t, []string{lines(0, 9)}, r.Texts(r.live))
	assert.Equal(t, archive.Unverified, r.Record(r.live).Logs[0].State)
	assert.Empty(t, r.outcomes, "the pod is not to be marked")
}
