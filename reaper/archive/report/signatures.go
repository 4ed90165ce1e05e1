package report

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// SignatureRow is the runs of one namespace that failed in one way.
type SignatureRow struct {
	Namespace string `json:"namespace"`
	Signature string `json:"signature"`
	Seen
	// Workloads has those with the most such runs first.
	Workloads []string `json:"workloads"`
	// Cause and FailingLine are those of the Latest.
	Cause       string               `json:"cause,omitempty"`
	FailingLine *archive.FailingLine `json:"failingLine,omitempty"`
	Latest      Run                  `json:"latest"`
}

// signatureRowBytes includes the UID of its run, and its entries in the maps from which it is made.
const signatureRowBytes = int(unsafe.Sizeof(SignatureRow{})) + 520

// way is what may give a run of some origin a signature of its own: a pod's failure, or the run's account.
type way struct {
	origin, account index
	failure         unique.Handle[diagnose.Failure]
}

// countWay counts the row that a report by signature may have for it.
func (b *Builder) countWay(w way, textLength int) {
	if b.options.By == BySignature && !b.ways.Has(w) {
		b.ways.Insert(w)
		b.bytes += signatureRowBytes + 5*textLength/4
	}
}

// likeRuns are those that failed with one signature.
type likeRuns struct {
	seen   Seen
	latest *run
	// cause is the latest's.
	cause string
}

func (l *likeRuns) add(r *run, finding diagnose.Finding) {
	l.seen.Add(time.Unix(r.end, 0).UTC())
	if l.latest == nil || laterFirst(r, l.latest) < 0 {
		l.latest = r
		l.cause = finding.Cause
	}
}

// failures are those of one row, by their signature.
type failures map[string]likeRuns

func (f failures) add(r *run, finding diagnose.Finding) {
	like := f[finding.Signature]
	like.add(r, finding)
	f[finding.Signature] = like
}

// commonest takes some that are not empty. Of two that are as common, it takes the one that happened last.
func (f failures) commonest() (signature string) {
	return slices.MinFunc(slices.Collect(maps.Keys(f)), func(a, b string) int {
		return cmp.Or(f[b].seen.Count-f[a].seen.Count, laterFirst(f[a].latest, f[b].latest), cmp.Compare(a, b))
	})
}

// signatureRows has the commonest first.
func (b *Builder) signatureRows(isRunning func(types.UID) bool) []*SignatureRow {
	type key struct{ namespace, signature string }
	type keyIn struct {
		key
		workload string
	}
	found := map[key]likeRuns{}
	counts := map[keyIn]int{}
	for _, r := range b.counted(isRunning) {
		finding := b.judge(r)
		if !finding.Failed {
			continue
		}
		of := b.origins.at(r.origin).row
		k := key{of.namespace, finding.Signature}
		like := found[k]
		like.add(r, finding)
		found[k] = like
		counts[keyIn{k, of.name}]++
	}
	workloads := map[key][]string{}
	for k := range counts {
		workloads[k.key] = append(workloads[k.key], k.workload)
	}
	rows := make([]*SignatureRow, 0, len(found))
	for k, like := range found {
		slices.SortFunc(workloads[k], func(a, b string) int { return cmp.Or(counts[keyIn{k, b}]-counts[keyIn{k, a}], cmp.Compare(a, b)) })
		latest := b.describe(like.latest)
		rows = append(rows, &SignatureRow{
			Namespace: k.namespace, Signature: k.signature, Seen: like.seen, Workloads: workloads[k],
			Cause: latest.Cause, FailingLine: b.quotes.of(like.latest.origin, k.signature), Latest: latest,
		})
	}
	slices.SortFunc(rows, func(a, b *SignatureRow) int {
		return cmp.Or(b.Count-a.Count, b.LastAt.Compare(a.LastAt), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Signature, b.Signature))
	})
	return rows
}

func (r *SignatureRow) bytes() int {
	bytes := signatureRowBytes + textBytes(r.Cause) + lineBytes(r.FailingLine) + textBytes(r.Latest.Name)
	for _, name := range r.Workloads {
		bytes += int(unsafe.Sizeof(name)) + textBytes(name)
	}
	return bytes
}
