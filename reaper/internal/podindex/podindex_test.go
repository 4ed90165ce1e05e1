package podindex

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const listTakes = 10 * time.Millisecond

type job struct{ object *verdict.Object }

func (j *job) Object() *verdict.Object { return j.object }
func (j *job) Forgotten() bool         { return false }

// rig is a namespace with the Jobs a and b. Each may have one pod, whose UID is "pod-" and its name.
type rig struct {
	*Index[*job]
	t    *testing.T
	a, b *job

	mu      sync.Mutex
	hasPod  map[types.UID]bool
	failure error
	lists   int
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		newJob := func(uid types.UID) *job {
			return &job{verdict.Observe(owners.Job, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", UID: uid}}, owners.Builtin())}
		}
		r := &rig{t: t, a: newJob("a"), b: newJob("b"), hasPod: map[types.UID]bool{}}
		r.Index = New(Config[*job]{
			Clock:   clock.RealClock{},
			Lock:    &r.mu,
			Go:      func(task func(context.Context)) { go task(t.Context()) },
			List:    r.list,
			DueRun:  func(uid types.UID) (*job, bool) { return r.b, uid == "b" },
			Checked: func(*job) {},
		})
		test(t, r)
		time.Sleep(time.Second / 2) // for a list under way
	})
}

// list shows the moment at which it began.
func (r *rig) list(context.Context, string, bool) (*verdict.Dependents, error) {
	defer time.Sleep(listTakes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lists++
	found := &verdict.Dependents{}
	for uid := range r.hasPod {
		owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: string(uid), UID: uid}
		found.AddPod(&metav1.ObjectMeta{Name: "pod", UID: "pod-" + uid, OwnerReferences: []metav1.OwnerReference{owner}})
	}
	found.ResolveOwners(func(ref stamp.Ref) (types.UID, []metav1.OwnerReference, error) { return ref.UID, nil, nil })
	return found, r.failure
}

func (r *rig) locked(call func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call()
}

func (r *rig) blocked(run *job, dueSince time.Time) bool {
	blocker, err := r.Check(r.t.Context(), run, dueSince)
	require.NoError(r.t, err)
	return blocker.Exists()
}

// after lets time pass, and returns the lists so far and whether a run waits.
func (r *rig) after(d time.Duration, run *job) (lists int, waits bool) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lists, r.Blocker(run).Exists()
}

func TestOneListServesABacklogButOnlyForAMoment(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		longAgo := time.Now().Add(-time.Hour)
		assert.False(t, r.blocked(r.a, longAgo))
		assert.False(t, r.blocked(r.b, longAgo))
		lists, _ := r.after(listLife, r.a)
		assert.Equal(t, 1, lists)
		r.locked(func() { r.hasPod["a"] = true })
		assert.True(t, r.blocked(r.a, longAgo))
	})
}

func TestAListThatBeganBeforeARunWasDueDoesNotServeIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		go r.blocked(r.b, time.Time{})
		time.Sleep(listTakes / 2)
		r.locked(func() { r.hasPod["a"] = true })
		assert.True(t, r.blocked(r.a, time.Now()), "the list is still under way")

		r.locked(func() { r.hasPod["b"] = true })
		assert.True(t, r.blocked(r.b, time.Now()), "the list has just ended")
	})
}

func TestAFailedListClearsNoRun(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.failure = io.EOF
		for range 2 {
			_, err := r.Check(t.Context(), r.a, time.Time{})
			require.ErrorIs(t, err, io.EOF)
		}
	})
}

func TestAWaitingRunIsLookedAtEverLessOftenAndAtOnceWhenItsPodChanges(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.hasPod["a"] = true
		require.True(t, r.blocked(r.a, time.Time{}))
		lists, waits := r.after(10*time.Minute, r.a)
		assert.True(t, waits)
		assert.InDelta(t, 10*time.Minute/maxRelist, lists, 5)

		r.locked(func() {
			delete(r.hasPod, "a")
			r.Changed("ci", "pod-a")
		})
		lists, waits = r.after(time.Second, r.a)
		assert.False(t, waits)
		later, _ := r.after(time.Hour, r.a)
		assert.Equal(t, lists, later, "nothing waits, so nothing is listed")
		assert.Empty(t, r.listers)
	})
}

func TestADueRunLearnsOfItsPodFromAnothersList(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.hasPod["b"] = true
		assert.False(t, r.blocked(r.a, time.Time{}))
		_, waits := r.after(0, r.b)
		assert.True(t, waits)
	})
}
