package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	keptByEdit    offence = "the settings of that moment would have kept it"
	lostWithJob   offence = "a held pod went with its Job"
	editOfJobLost offence = "an edit of its Job would have kept it"
	notAnchored   offence = "a standby did not give a held pod its second owner"
	longDelay             = 6 * time.Second
	// editNotice is how long before a pod's deadline an edit of its Job is sure to count.
	editNotice = 5 * time.Second
)

// edits is the record of a workload whose namespace changes between namespaceDelay and longDelay.
type edits struct {
	// long holds the times between which longDelay was certainly in force.
	long [][2]time.Time
	// lost names the held pods that went with their Jobs, and outlived counts those that did not.
	lost     []string
	outlived int
	// keptByJob names the pods whose Jobs were edited in time, with when.
	keptByJob map[string]time.Time
	// counted has each held pod as its Job counted it, and leaderless the times between which only a standby ran.
	counted    []countedPod
	leaderless [2]time.Time
}

type countedPod struct {
	name     string
	from, to time.Time
	owners   int
}

func (e *edits) whileLeaderless(from, to time.Time) bool {
	return from.After(e.leaderless[0]) && to.Before(e.leaderless[1])
}

// checkJobs also counts the edits and the holds that met no leader.
func (e *edits) checkJobs(deletions []deletion) (found offences, edited, held int) {
	found = offences{}
	for _, d := range deletions {
		if _, kept := e.keptByJob[d.pod.Name]; kept {
			found[editOfJobLost] = append(found[editOfJobLost], d.pod.Name+" at "+d.At.Format(time.StampMilli))
		}
	}
	for _, at := range e.keptByJob {
		if e.whileLeaderless(at, at.Add(jobDelay)) {
			edited++
		}
	}
	for _, pod := range e.counted {
		if !e.whileLeaderless(pod.from, pod.to) {
			continue
		}
		held++
		if pod.owners < 2 {
			found[notAnchored] = append(found[notAnchored], pod.name)
		}
	}
	return found, edited, held
}

const jobDelay = editNotice + 2*time.Second

// editedJob leaves its pod for the end of the test.
func (a *actor) editedJob(name string, record *edits) {
	jobs := a.space.Client.BatchV1().Jobs(a.space.Name)
	job := harness.UnmanagedJob(a.space.Name, name, "delay="+jobDelay.String())
	a.persist(func() error { return a.rig.Apply(a.ctx, job) })
	pod := a.create(harness.OwnedBy(job, harness.Pod(a.space.Name, name)))
	earliestDeadline := time.Now().Truncate(time.Second).Add(jobDelay)
	a.finish(pod)
	longer := harness.MetadataPatch("annotations", harness.Settings("delay=1d"))
	a.persist(func() error {
		return errorOf(jobs.Patch(a.ctx, name, types.MergePatchType, longer, metav1.PatchOptions{}))
	})
	if time.Until(earliestDeadline) > editNotice {
		a.ledger.locked(func() { record.keptByJob[name] = time.Now() })
	}
	a.pause()
}

// check counts an edit only if it was accepted before the pod's deadline under the short delay.
func (e *edits) check(deletions []deletion) (found offences, saved int) {
	found = offences{}
	short, _ := time.ParseDuration(namespaceDelay)
	for _, d := range deletions {
		if _, hasOwn := d.pod.Annotations["podlapse.io/delay"]; hasOwn {
			continue
		}
		finishedAt := d.pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time
		for _, span := range e.long {
			if span[0].After(finishedAt.Add(short)) || span[1].Before(finishedAt.Add(short)) {
				continue
			}
			saved++
			if d.At.Before(span[1]) && d.At.Before(finishedAt.Add(longDelay)) {
				found[keptByEdit] = append(found[keptByEdit], d.pod.Name+" at "+d.At.Format(time.StampMilli))
			}
		}
	}
	if len(e.lost) > 0 {
		found[lostWithJob] = e.lost
	}
	return found, saved
}

func (a *actor) edit(record *edits) {
	a.persist(func() error { return a.space.Configure("delay=" + longDelay.String()) })
	from := time.Now()
	time.Sleep(3 * time.Second)
	a.ledger.locked(func() { record.long = append(record.long, [2]time.Time{from, time.Now()}) })
	a.persist(func() error { return a.space.Configure("delay=" + namespaceDelay) })
	a.pause()
}

