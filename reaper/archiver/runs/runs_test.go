package runs

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const jobUID types.UID = "00000000-0000-4000-8000-000000000003"

// rig plays the watch on Jobs and the cluster, and runs the tasks itself.
type rig struct {
	*fixture.Archive
	t     *testing.T
	saver *Saver
	jobs  kube.Sink
	live  kube.Object
	// marks has each that was written.
	marks      []string
	isAnothers bool
	// podless is what a run's pods would have asked, unless there is podlessErr.
	podless    *stamp.Stamp
	podlessErr error
}

func newRig(t *testing.T) *rig {
	r := &rig{Archive: fixture.NewArchive(t), t: t}
	r.saver = New(Config{
		Seen:  func(stamp.Kind, kube.Object, bool) {},
		Rules: owners.Builtin(), Cluster: r, Namespaces: r.Namespaces, Committer: r.Committer, Mark: true,
		PodlessStamp: func(context.Context, stamp.Kind, *unstructured.Unstructured) (*stamp.Stamp, error) {
			return r.podless, r.podlessErr
		},
		IsAnothers: func(types.UID) bool { return r.isAnothers }, ReplicaWait: time.Minute, Clock: r.Clock, Log: r.Log, Metrics: r.Metrics,
	})
	i := slices.IndexFunc(r.saver.watches, func(w *watch) bool { return w.kind == owners.Job })
	r.jobs = r.saver.watches[i].mirror
	r.jobs.Begin()
	r.jobs.Synced()
	return r
}

func (r *rig) Run(context.Context, string, stamp.Ref) (kube.Object, error) { return r.live, nil }

func (r *rig) SetRunMark(_ context.Context, _ string, _ stamp.Ref, mark, copyID string) error {
	assert.Equal(r.t, mark == "", copyID == "", "a mark names its copy")
	r.marks = append(r.marks, mark)
	return nil
}

// work reports whether the run had a task.
func (r *rig) work() bool {
	run := r.saver.queue.runs[jobUID]
	if run == nil {
		return false
	}
	task := r.saver.queue.startTask(run, r.Clock.Now())
	if task != nil {
		task(r.t.Context())
	}
	return task != nil
}

func (r *rig) record() *archive.Record {
	object := archive.Object{Namespace: fixture.Namespace, NamespaceUID: fixture.NamespaceUID, Kind: owners.Job, Name: "nightly", UID: jobUID}
	saved, err := r.Store.Find(r.t.Context(), object)
	require.NoError(r.t, err)
	return cmp.Or(saved, &store.Saved{}).Record
}

func job(changes ...func(*batchv1.Job)) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
		Namespace: fixture.Namespace, Name: "nightly", UID: jobUID, CreationTimestamp: metav1.NewTime(fixture.After(0)),
		Annotations: map[string]string{},
	}}
	for _, apply := range changes {
		apply(j)
	}
	return j
}

func stamped(j *batchv1.Job) {
	s, _ := stamp.Read(stamp.Pod, fixture.Pod())
	s.Subject = stamp.Subject{Ref: stamp.Ref{Kind: owners.Job, Name: j.Name, UID: j.UID}}
	j.Annotations[stamp.RunPolicyAnnotation], _ = s.Encode()
}

func failedAt(seconds int) func(*batchv1.Job) {
	return func(j *batchv1.Job) {
		j.Status.Conditions = []batchv1.JobCondition{{
			Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded",
			LastTransitionTime: metav1.NewTime(fixture.After(seconds)),
		}}
	}
}

func markAt(seconds int) string { return stamp.RunMark(jobUID, fixture.After(seconds)) }

func marked(j *batchv1.Job) { j.Annotations[stamp.ArchivedAnnotation] = markAt(10) }

