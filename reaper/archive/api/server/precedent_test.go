package server

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
)

func (r *rig) precedentOf(ctx context.Context, user string, job *archive.Record) (*api.Precedent, error) {
	return r.as(user).Precedent(ctx, api.Query{
		Namespace: "ci", Workload: report.WorkloadOf(job, owners.Builtin()), Traits: api.Traits{Signature: alike},
		UID: job.UID, Until: job.FinishedAt,
	})
}

// crowd is more than a trace holds back, so that what lies on its two sides takes a second pass.
func crowd(minute int) []story {
	return []story{{cronJob: "other", minute: minute, pods: make([]try, 600)}}
}

func TestAPrecedentAgreesWithAReportOfEveryRun(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newEmptyRig(t)
		stories := rapid.SliceOfN(someStory, 1, 30).Draw(rt, "stories")
		subject := stories[0]
		for minute := range rapid.SampledFrom([]int{0, 2 * usualDepth}).Draw(rt, "successes") {
			stories = append(stories, passing(minute))
		}
		if rapid.IntRange(0, 3).Draw(rt, "is crowded") == 0 {
			stories = append(stories, crowd(subject.minute-1)...)
		}
		jobs := r.tell(stories...)
		job := jobs[0]
		if rapid.Bool().Draw(rt, "is folded") {
			r.fold()
		}
		user := rapid.SampledFrom([]string{"admin", "no-logs"}).Draw(rt, "user")
		q := api.Query{Namespace: "ci", Workload: report.WorkloadOf(job, owners.Builtin()), Latest: report.MaxLatest}
		sums, err := r.as(user).Report(t.Context(), q)
		require.NoError(rt, err)
		var runs []report.Run
		for _, row := range sums.Items {
			runs = row.Latest
		}

		got, err := r.precedentOf(t.Context(), user, job)
		require.NoError(rt, err)
		want := &api.Precedent{}
		for _, run := range runs {
			if run.Failed && run.Signature == alike {
				want.Seen.Add(run.FinishedAt)
				want.HasSubject = want.HasSubject || run.UID == job.UID
			}
			i := slices.IndexFunc(jobs, func(told *archive.Record) bool { return told.UID == run.UID })
			isUnknown := run.Outcome == archive.Ended && len(stories[i].pods) == 0
			if want.LastSuccess == nil && !run.Failed && !isUnknown && run.UID != job.UID && !run.FinishedAt.After(job.FinishedAt) {
				want.LastSuccess = &run
			}
		}
		assert.Equal(rt, want, got)
	})
}

func TestAPrecedentLooksPastRunsThatOnlySeemToHavePassed(t *testing.T) {
	r := newEmptyRig(t)
	stories := []story{failingAlike(900), passing(0)}
	for n := range 2 * usualDepth {
		// Its pod has succeeded, and comes in the index before the Job that has not.
		stories = append(stories, story{cronJob: "nightly", outcome: archive.Failed, minute: 500 + n, pods: []try{{earlier: -100}}})
	}
	jobs := r.tell(stories...)
	got, err := r.precedentOf(t.Context(), "admin", jobs[0])
	require.NoError(t, err)
	assert.Equal(t, jobs[1].Ref(), got.LastSuccess.Ref)
}

func TestAPrecedentKeepsNothingOfAWorkloadWithALikeName(t *testing.T) {
	r := newEmptyRig(t)
	r.limits.maxSummed = store.TraceBytes + reportStep
	ownerless := failingAlike(10)
	ownerless.cronJob = ""
	job := r.tell(ownerless, story{cronJob: "nightly-big", minute: 5, pods: make([]try, 3000)})[0]
	got, err := r.precedentOf(t.Context(), "admin", job)
	require.NoError(t, err)
	assert.Equal(t, 1, got.Seen.Count)
	assert.Empty(t, got.StoppedShort)
}

func TestAPrecedentStaysInTheNamespaceOfItsSubject(t *testing.T) {
	r := newEmptyRig(t)
	var lives [][]*archive.Record
	for life := range 3 {
		r.fresh()
		stories := []story{passing(10 * life)}
		for n := range life + 1 {
			stories = append(stories, failingAlike(10*life+n+1))
		}
		lives = append(lives, r.tell(stories...))
	}
	// With no copies, only its listings give a namespace a folder.
	r.fold()
	check := func() {
		for life, jobs := range lives {
			got, err := r.precedentOf(t.Context(), "admin", jobs[1])
			require.NoError(t, err)
			require.Equal(t, life+1, got.Seen.Count)
			assert.Equal(t, jobs[0].Ref(), got.LastSuccess.Ref)
		}
	}
	check()
	got, err := r.precedentOf(t.Context(), "viewer", lives[0][1])
	require.NoError(t, err)
	assert.False(t, got.HasSubject, "a right in the new namespace is none in the old")

	r.fresh()
	unsaved := &archive.Record{Kind: owners.Job, Name: "nightly-0", UID: uidOf(0), Owners: lives[0][0].Owners, FinishedAt: afterNoon(99)}
	got, err = r.precedentOf(t.Context(), "admin", unsaved)
	require.NoError(t, err)
	assert.Equal(t, &api.Precedent{}, got)

	delete(r.namespaces, "ci")
	check()
}

func TestAPrecedentHoldsTenThousandFailuresAndSaysIfItCannot(t *testing.T) {
	const failures = 10_000
	r := newEmptyRig(t)
	var job *archive.Record
	for range 10 {
		job = r.tell(slices.Repeat([]story{failingAlike(0)}, failures/10)...)[0]
	}
	r.fold()
	got, err := r.precedentOf(t.Context(), "admin", job)
	require.NoError(t, err)
	assert.Equal(t, failures, got.Seen.Count)
	assert.Empty(t, got.StoppedShort)

	r.limits.maxSummed = store.TraceBytes + reportStep
	got, err = r.precedentOf(t.Context(), "admin", job)
	require.NoError(t, err)
	assert.Less(t, got.Seen.Count, failures)
	assert.Contains(t, got.StoppedShort, "may take 1 MiB")
}