// heldUnderTTL ends the Job once the pod has its second owner. While a replica answers, that is as soon as the Job has counted it.
func (a *actor) heldUnderTTL(name string, record *edits) {
	jobs := a.space.Client.BatchV1().Jobs(a.space.Name)
	job := harness.UnmanagedJob(a.space.Name, name)
	job.Spec.TTLSecondsAfterFinished = new(int32(0))
	a.persist(func() error { return a.rig.Apply(a.ctx, job) })
	pod := harness.OwnedBy(job, harness.Pod(a.space.Name, name, "hold=true"))
	pod.Finalizers = []string{batchv1.JobTrackingFinalizer}
	pod = a.create(pod)
	a.finish(pod)
	from := time.Now()
	a.persist(func() error {
		after, err := a.space.Pods.Patch(a.ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err == nil {
			a.ledger.locked(func() {
				record.counted = append(record.counted, countedPod{name, from, time.Now(), len(after.OwnerReferences)})
			})
		}
		return err
	})
	awaitOwners := func(n int) (there bool) {
		a.persist(func() error {
			found, err := a.space.Pods.Get(a.ctx, name, metav1.GetOptions{})
			there = !apierrors.IsNotFound(err)
			if err == nil && len(found.OwnerReferences) != n {
				return fmt.Errorf("%s has the owners %v", name, found.OwnerReferences)
			}
			return err
		})
		return there
	}
	awaitOwners(2)
	status, _ := json.Marshal(map[string]batchv1.JobStatus{"status": harness.FinishedJob(job, true, time.Now()).Status})
	a.persist(func() error {
		return errorOf(jobs.Patch(a.ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status"))
	})
	awaitOwners(1)
	a.pause()
	outlived := awaitOwners(1)
	a.ledger.locked(func() {
		if outlived {
			record.outlived++
		} else {
			record.lost = append(record.lost, name)
		}
	})
	a.annotate(pod, "hold=false")
}

// TestEditsAndHoldsUnderFaults has Kubernetes' garbage collector and TTL controller beside it, which TestFaults does without.
func TestEditsAndHoldsUnderFaults(t *testing.T) {
	t.Parallel()
	r := newBareRig(t)
	r.withReplicas()
	r.startGarbageCollector()
	r.startReaper()
	w := &workload{rig: r, space: r.Space(t, "true", "delay="+namespaceDelay), ledger: newLedger(), stopping: make(chan struct{})}
	t.Cleanup(w.stop)
	record := &edits{keptByJob: map[string]time.Time{}}
	for id := range uint64(7) {
		a := &actor{workload: w, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, id))}
		w.running.Go(func() {
			for n := 0; !w.stopped(); n++ {
				switch name := fmt.Sprintf("pod-%d-%05d", id, n); id {
				case 0:
					a.edit(record)
				case 1, 2:
					a.heldUnderTTL(name, record)
				case 3:
					a.editedJob(name, record)
				case 4:
					a.comesBack(name)
				default:
					a.plain(name)
					time.Sleep(time.Second / 3)
				}
			}
		})
	}
	applied := 0
	for _, f := range faults {
		if slices.Contains(faultsOnEdits, f.name) {
			w.space.Await(func() error { return errorOf(r.reaper().Get("/readyz")) })
			require.NoError(t, r.AwaitProgress(t.Context()))
			f.apply(r, w)
			applied++
		}
	}
	require.Len(t, faultsOnEdits, applied)
	// These stories are sure to meet no leader, whatever the other actors are still waiting for.
	record.leaderless = r.killLeader(func() {
		a := &actor{workload: w, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, actors))}
		a.editedJob("pod-3-leaderless", record)
		a.heldUnderTTL("held-leaderless", record)
	})
	w.stop()
	w.awaitDuePods("pod-3-")

	deletions, err := readDeletions(r.auditLog, "pods")
	require.NoError(t, err)
	assert.Empty(t, check(deletions, w.ledger, r.reaperTraffic(), r.webhookTraffic()))
	found, saved := record.check(deletions)
	assert.Empty(t, found)
	assert.Greater(t, saved, 20, "too few pods met an edit to show anything")
	assert.Greater(t, record.outlived, 3, "too few holds to show anything")
	found, edited, held := record.checkJobs(deletions)
	assert.Empty(t, found)
	assert.Positive(t, edited, "no edit of a Job met the leader's death")
	assert.Positive(t, held, "no hold met the leader's death")
}

var faultsOnEdits = []string{
	"the reaper is killed", "the API server restarts", "watches expire", "watches fall behind",
	"the watch on namespaces falls behind", "the reaper is frozen", "requests get 429", "requests time out", "watches too get 500",
}

func TestTheCheckerCatchesAPodThatAnEditShouldHaveSaved(t *testing.T) {
	finishedAt := time.Now()
	deletedAfter := func(wait time.Duration) []deletion {
		d := deletion{At: finishedAt.Add(wait)}
		ended := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(finishedAt)}
		d.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: ended}}}
		return []deletion{d}
	}
	record := &edits{long: [][2]time.Time{{finishedAt.Add(time.Second), finishedAt.Add(time.Minute)}}}
	found, _ := record.check(deletedAfter(3 * time.Second))
	assert.Len(t, found[keptByEdit], 1)
	found, _ = record.check(deletedAfter(longDelay))
	assert.Empty(t, found)
}
