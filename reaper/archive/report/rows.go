package report

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"
)

// What the parts of a report take. A row also has entries in two maps while it is made, and a named run its UID.
const (
	rowBytes      = int(unsafe.Sizeof(Row{})) + 240
	tallyBytes    = int(unsafe.Sizeof(Tally{}))
	namedRunBytes = int(unsafe.Sizeof(Run{})) + 64
)

// Report leaves out the runs that had not ended by the options' Until.
func (b *Builder) Report(isRunning func(types.UID) bool) *Report {
	runsOf := map[workload][]index{}
	for i, r := range b.counted(isRunning) {
		row := b.origins.at(r.origin).row
		if runsOf[row] == nil {
			runsOf[row] = make([]index, 0, b.runsIn[row])
		}
		runsOf[row] = append(runsOf[row], i)
	}
	report := &Report{Since: b.options.Since.UTC(), Until: b.options.Until.UTC(), Items: make([]*Row, 0, len(runsOf))}
	for of, runs := range runsOf {
		row := b.sumUp(of, runs)
		b.nameLatest(row, runs)
		report.Items = append(report.Items, row)
	}
	slices.SortFunc(report.Items, func(a, b *Row) int {
		return cmp.Or(b.Failures-a.Failures, b.PassedOnRetry-a.PassedOnRetry,
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return report
}

// counted yields the runs that the options ask for, and that have ended.
func (b *Builder) counted(isRunning func(types.UID) bool) iter.Seq2[index, *run] {
	return func(yield func(index, *run) bool) {
		for i := index(1); i <= b.runs.last; i++ {
			r := b.runs.at(i)
			endedLater := r.hasRecord() && r.end > b.options.Until.Unix()
			isLeftOut := b.origins.at(r.origin).row == (workload{}) || endedLater || isRunning(r.uid())
			if !isLeftOut && !yield(i, r) {
				return
			}
		}
	}
}

func (b *Builder) sumUp(of workload, runs []index) *Row {
	row := &Row{Namespace: of.namespace, Workload: of.name, Periods: make([]Tally, b.options.Periods)}
	seconds := make([]int64, 0, len(runs))
	causes := map[string]int{}
	for _, i := range runs {
		r := b.runs.at(i)
		finding := b.judge(r)
		row.count(finding.Failed)
		row.Periods[b.options.periodOf(r.end)].count(finding.Failed)
		seconds = append(seconds, max(r.end-r.start, 0))
		switch {
		case finding.Retried:
			row.PassedOnRetry++
		case finding.Cancelled:
			row.Cancelled++
		case finding.Cause != "":
			causes[finding.Cause]++
		}
	}
	slices.Sort(seconds)
	row.MedianSeconds = seconds[(len(seconds)-1)/2]
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		if causes[cause] > row.CauseCount {
			row.Cause = cause
			row.CauseCount = causes[cause]
		}
	}
	return row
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
		described := b.describe(b.runs.at(i))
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
	ofRun := func(run *Run) int { return namedRunBytes + textBytes(run.Name) + textBytes(run.Cause) }
	for _, row := range r.Items {
		bytes += rowBytes + len(row.Periods)*tallyBytes + textBytes(row.Cause)
		for i := range row.Latest {
			bytes += ofRun(&row.Latest[i])
		}
		if row.LastFailure != nil {
			bytes += ofRun(row.LastFailure)
		}
	}
	return bytes
}
