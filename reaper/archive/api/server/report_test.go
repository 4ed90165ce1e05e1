package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestTheRoomOfAReportHoldsALargeNamespace(t *testing.T) {
	cronJob := []stamp.Ref{{Kind: owners.CronJob, Name: "nightly-backup"}}
	for _, c := range []struct {
		kind  stamp.Kind
		name  string
		above []stamp.Ref
		pods  int
	}{
		{kind: owners.Job, name: "nightly-backup-of-the-shop", above: cronJob, pods: 150_000},
		{kind: taskRun, name: "build-and-test-the-shop-on-each-push-to-main-compile", pods: 100_000},
	} {
		builder := report.NewBuilder(owners.Builtin(), report.Options{Until: noon, Periods: report.MaxPeriods, Latest: report.MaxLatest})
		run := func(i int) stamp.Ref { return stamp.Ref{Kind: c.kind, Name: fmt.Sprint(c.name, "-", i), UID: uidOf(i)} }
		for i := range c.pods {
			ref := run(i)
			builder.Add(&archive.Record{Kind: ref.Kind, Namespace: "ci", Name: ref.Name, UID: ref.UID, Owners: c.above, Outcome: archive.Failed})
		}
		assert.Less(t, builder.Bytes(), roomForRuns(newLimits().maxSummed), c.kind)
		for i := range c.pods {
			builder.Add(&archive.Record{Namespace: "ci", Name: "pod", Owners: append([]stamp.Ref{run(i)}, c.above...), Outcome: archive.Failed})
		}
		assert.Less(t, builder.Bytes(), newLimits().maxSummed, c.kind)
	}
}

// saveHeavyPods adds pods that take a report over its first step.
func (r *rig) saveHeavyPods() (pods int) {
	const causeBytes = 32 << 10
	pods = reportStep / causeBytes
	for i := range pods {
		cause := fmt.Sprint(i, strings.Repeat("!", causeBytes))
		r.save(&archive.Record{Namespace: "web", Name: fmt.Sprint("heavy-", i), Outcome: archive.Failed, Cause: cause})
	}
	return pods
}

func TestAReportThatCannotGrowWaitsAndIsThenWhole(t *testing.T) {
	r := newRig(t)
	pods := r.saveHeavyPods()
	q := api.Query{Namespace: "web", Until: noon.Add(24 * time.Hour)}
	want, err := r.as("admin").Report(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, pods, want.Items[0].Runs)

	other := r.occupy(r.limits.summary, "admin", r.limits.maxSummed-reportStep)
	go func() {
		for !other.IsAwaited() && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		other.Release()
	}()
	got, err := r.as("admin").Report(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.False(t, other.Grow(1), "the report has waited for it")
}

func TestAReportThatFillsItsRoomSaysSo(t *testing.T) {
	r := newRig(t)
	pods := r.saveHeavyPods()
	r.limits.maxSummed = reportStep
	got, err := r.as("admin").Report(t.Context(), api.Query{Namespace: "web"})
	require.NoError(t, err)
	assert.Less(t, got.Items[0].Runs, pods)
	assert.Equal(t, "a report may take 1 MiB and 1m30s; it lacks some runs or pods from before 2020-03-01T13:00:00Z", got.StoppedShort)
}
