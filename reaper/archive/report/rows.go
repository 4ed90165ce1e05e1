package report

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// What the parts of a report take. A row also has entries in two maps while it is made, and a named run its UID and signature.
const (
	rowBytes      = int(unsafe.Sizeof(Row{})) + 240
	tallyBytes    = int(unsafe.Sizeof(Tally{}))
	periodBytes   = tallyBytes + int(unsafe.Sizeof(int64(0)))
	namedRunBytes = int(unsafe.Sizeof(Run{})) + 80
)

// Report leaves out the runs that had not ended by the options' Until.
func (b *Builder) Report(isRunning func(types.UID) bool) *Report {
	report := &Report{Since: b.options.Since.UTC(), Until: b.options.Until.UTC(), By: b.options.By, Items: []*Row{}}
	if b.options.hasRows() {
		report.Items = b.rows(isRunning)
	}
	switch b.options.By {
	case BySignature:
		report.Signatures = b.signatureRows(isRunning)
	case ByNode:
		report.Nodes = b.nodes.sorted()
	}
	return report
}

func (o Options) hasRows() bool {
	return o.By == "" || (o.By == BySignature && (o.Workload != "" || o.Latest > 0))
}

func (b *Builder) rows(isRunning func(types.UID) bool) []*Row {
	runsOf := map[workload][]index{}
	for i, r := range b.counted(isRunning) {
		row := b.origins.at(r.origin).row
		if runsOf[row] == nil {
			runsOf[row] = make([]index, 0, b.runsIn[row])
		}
		runsOf[row] = append(runsOf[row], i)
	}
	rows := make([]*Row, 0, len(runsOf))
	for of, runs := range runsOf {
		row := b.sumUp(of, runs)
		b.nameLatest(row, runs)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(b.Failures-a.Failures, b.PassedOnRetry-a.PassedOnRetry,
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return rows
}

// counted yields the runs that the options ask for, and that have ended.
func (b *Builder) counted(isRunning func(types.UID) bool) iter.Seq2[index, *run] {
	return func(yield func(index, *run) bool) {
		for i := index(1); i <= b.runs.last; i++ {
			r := b.runs.at(i)
			endedLater := r.hasRecord() && r.end > b.options.Until.Unix()
			isLeftOut := !b.isAsked(r) || endedLater || isRunning(r.uid())
			if !isLeftOut && !yield(i, r) {
				return
			}
		}
	}
}

func (b *Builder) sumUp(of workload, runs []index) *Row {
	row := &Row{Namespace: of.namespace, Workload: of.name, Periods: make([]Tally, b.options.Periods)}
	seconds := make([]int64, 0, len(runs))
	failed, retried := failures{}, failures{}
	for _, i := range runs {
		r := b.runs.at(i)
		finding := b.judge(r)
		row.count(finding.Failed)
		row.Periods[b.options.periodOf(r.end)].count(finding.Failed)
		seconds = append(seconds, r.seconds())
		switch {
		case finding.Retried:
			row.PassedOnRetry++
			b.noteRetry(retried, r)
		case finding.Cancelled:
			row.Cancelled++
		case finding.Cause != "":
			failed.add(r, finding)
		}
	}
	row.MedianSeconds = median(seconds)
	if len(failed) > 0 {
		signature := failed.commonest()
		like := failed[signature]
		line := b.quotes.of(like.latest.origin, signature)
		row.Commonest = Commonest{Cause: like.cause, CauseCount: like.seen.Count, Signature: signature, FailingLine: line}
	}
	if len(retried) > 0 {
		row.RetryCause = retried.commonest()
	}
	if b.options.Workload != "" {
		row.PeriodSeconds = b.periodSeconds(runs)
	}
	return row
}

// noteRetry counts a run by the cause of its retry, which stands in for a signature.
func (b *Builder) noteRetry(retried failures, r *run) {
	if b.options.Latest > 0 {
		retried.add(r, diagnose.Finding{Signature: diagnose.WhyRetried(b.podsOf(r))})
	}
}

// inDetail is describe for the runs that a row names.
func (b *Builder) inDetail(r *run) Run {
	described := b.describe(r)
	if !b.options.detailsRuns() {
		return described
	}
	described.FailingLine = b.quotes.ofRun(r, described.Signature)
	if described.PassedOnRetry {
		described.RetryCause = diagnose.WhyRetried(b.podsOf(r))
	}
	return described
}

func (b *Builder) periodSeconds(runs []index) []int64 {
	periodOf := func(i index) int64 { return b.options.periodOf(b.runs.at(i).end) }
	slices.SortFunc(runs, func(i, j index) int {
		return cmp.Or(cmp.Compare(periodOf(i), periodOf(j)), cmp.Compare(b.runs.at(i).seconds(), b.runs.at(j).seconds()))
	})
	medians := make([]int64, b.options.Periods)
	for len(runs) > 0 {
		period := periodOf(runs[0])
		n := sort.Search(len(runs), func(i int) bool { return periodOf(runs[i]) > period })
		medians[period] = b.runs.at(runs[(n-1)/2]).seconds()
		runs = runs[n:]
	}
	return medians
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func (t *Tally) count(hasFailed bool) {
	t.Runs++
	if hasFailed {
		t.Failures++
	}
}

func (o Options) periodOf(at int64) int64 {
	length := max(o.Until.Unix()-o.Since.Unix(), 1)
	periods := int64(o.Periods)
	return min(max((at-o.Since.Unix())*periods/length, 0), periods-1)
}

func (b *Builder) nameLatest(row *Row, runs []index) {
	wanted := min(b.options.Latest, row.Runs)
	if wanted == 0 {
		return
	}
	if b.options.LatestFailed {
		wanted = min(wanted, row.Failures)
	}
	slices.SortFunc(runs, func(i, j index) int { return laterFirst(b.runs.at(i), b.runs.at(j)) })
	row.Latest = slices.Grow(row.Latest, wanted)
	for _, i := range runs {
		lacksFailure := row.LastFailure == nil && row.Failures > 0
		if len(row.Latest) == wanted && !lacksFailure {
			return
		}
		described := b.inDetail(b.runs.at(i))
		isAsked := described.Failed || !b.options.LatestFailed
		if isAsked && len(row.Latest) < wanted {
			row.Latest = append(row.Latest, described)
		}
		if described.Failed && row.LastFailure == nil {
			row.LastFailure = new(described)
		}
	}
}

// Bytes is about the memory that a report takes once its builder has gone.
func (r *Report) Bytes() (bytes int) {
	ofRun := func(run *Run) int {
		return namedRunBytes + textBytes(run.Name) + textBytes(run.Cause) + textBytes(run.RetryCause) + lineBytes(run.FailingLine)
	}
	for _, row := range r.Items {
		commonest := row.Commonest
		bytes += rowBytes + len(row.Periods)*periodBytes + commonest.bytes() + textBytes(row.RetryCause)
		for i := range row.Latest {
			bytes += ofRun(&row.Latest[i])
		}
		if row.LastFailure != nil {
			bytes += ofRun(row.LastFailure)
		}
	}
	for _, row := range r.Signatures {
		bytes += row.bytes()
	}
	for _, row := range r.Nodes {
		bytes += nodeRowBytes + textBytes(row.Node) + row.bytes()
	}
	return bytes
}
