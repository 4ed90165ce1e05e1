package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive/report"
)

// workload prints a report by signature of one workload: its sums, its failures, and its duration over time.
func (p printer) workload(r *report.Report) error {
	items := mapped(r.Items, func(row *report.Row) item {
		return item{Row: row, Signatures: append([]*report.SignatureRow{}, r.Signatures...)}
	})
	if err := list(p, items, p.sumColumns(items)); err != nil {
		return err
	}
	if p.format.Structured() || len(items) == 0 {
		return nil
	}
	if len(r.Signatures) > 0 {
		fmt.Fprintln(p.w)
	}
	if err := tabulate(p, signatureItems(r.Signatures), p.signatureColumns(false)); err != nil {
		return err
	}
	fmt.Fprintln(p.w)
	return p.periods(r, items[0].Row)
}

// period is a part of a report's time in which runs ended.
type period struct {
	report.Tally
	from          time.Time
	medianSeconds int64
}

func periodsOf(r *report.Report, row *report.Row) (periods []period) {
	length := r.Until.Sub(r.Since) / time.Duration(len(row.Periods))
	for i, tally := range row.Periods {
		if tally.Runs > 0 {
			periods = append(periods, period{Tally: tally, from: r.Since.Add(time.Duration(i) * length), medianSeconds: row.PeriodSeconds[i]})
		}
	}
	return periods
}

// barWidth is that of the longest median.
const barWidth = 30

func (p printer) periods(r *report.Report, row *report.Row) error {
	longest := max(slices.Max(row.PeriodSeconds), 1)
	bar := func(of period) string { return strings.Repeat("█", max(int(barWidth*of.medianSeconds/longest), 1)) }
	return tabulate(p, periodsOf(r, row), []column[period]{
		{title: "FROM", cell: func(of period) string { return of.from.In(p.now.Location()).Format("2006-01-02 15:04") }},
		{title: "RUNS", cell: func(of period) string { return strconv.Itoa(of.Runs) }},
		{title: "FAILED", cell: func(of period) string { return strconv.Itoa(of.Failures) }},
		{title: "MEDIAN", cell: func(of period) string { return took(of.medianSeconds) }},
		{title: "DURATION", cell: bar},
	})
}
