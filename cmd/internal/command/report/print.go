package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/report"
)

type item struct{ *report.Row }

// ObjectName implements output.Named.
func (i item) ObjectName() (schema.GroupKind, string) {
	kind, name, _ := strings.Cut(cmp.Or(i.Workload, "Namespace/"+i.Namespace), "/")
	return schema.GroupKind{Kind: kind}, name
}

// printRows writes the rows, which are all of workloads or all of namespaces.
func printRows(w io.Writer, rows []*report.Row, format output.Format) error {
	var items []item
	for _, row := range rows {
		items = append(items, item{row})
	}
	if err := output.SortItems(format, items); err != nil {
		return err
	}
	if format.Structured() {
		return output.WriteItems(w, format, slices.Values(items))
	}
	subject := "WORKLOAD"
	if len(items) > 0 && items[0].Workload == "" {
		subject = "NAMESPACE"
	}
	hasCancelled := slices.ContainsFunc(rows, func(row *report.Row) bool { return row.Cancelled > 0 })
	shown := func(cells ...string) []string {
		const cancelledColumn = 3
		if hasCancelled {
			return cells
		}
		return slices.Delete(cells, cancelledColumn, cancelledColumn+1)
	}
	table := format.Table(shown(subject, "RUNS", "FAILED", "CANCELLED", "PASSED ON RETRY", "MEDIAN", "TREND", "COMMONEST CAUSE")...)
	for _, i := range items {
		cause := i.Cause
		if i.CauseCount > 1 {
			cause = fmt.Sprintf("%s (%d times)", cause, i.CauseCount)
		}
		table.Row(shown(
			cmp.Or(i.Workload, i.Namespace), strconv.Itoa(i.Runs), strconv.Itoa(i.Failures), strconv.Itoa(i.Cancelled),
			strconv.Itoa(i.PassedOnRetry), duration.HumanDuration(time.Duration(i.MedianSeconds)*time.Second), sparkline(i.Periods), cause,
		)...)
	}
	return table.Write(w)
}

// sparkline shows the share of each period's runs that failed.
func sparkline(periods []report.Tally) string {
	bars := []rune("·▁▂▃▄▅▆▇█")
	line := slices.Repeat([]rune{' '}, len(periods))
	for i, p := range periods {
		if p.Runs > 0 {
			// Rounded up, so that one failure shows.
			line[i] = bars[(p.Failures*(len(bars)-1)+p.Runs-1)/p.Runs]
		}
	}
	return string(line)
}
