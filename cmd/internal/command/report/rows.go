package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/reaper/archive/report"
)

type item struct {
	*report.Row
	// Signatures are there only in a report of one workload.
	Signatures []*report.SignatureRow `json:"signatures,omitzero"`
}

// ObjectName implements output.Named.
func (i item) ObjectName() (schema.GroupKind, string) {
	kind, name, _ := strings.Cut(cmp.Or(i.Workload, "Namespace/"+i.Namespace), "/")
	return schema.GroupKind{Kind: kind}, name
}

// rows takes some that are all of workloads, or all of namespaces.
func (p printer) rows(rows []*report.Row) error {
	items := mapped(rows, func(row *report.Row) item { return item{Row: row} })
	return list(p, items, append(p.sumColumns(items),
		column[item]{title: "SIGNATURE", cell: func(i item) string { return i.Signature }, isHidden: !p.format.Wide()},
		column[item]{title: "COMMONEST CAUSE", cell: func(i item) string { return p.commonest(i.Commonest) }},
	))
}

func (p printer) sumColumns(items []item) []column[item] {
	hasCancelled := slices.ContainsFunc(items, func(i item) bool { return i.Cancelled > 0 })
	return []column[item]{
		{title: "NAMESPACE", cell: func(i item) string { return i.Namespace }, isHidden: !p.hasNamespaces},
		{title: "WORKLOAD", cell: func(i item) string { return i.Workload }, isHidden: p.hasNamespaces},
		{title: "RUNS", cell: func(i item) string { return strconv.Itoa(i.Runs) }},
		{title: "FAILED", cell: func(i item) string { return strconv.Itoa(i.Failures) }},
		{title: "CANCELLED", cell: func(i item) string { return strconv.Itoa(i.Cancelled) }, isHidden: !hasCancelled},
		{title: "PASSED ON RETRY", cell: func(i item) string { return strconv.Itoa(i.PassedOnRetry) }},
		{title: "MEDIAN", cell: func(i item) string { return took(i.MedianSeconds) }},
		{title: "TREND", cell: func(i item) string { return sparkline(i.Periods) }},
	}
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
