package faults

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	runOverAPod offence = "a run was deleted over its pod"
	runNotDue   offence = "a run was deleted early, held or unfinished"
	runUnsaved  offence = "a run was deleted before it had a record"
	runDelay            = time.Second
)

// runFacts has times before which a run certainly had a pod, and certainly was not due.
type runFacts struct{ podUntil, notDueUntil time.Time }

// ofRun finishes a Job that has a held pod or is held itself, and lets it go a while later.
func (a *actor) ofRun(name string) {
	jobs, never := a.space.Client.BatchV1().Jobs(a.space.Name), time.Now().Add(time.Hour)
	job, holdsPod := harness.Job(a.space.Name, name, "run-delay="+runDelay.String()), a.random.IntN(2) == 0
	facts := runFacts{notDueUntil: never}
	if a.rig.archive != nil {
		job.Annotations["podlapse.io/archive"] = "finished"
	}
	note := func() { a.ledger.locked(func() { a.ledger.runs[name] = facts }) }
	if !holdsPod {
		job.Annotations["podlapse.io/hold"] = "true"
	}
	note()
	a.persist(func() error {
		_, err := jobs.Create(a.ctx, job, metav1.CreateOptions{})
		if err != nil && strings.Contains(err.Error(), "podlapse") {
			a.ledger.refused(err)
		}
		stored, err := jobs.Get(a.ctx, name, metav1.GetOptions{})
		if err != nil {
			return errors.New(err.Error()) // Not yet there, rather than gone.
		}
		job = stored
		return nil
	})
	pod := harness.OwnedBy(job, harness.Pod(a.space.Name, name, "delay=0s", "hold=true"))
	if holdsPod {
		a.finish(a.create(pod))
		facts.podUntil = never
	}
	finishedAt := time.Now().Truncate(time.Second)
	if holdsPod {
		facts.notDueUntil = finishedAt.Add(runDelay)
	}
	note()
	status, _ := json.Marshal(map[string]batchv1.JobStatus{"status": harness.FinishedJob(job, true, finishedAt).Status})
	a.persist(func() error {
		return errorOf(jobs.Patch(a.ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status"))
	})
	a.pause()
	if holdsPod {
		facts.podUntil = time.Now()
		note()
		a.annotate(pod, "hold=false")
		return
	}
	if facts.notDueUntil = finishedAt.Add(runDelay); time.Now().After(facts.notDueUntil) {
		facts.notDueUntil = time.Now()
	}
	note()
	a.persist(func() error {
		return errorOf(jobs.Patch(a.ctx, name, types.MergePatchType, harness.MetadataPatch("annotations", harness.Settings("hold=false")), metav1.PatchOptions{}))
	})
}

// checkRuns has no garbage collector beside it, so a pod that outlived its run is deleted after it.
func checkRuns(runs, pods []deletion, l *ledger) offences {
	found := offences{}
	for _, d := range runs {
		facts, name := l.runs[d.Object.Name], d.Object.Name
		outlived := slices.ContainsFunc(pods, func(pod deletion) bool { return pod.pod.Name == name && pod.At.After(d.At) })
		if d.At.Before(facts.podUntil) || outlived {
			found[runOverAPod] = append(found[runOverAPod], name)
		}
		if pre := d.Options.Preconditions; facts.notDueUntil.IsZero() || d.At.Before(facts.notDueUntil) || pre == nil || pre.UID == nil || pre.ResourceVersion == nil {
			found[runNotDue] = append(found[runNotDue], name)
		}
	}
	return found
}

func (d *deletion) job() subject { return subject{"job", d.Object.Name, *d.Options.Preconditions.UID} }

func checkRunRecords(bucket string, runs []deletion) offences {
	found := offences{}
	for _, d := range runs {
		// The copies of two archivers may have been joined since, and then the time of the first is not known.
		wasInTime := func(c storedCopy) bool {
			return c.state != damaged && (!c.writtenAt.After(d.At) || len(c.Replaces) > 1)
		}
		if !slices.ContainsFunc(readCopies(bucket, d.job()), wasInTime) {
			found[runUnsaved] = append(found[runUnsaved], d.Object.Name)
		}
	}
	return found
}

func TestTheCheckerCatchesARunThatWentUnsaved(t *testing.T) {
	bucket := t.TempDir()
	runs := make([]deletion, 3)
	for i, name := range []string{"saved", "late", "lost"} {
		runs[i].At = time.Now().Add(time.Hour - time.Duration(i)*2*time.Hour)
		runs[i].Object.Name = name
		runs[i].Options.Preconditions = metav1.NewUIDPreconditions("1")
		if name != "lost" {
			writeCopy(t, bucket, runs[i].job(), storedCopy{id: "a"})
		}
	}
	assert.Equal(t, offences{runUnsaved: {"late", "lost"}}, checkRunRecords(bucket, runs))
}

func TestTheCheckerCatchesARunThatWentTooSoon(t *testing.T) {
	l, at := newLedger(), time.Now()
	l.runs["a"], l.runs["b"] = runFacts{podUntil: at.Add(-time.Second), notDueUntil: at}, runFacts{notDueUntil: at.Add(time.Second)}
	runs := make([]deletion, 2)
	for i, name := range []string{"a", "b"} {
		runs[i].At, runs[i].Object.Name, runs[i].Options.Preconditions = at, name, &metav1.Preconditions{UID: new(types.UID(name)), ResourceVersion: new("1")}
	}
	assert.Equal(t, offences{runOverAPod: {"a"}, runNotDue: {"b"}}, checkRuns(runs, []deletion{{At: at.Add(time.Second), pod: *harness.Pod("ci", "a")}}, l))
}

func (r *rig) withRuns() {
	r.webhook.Kill()
	require.NoError(r.t, r.EnableRuns(r.t.Context()))
	r.startWebhook()
	r.runs = true
}

// awaitRuns leaves the workload's one Job that never finishes.
func (w *workload) awaitRuns() {
	w.space.Await(func() error {
		jobs, err := w.space.Client.BatchV1().Jobs(w.space.Name).List(w.rig.t.Context(), metav1.ListOptions{})
		if err == nil && len(jobs.Items) > 1 {
			return errors.New("due runs are left:\n" + w.rig.Podlapse("plan", "--runs", "-A").Stdout)
		}
		return err
	})
}
