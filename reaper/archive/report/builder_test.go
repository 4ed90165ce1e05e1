package report

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func liveHeap() int {
	// Interned strings go one collection after their last handle.
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func uuidOf(n int) types.UID { return types.UID(fmt.Sprintf("0a1b2c3d-0000-4000-8000-%012x", n)) }

func TestABuilderTakesNoMoreMemoryThanItCounts(t *testing.T) {
	const pods = 20_000
	jobOf := func(n int) stamp.Ref {
		return stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("nightly-backup-", 29_000_000+n), UID: uuidOf(n)}
	}
	for name, podNumber := range map[string]func(int) *archive.Record{
		"a Job for each pod":      func(n int) *archive.Record { return podOf("a", n%999, 0, jobOf(n), nightly) },
		"five pods in each run":   func(n int) *archive.Record { return podOf(fmt.Sprint("task", n), 0, 0, jobOf(n/5), nightly) },
		"a workload for each pod": func(n int) *archive.Record { return podOf(fmt.Sprint("debug", n, "x"), 0, 1) },
		"a cause for each run": func(n int) *archive.Record {
			return runOf(jobOf(n), archive.Failed, fmt.Sprint(strings.Repeat("long ", 60), n), nightly)
		},
		"a cause for each pod": func(n int) *archive.Record {
			pod := podOf("a", 0, 1, jobOf(n), nightly)
			pod.Cause = fmt.Sprint(strings.Repeat("long ", 60), n)
			return pod
		},
	} {
		before := liveHeap()
		builder := NewBuilder(owners.Builtin(), Options{Since: monday, Until: monday.Add(24 * time.Hour), Periods: 31, Latest: 20})
		for n := range pods {
			builder.Add(podNumber(n))
		}
		report := builder.Report(func(types.UID) bool { return false })
		used := liveHeap() - before
		assert.LessOrEqual(t, used, builder.Bytes(), name)
		t.Logf("%s: %d bytes for each pod, counted as %d", name, used/pods, builder.Bytes()/pods)
		runs := 0
		for _, row := range report.Items {
			runs += row.Runs
		}
		assert.GreaterOrEqual(t, runs, pods/5, name)
	}
}

// uniqueFailure is the dearest: it shares its node, cause, signature and line with no other.
func uniqueFailure(n int) *archive.Record {
	pod := podOf("a", n%999, 1, stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("nightly-", 29_000_000+n), UID: uuidOf(n)}, nightly)
	pod.Node = fmt.Sprint("worker-", n)
	pod.Cause = fmt.Sprint(strings.Repeat("long ", 20), n)
	pod.Signature = fmt.Sprintf("%010x", n)
	pod.FailingLine = &archive.FailingLine{Line: archive.Line{Text: fmt.Sprint(strings.Repeat("error ", 60), n)}}
	return pod
}

func TestSignaturesAndLinesTakeNoMoreMemoryThanIsCounted(t *testing.T) {
	const pods = 10_000
	for _, by := range []By{"", BySignature, ByNode} {
		before := liveHeap()
		builder := NewBuilder(owners.Builtin(), Options{Until: monday.Add(24 * time.Hour), Periods: 1, By: by, Quotable: sets.New(ci)})
		for n := range pods {
			builder.Add(uniqueFailure(n))
		}
		report := builder.Report(func(types.UID) bool { return false })
		assert.LessOrEqual(t, liveHeap()-before, builder.Bytes(), by)
		assert.LessOrEqual(t, report.Bytes(), builder.Bytes(), by)
	}
}

func TestAnInquiryTakesNoMoreMemoryThanItCounts(t *testing.T) {
	const pods = 10_000
	before := liveHeap()
	inquiry := NewInquiry(owners.Builtin(), Subject{Workload: "CronJob/nightly", Signature: "0000000007"}, 1, monday.Add(24*time.Hour))
	for n := range pods {
		inquiry.Add(uniqueFailure(n))
	}
	counted := inquiry.Bytes()
	precedent, _ := inquiry.Precedent(func(types.UID) bool { return false })
	assert.LessOrEqual(t, liveHeap()-before, counted)
	assert.Equal(t, 1, precedent.Seen.Count)
	runtime.KeepAlive(inquiry)
}

func BenchmarkAReportOfJobs(b *testing.B) {
	var runs, pods []*archive.Record
	for n := range 10_000 {
		ref := stamp.Ref{Kind: owners.Job, Name: fmt.Sprint("nightly-backup-", 29_000_000+n), UID: uuidOf(n)}
		pod := podOf(ref.Name+"-bcdfg", n%999, int32(n%10/9), ref, nightly)
		runs = append(runs, runOf(ref, pod.Outcome, pod.Cause, nightly))
		pods = append(pods, pod)
	}
	records := slices.Concat(runs, pods)
	for b.Loop() {
		sum(false, records...)
	}
}

func TestARunKeepsItsUIDWhateverItsForm(t *testing.T) {
	upper := types.UID(strings.ToUpper(string(uuidOf(255))))
	for _, uid := range []types.UID{"", "7", uuidOf(255), upper, "0a1b2c3d000040008000000000000001", "sixteen-letters!"} {
		ref := stamp.Ref{Kind: owners.Job, Name: "build", UID: uid}
		assert.Equal(t, ref, sumWith(Options{Latest: 1}, podOf("a", 0, 0, ref))[0].Latest[0].Ref)
	}
}
