package marks

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var finish = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// world has one pod and one Job, both named "build", and the bucket's answer for either.
type world struct {
	gone, unmarked, replaced bool
	copyID                   string
	bucketFault, refusal     error

	unmarks, misses int
	hint            string
	object          archive.Object
}

func (w *world) meta(mark string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "ci", Name: "build", UID: "uid", Annotations: map[string]string{stamp.CopyAnnotation: "hint"}}
	if !w.unmarked {
		meta.Annotations[stamp.ArchivedAnnotation] = mark
	}
	if w.replaced {
		meta.UID = "later"
		meta.Annotations[stamp.ArchivedAnnotation] = "later"
	}
	return meta
}

func (w *world) Pod(context.Context, string, string) (*corev1.Pod, error) {
	if w.gone {
		return nil, nil
	}
	return &corev1.Pod{ObjectMeta: w.meta("uid")}, nil
}

func (w *world) Run(context.Context, string, stamp.Ref) (kube.Object, error) {
	if w.gone {
		return nil, nil
	}
	failed := batchv1.JobCondition{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(finish)}
	job := &batchv1.Job{ObjectMeta: w.meta(stamp.RunMark("uid", finish))}
	job.Status.Conditions = []batchv1.JobCondition{failed}
	return job, nil
}

func (w *world) Unmark(context.Context, cluster.PodRef) error {
	w.unmarks++
	return w.refusal
}

func (w *world) SetRunMark(ctx context.Context, _ string, _ stamp.Ref, mark, _ string) error {
	if mark != "" {
		return errors.New("a check writes no mark")
	}
	return w.Unmark(ctx, cluster.PodRef{})
}

func (w *world) FindCopy(_ context.Context, object archive.Object, hint string) (string, error) {
	w.object = object
	w.hint = hint
	return w.copyID, w.bucketFault
}

func (w *world) FindRun(ctx context.Context, object archive.Object, finishedAt time.Time, hint string) (string, error) {
	if !finishedAt.Equal(finish) {
		return "", errors.New("that is not the run's finish")
	}
	return w.FindCopy(ctx, object, hint)
}

func (w *world) check(kind stamp.Kind) (bool, error) {
	namespaces := cluster.NewNamespaces(clocktesting.NewFakeClock(finish), func(context.Context, string) (*corev1.Namespace, error) {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "namespace"}}, nil
	})
	checker := &Checker{
		Cluster: w, Namespaces: namespaces, Copies: w, Rules: owners.Builtin(),
		Missed: func() { w.misses++ }, Log: slog.New(slog.DiscardHandler),
	}
	return checker.Check(context.Background(), stamp.Marked{Namespace: "ci", Kind: kind, Name: "build", UID: "uid"})
}

func TestAMarkIsTakenOffOnlyIfItsCopyIsKnownToBeMissing(t *testing.T) {
	fault := errors.New("fault")
	for name, c := range map[string]struct {
		world   world
		hasCopy bool
		unmarks int
		err     error
	}{
		"its copy exists":           {world: world{copyID: "1"}, hasCopy: true},
		"its copy is missing":       {unmarks: 1},
		"the bucket fails":          {world: world{bucketFault: fault}, err: fault},
		"the patch is refused":      {world: world{refusal: fault}, unmarks: 1, err: fault},
		"it has gone":               {world: world{gone: true, copyID: "1"}},
		"it has lost its mark":      {world: world{unmarked: true, copyID: "1"}},
		"a later one has that name": {world: world{replaced: true, copyID: "1"}},
	} {
		for _, kind := range []stamp.Kind{stamp.Pod, owners.Job} {
			w := c.world
			hasCopy, err := w.check(kind)
			assert.Equal(t, c.hasCopy, hasCopy, "%s: %s", kind, name)
			assert.Equal(t, c.err, err, "%s: %s", kind, name)
			assert.Equal(t, c.unmarks, w.unmarks, "%s: %s", kind, name)
			assert.Equal(t, c.unmarks, w.misses, "%s: %s", kind, name)
		}
	}
}

func TestACheckNamesTheObjectItselfAndPassesTheHintOn(t *testing.T) {
	for kind, stored := range map[stamp.Kind]stamp.Kind{stamp.Pod: "", owners.Job: owners.Job} {
		w := world{copyID: "1"}
		_, err := w.check(kind)
		assert.NoError(t, err)
		assert.Equal(t, archive.Object{Namespace: "ci", NamespaceUID: "namespace", Kind: stored, Name: "build", UID: "uid"}, w.object)
		assert.Equal(t, "hint", w.hint)
	}
}

func TestAKindThatIsNoRunIsNotConfirmed(t *testing.T) {
	hasCopy, err := (&world{copyID: "1"}).check("Secret")
	assert.False(t, hasCopy)
	assert.ErrorContains(t, err, "no kind of run")
}
