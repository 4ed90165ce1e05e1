package runs

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
	"podlapse.io/podlapse/reaper/stamp"
)

// newPodlessRig has settings that would save a failure. Its archiver has started before the Job is made.
func newPodlessRig(t *testing.T) *rig {
	r := newRig(t)
	r.podless = &stamp.Stamp{Policy: stamp.Policy{Archive: stamp.ArchiveFailed}}
	for _, w := range r.saver.watches {
		w.startedAt = fixture.After(-10)
	}
	return r
}

func (r *rig) workOff() {
	for tasks := 0; r.work(); tasks++ {
		require.Less(r.t, tasks, 5, "the work has no end")
	}
}

func olderThanTheArchiver(j *batchv1.Job) { j.CreationTimestamp = metav1.NewTime(fixture.After(-60)) }

func hadAPod(j *batchv1.Job) { j.Status.Failed = 1 }

func complete(j *batchv1.Job) {
	failedAt(10)(j)
	j.Status.Conditions[0].Type = batchv1.JobComplete
}

func silentPod() *corev1.Pod {
	return fixture.Pod(fixture.OwnedBy("batch/v1", "Job", "nightly", jobUID), fixture.Asks(""))
}

func silentPodOfAChild() *corev1.Pod {
	pod := fixture.Pod(fixture.OwnedBy("batch/v1", "Job", "child", "child"), fixture.Asks(""))
	s, _ := stamp.Read(stamp.Pod, pod)
	s.Group = jobUID
	pod.Annotations[stamp.PolicyAnnotation], _ = s.Encode()
	return pod
}

func TestWhichRunsGoByTheStampThatTheirPodsWouldHaveHad(t *testing.T) {
	for name, c := range map[string]struct {
		happen  func(r *rig)
		isSaved bool
	}{
		"one that fails": {isSaved: true, happen: func(r *rig) { r.jobs.Put(job(failedAt(10))) }},
		"one that is deleted": {isSaved: true, happen: func(r *rig) {
			r.jobs.Put(job())
			r.jobs.Drop(job())
		}},
		"one that fails and goes at once": {isSaved: true, happen: func(r *rig) {
			r.jobs.Put(job(failedAt(10)))
			r.jobs.Drop(job(failedAt(10)))
		}},
		"one that failed while no archiver ran": {isSaved: true, happen: func(r *rig) { r.jobs.Put(job(olderThanTheArchiver, failedAt(-30))) }},
		"not one whose pods went unseen": {happen: func(r *rig) {
			r.jobs.Put(job(olderThanTheArchiver, hadAPod))
			r.jobs.Put(job(olderThanTheArchiver, hadAPod, failedAt(10)))
		}},
		"not one whose child's pod asks for nothing": {happen: func(r *rig) {
			r.saver.NotePod(silentPodOfAChild())
			r.jobs.Put(job(failedAt(10)))
		}},
		"not one for which only its successor's pod asks": {happen: func(r *rig) {
			r.podless = nil
			r.jobs.Drop(job())
			r.saver.NotePod(fixture.Pod(fixture.OwnedBy("batch/v1", "Job", "nightly", "later"), fixture.Asks(stamp.ArchiveFailed)))
		}},
		"not one that succeeds": {happen: func(r *rig) { r.jobs.Put(job(complete)) }},
		"not one whose pod asks for nothing": {happen: func(r *rig) {
			r.saver.NotePod(silentPod())
			r.jobs.Put(job(failedAt(10)))
		}},
		"not one whose pod the watch brings late": {happen: func(r *rig) {
			r.jobs.Put(job(failedAt(10)))
			r.saver.NotePod(silentPod())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPodlessRig(t)
			c.happen(r)
			r.workOff()
			require.Equal(t, c.isSaved, r.record() != nil)
			if c.isSaved {
				assert.True(t, r.record().OnlyFailures)
			}
			assert.Empty(t, r.marks)
			assert.Zero(t, r.saver.queue.copies)
		})
	}
}

func TestSettingsThatCannotBeReadAreReadAgainAndThenNoMore(t *testing.T) {
	r := newPodlessRig(t)
	r.podless = nil
	r.podlessErr = errors.New("the API server is away")
	r.jobs.Put(job(failedAt(10)))
	require.True(t, r.work())
	r.podlessErr = nil
	require.True(t, r.work())
	r.jobs.Put(job(failedAt(10)))
	assert.False(t, r.work())
	assert.Nil(t, r.record())
}
