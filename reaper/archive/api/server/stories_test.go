package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// story is a Job that ended some minutes after noon.
type story struct {
	// cronJob and outcome are empty for a Job with no owner, and for one with no record.
	cronJob, outcome string
	// group is that of its pods alone, and so counts only where the Job has no record, or that may not be read.
	group  string
	minute int
	pods   []try
}

// try is a pod that ended some minutes before its Job. It has succeeded if it has no signature.
type try struct {
	signature, node string
	earlier         int
}

func passing(minute int) story {
	return story{cronJob: "nightly", outcome: archive.Succeeded, minute: minute, pods: []try{{}}}
}

// alike is the signature of every story of failingAlike.
const alike = "aa"

func failingAlike(minute int) story {
	return story{cronJob: "nightly", outcome: archive.Failed, minute: minute, pods: []try{{signature: alike}}}
}

func afterNoon(minutes int) time.Time { return noon.Add(time.Duration(minutes) * time.Minute) }

type discarding struct{ bucket.Bucket }

func (discarding) Put(context.Context, string, *io.SectionReader) error { return nil }

// fold moves the journal's rows into listings.
func (r *rig) fold() {
	tender := store.NewTender(store.TenderConfig{Store: r.config.Store, Clock: clock.RealClock{}, Log: r.config.Log})
	require.NoError(r.t, tender.Fold(r.t.Context()))
}

// tell indexes some Jobs and their pods in ci, and writes no copy.
func (r *rig) tell(stories ...story) (jobs []*archive.Record) {
	folder, err := bucket.Open(r.t.Context(), "file://"+r.dir)
	require.NoError(r.t, err)
	unwritten := store.New(discarding{folder}, "test", time.Now)
	var copies []*store.Copy
	add := func(record *archive.Record, finishedAt time.Time) {
		record.Version = archive.Version
		record.Namespace = "ci"
		record.NamespaceUID = r.namespaces["ci"]
		record.CreatedAt = noon.Add(-24 * time.Hour)
		record.FinishedAt = finishedAt
		draft := unwritten.NewDraft(record.Object(), &store.MemoryBuffer{})
		saved, err := draft.Put(r.t.Context(), store.Contents{Record: record})
		require.NoError(r.t, err)
		copies = append(copies, saved)
	}
	for _, s := range stories {
		job := &archive.Record{Kind: owners.Job, Outcome: s.outcome, FinishedAt: afterNoon(s.minute)}
		r.name(job, cmp.Or(s.cronJob, "nightly"))
		if s.cronJob != "" {
			job.Owners = []stamp.Ref{{Kind: owners.CronJob, Name: s.cronJob}}
		}
		if s.outcome != "" {
			add(job, job.FinishedAt)
		}
		for _, p := range s.pods {
			pod := p.record()
			r.name(pod, job.Name)
			pod.Group = s.group
			pod.Owners = append([]stamp.Ref{job.Ref()}, job.Owners...)
			add(pod, afterNoon(s.minute-p.earlier))
		}
		jobs = append(jobs, job)
	}
	require.NoError(r.t, r.config.Store.Index(r.t.Context(), copies...))
	return jobs
}

func (r *rig) name(record *archive.Record, prefix string) {
	r.saved++
	record.Name = fmt.Sprint(prefix, "-", r.saved)
	record.UID = uidOf(r.saved)
}

func (p try) record() *archive.Record {
	pod := &archive.Record{Outcome: archive.Succeeded, Node: p.node}
	pod.Logs = []archive.Log{{Container: "main", ExitCode: new(int32(0))}}
	if p.signature != "" {
		pod.Outcome = archive.Failed
		pod.EndedBy = archive.ByItself
		pod.Cause = "container main exited with 1"
		pod.Logs[0].ExitCode = new(int32(1))
		pod.Signature = p.signature
		pod.FailingLine = &archive.FailingLine{Line: archive.Line{Number: 1, Text: "line of " + p.signature}}
	}
	return pod
}

// fresh gives the name ci to a new namespace.
func (r *rig) fresh() {
	r.saved++
	r.namespaces["ci"] = uidOf(1000 + r.saved)
}

var someStory = rapid.Custom(func(t *rapid.T) story {
	someTry := rapid.Custom(func(t *rapid.T) try {
		return try{
			signature: rapid.SampledFrom([]string{"", "", alike, "bb"}).Draw(t, "signature"),
			node:      rapid.SampledFrom([]string{"node-1", "node-12"}).Draw(t, "node"),
			earlier:   rapid.SampledFrom([]int{0, 1, 30, 200}).Draw(t, "earlier"),
		}
	})
	return story{
		cronJob: rapid.SampledFrom([]string{"nightly", "nightly", "nightly-big", ""}).Draw(t, "owner"),
		outcome: rapid.SampledFrom([]string{archive.Succeeded, archive.Failed, archive.Ended, ""}).Draw(t, "outcome"),
		group:   rapid.SampledFrom([]string{"", "", "", "team=shop"}).Draw(t, "group"),
		minute:  rapid.IntRange(0, 100).Draw(t, "minute"), pods: rapid.SliceOfN(someTry, 0, 3).Draw(t, "pods"),
	}
})