func TestARunIsSavedAndMarkedOnceForEachFinish(t *testing.T) {
	r := newRig(t)
	r.jobs.Put(job(stamped))
	assert.True(t, r.saver.IsRunning(jobUID))
	assert.False(t, r.work())

	r.jobs.Put(job(stamped, failedAt(10)))
	assert.False(t, r.saver.IsRunning(jobUID))
	require.True(t, r.work())
	assert.Equal(t, "BackoffLimitExceeded", r.record().Cause)
	r.jobs.Put(job(stamped, failedAt(10), marked))
	assert.False(t, r.work())

	r.jobs.Put(job(stamped, failedAt(20), marked))
	require.True(t, r.work())
	assert.Equal(t, fixture.After(20), r.record().FinishedAt)
	assert.Equal(t, []string{markAt(10), markAt(20)}, r.marks)
	assert.Zero(t, r.saver.queue.copies)
}

func TestAMarkWithNoCopyIsTakenOffUntilTheRunIsSaved(t *testing.T) {
	r := newRig(t)
	r.jobs.Put(job(stamped, failedAt(10), marked))
	r.Bucket.RefusesCopies.Store(true)
	require.True(t, r.work())
	assert.Equal(t, []string{""}, r.marks)
	r.jobs.Put(job(stamped, failedAt(10)))
	r.Bucket.RefusesCopies.Store(false)
	require.True(t, r.work())
	assert.Equal(t, []string{"", markAt(10)}, r.marks)
	assert.NotNil(t, r.record())
}

func TestACopyThatAKilledArchiverLeftOutOfTheIndexIsIndexedBeforeTheMark(t *testing.T) {
	r := newRig(t)
	r.jobs.Put(job(stamped, failedAt(10)))
	r.Bucket.RefusesRows.Store(true)
	require.True(t, r.work())
	r.saver.queue.writer.config.Committer = r.AnotherReplica()
	require.True(t, r.work())
	assert.Empty(t, r.marks)
	r.Bucket.RefusesRows.Store(false)
	require.True(t, r.work())
	assert.Equal(t, []string{markAt(10)}, r.marks)
	assert.Equal(t, []*archive.Record{r.record()}, r.Indexed(true))
}

func TestARunWithNoStampIsSavedOnceAPodOfItAsks(t *testing.T) {
	r := newRig(t)
	r.live = job(failedAt(10))
	r.jobs.Put(r.live)
	require.True(t, r.work(), "it may have had no pod")
	assert.False(t, r.work())
	r.saver.NotePod(fixture.Pod(fixture.OwnedBy("batch/v1", "Job", "nightly", jobUID), fixture.Asks(stamp.ArchiveFailed)))
	require.True(t, r.work())
	assert.NotNil(t, r.record())
	assert.Empty(t, r.marks, "the reaper does not wait for it")
}

func TestARunThatIsDeletedAsItRunsIsSavedFromItsLastState(t *testing.T) {
	r := newRig(t)
	r.jobs.Put(job(stamped))
	r.jobs.Drop(job(stamped))
	assert.False(t, r.saver.IsRunning(jobUID))
	require.True(t, r.work())
	assert.Equal(t, archive.Disrupted, r.record().Outcome)
	assert.Empty(t, r.marks)
	assert.Empty(t, r.saver.queue.runs)
}

func TestARunThatAListLacksIsForgotten(t *testing.T) {
	for _, last := range []*batchv1.Job{job(), job(failedAt(10))} {
		r := newRig(t)
		r.jobs.Put(last)
		r.jobs.Begin()
		r.jobs.Synced()
		r.work()
		assert.False(t, r.saver.IsRunning(jobUID))
		assert.Empty(t, r.saver.queue.runs)
		assert.Empty(t, r.saver.queue.unwanted)
	}
}

func TestAnotherReplicasRunIsLeftToItOnlyForAWhile(t *testing.T) {
	r := newRig(t)
	r.isAnothers = true
	r.jobs.Put(job(stamped, failedAt(10)))
	require.True(t, r.work())
	assert.Nil(t, r.record())
	waiting, _ := r.saver.Waiting()
	assert.Equal(t, 1, waiting)
	r.Clock.Step(time.Minute)
	require.True(t, r.work())
	assert.NotNil(t, r.record())
}
