package reaper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// archiverRig plays the archiver and its Lease.
type archiverRig struct {
	*rig
	lease sync.Mutex
	// request is the latest, and asked has every name that any had.
	request    stamp.CopyRequest
	answeredID string
	asked      []string
	refusal    error
}

func withArchiver(t *testing.T, perSecond float64, test func(*testing.T, *archiverRig)) {
	a := &archiverRig{}
	withRig(t, Config{ArchiverLeases: a, ArchiverNamespace: "ops", MaxDeletesPerSecond: perSecond}, func(t *testing.T, r *rig) {
		a.rig = r
		a.answer()
		a.step(time.Second)
		test(t, a)
	})
}

func (a *archiverRig) AnnotateLease(_ context.Context, _, _, _ string, value any) error {
	a.lease.Lock()
	defer a.lease.Unlock()
	if a.refusal != nil {
		return a.refusal
	}
	a.request = value.(stamp.CopyRequest)
	for _, object := range a.request.Objects {
		a.asked = append(a.asked, object.Name)
	}
	return nil
}

func (*archiverRig) CreateLease(context.Context, string, string) error { return nil }

func (a *archiverRig) write(answer stamp.CopyAnswer) {
	encoded, err := json.Marshal(answer)
	require.NoError(a.t, err)
	meta := metav1.ObjectMeta{Name: stamp.ArchiverLease, Annotations: map[string]string{stamp.CopyAnswerAnnotation: string(encoded)}}
	a.do(func() { a.sinks[kube.Lease].Put(&metav1.PartialObjectMetadata{ObjectMeta: meta}) })
}

// answer finds every copy of the open request, but those named.
func (a *archiverRig) answer(except ...string) {
	if a.answeredID == a.request.ID {
		return
	}
	a.answeredID = a.request.ID
	answer := stamp.CopyAnswer{To: a.request.ID}
	for _, object := range a.request.Objects {
		if !slices.Contains(except, object.Name) {
			answer.Found = append(answer.Found, object.UID)
		}
	}
	a.write(answer)
}

// serve lets time pass with an archiver that answers, and idle with none.
func (a *archiverRig) serve(length time.Duration, except ...string) {
	const tick = 100 * time.Millisecond
	for range length / tick {
		a.answer(except...)
		a.step(tick)
	}
}

func (a *archiverRig) idle(length time.Duration) {
	for range length / time.Second {
		a.step(time.Second)
	}
}

func (a *archiverRig) covers(name string) bool {
	progress := a.CopyProgress()
	return progress.Covers(name[:1], stamp.Ref{Kind: stamp.Pod, UID: types.UID(name)}, a.clock.Now())
}

func saved(pod *corev1.Pod, s *stamp.Stamp) {
	s.Archive = stamp.ArchiveFinished
	s.ArchiveTimeout = stamp.Never()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, stamp.ArchivedAnnotation, string(pod.UID))
}

func TestACopyIsAskedForOnceAndDelaysNoDelete(t *testing.T) {
	withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
		held := func(pod *corev1.Pod, _ *stamp.Stamp) { pod.Annotations[stamp.HoldAnnotation] = "true" }
		a.put(a.pod("a", 5*time.Minute, saved), a.pod("a-held", 0, saved, held))
		a.serve(4 * time.Minute)
		assert.Empty(t, a.asked)
		a.serve(time.Minute - time.Second)
		assert.Empty(t, a.deletes())
		a.step(time.Second)
		assert.Equal(t, "a", a.deletes())
		assert.Equal(t, []string{"a"}, a.asked)
	})
}

func TestOnlyArchivedPodsWaitWhileNoArchiverCanTell(t *testing.T) {
	for name, fault := range map[string]func(*archiverRig){
		"none answers": func(*archiverRig) {},
		"the answer is to another request": func(a *archiverRig) {
			a.write(stamp.CopyAnswer{To: "earlier", Found: []types.UID{"a"}})
		},
		"the bucket fails":            func(a *archiverRig) { a.write(stamp.CopyAnswer{To: a.request.ID, BucketFails: true}) },
		"the lease cannot be written": func(a *archiverRig) { a.refusal = errors.New("forbidden") },
	} {
		t.Run(name, func(t *testing.T) {
			withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
				assert.True(t, a.covers("a"))
				a.put(a.pod("a", 0, saved), a.pod("a-plain", 0))
				fault(a)
				a.idle(10 * time.Minute)
				assert.Equal(t, "a-plain", a.deletes())
				assert.False(t, a.covers("a"))
				assert.InDelta(t, 600, a.longestUnconfirmed().Seconds(), 2)

				a.refusal = nil
				a.serve(3 * time.Second)
				assert.Equal(t, "a", a.deletes())
				assert.True(t, a.covers("a"))
				assert.Zero(t, a.longestUnconfirmed())
			})
		})
	}
}

func TestACopyThatIsNotFoundKeepsOnlyItsOwnPod(t *testing.T) {
	withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
		a.put(a.pod("a-lost", 0, saved), a.pod("a", time.Minute, saved))
		a.serve(5*time.Minute, "a-lost")
		assert.Equal(t, "a", a.deletes())
		assert.False(t, a.covers("a-lost"))
		assert.True(t, a.covers("a-other"))
		assert.Less(t, len(a.asked), 20, "it backs off")
	})
}

func TestAnAnswerCountsForLessThanAMinute(t *testing.T) {
	withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
		a.reply = func() error { return errors.New("refused") }
		a.put(a.pod("a", 0, saved))
		a.answer()
		a.idle(44 * time.Second)
		assert.NotEmpty(t, a.deletes())
		a.idle(5 * time.Minute)
		assert.Empty(t, a.deletes())
	})
}

func TestAnAnswerDoesNotCountForALaterMark(t *testing.T) {
	withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
		pod := a.pod("a", 0, saved)
		a.put(pod)
		delete(pod.Annotations, stamp.ArchivedAnnotation)
		a.put(pod)
		pod.Annotations[stamp.ArchivedAnnotation] = string(pod.UID)
		a.put(pod)
		a.answer()
		assert.Empty(t, a.deletes())
		a.serve(2 * time.Second)
		assert.Equal(t, "a", a.deletes())
	})
}

func TestArchiveTimeoutCountsFromTheFirstRequest(t *testing.T) {
	withArchiver(t, 0, func(t *testing.T, a *archiverRig) {
		pod := a.pod("a", 0, saved, func(_ *corev1.Pod, s *stamp.Stamp) { s.ArchiveTimeout = stamp.After(time.Minute) })
		a.idle(5 * time.Minute)
		a.put(pod)
		a.idle(time.Minute - time.Second)
		assert.Empty(t, a.deletes())
		a.step(time.Second)
		assert.Equal(t, "a", a.deletes())
	})
}

func TestABacklogCostsOneCheckForEachPod(t *testing.T) {
	const pods = 900
	withArchiver(t, 10, func(t *testing.T, a *archiverRig) {
		for i := range pods {
			a.put(a.pod(fmt.Sprint("a", i), 0, saved))
		}
		a.serve(2 * time.Minute)
		assert.Len(t, strings.Fields(a.deletes()), pods)
		assert.Len(t, a.asked, pods)
	})
}
