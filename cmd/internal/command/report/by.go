package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/report"
)

type signatureItem struct{ *report.SignatureRow }

// none stands for the node of a pod that had none, and for the signature of a failure that has no known cause.
const none = "<none>"

// ObjectName implements output.Named.
func (i signatureItem) ObjectName() (schema.GroupKind, string) {
	return schema.GroupKind{Kind: "Signature"}, cmp.Or(i.Signature, none)
}

func signatureItems(rows []*report.SignatureRow) []signatureItem {
	return mapped(rows, func(row *report.SignatureRow) signatureItem { return signatureItem{row} })
}

func (p printer) signatures(rows []*report.SignatureRow) error {
	return list(p, signatureItems(rows), p.signatureColumns(true))
}

func (p printer) signatureColumns(hasWorkloads bool) []column[signatureItem] {
	return []column[signatureItem]{
		{title: "NAMESPACE", cell: func(i signatureItem) string { return i.Namespace }, isHidden: !p.hasNamespaces},
		{title: "SIGNATURE", cell: func(i signatureItem) string { return cmp.Or(i.Signature, none) }},
		{title: "RUNS", cell: func(i signatureItem) string { return strconv.Itoa(i.Count) }},
		{title: "FIRST", cell: func(i signatureItem) string { return output.Relative(i.FirstAt, p.now) }},
		{title: "LAST", cell: func(i signatureItem) string { return output.Relative(i.LastAt, p.now) }},
		{title: "WORKLOADS", cell: p.workloadsOf, isHidden: !hasWorkloads},
		{title: "LATEST", cell: func(i signatureItem) string { return i.Latest.String() }, isHidden: hasWorkloads && !p.format.Wide()},
		{title: "FAILURE", cell: func(i signatureItem) string { return p.failure(i.Cause, i.FailingLine) }},
	}
}

func (p printer) workloadsOf(i signatureItem) string {
	if p.format.Wide() || len(i.Workloads) < 2 {
		return strings.Join(i.Workloads, ",")
	}
	return fmt.Sprintf("%s + %d more", i.Workloads[0], len(i.Workloads)-1)
}

type nodeItem struct{ *report.NodeRow }

// ObjectName implements output.Named.
func (i nodeItem) ObjectName() (schema.GroupKind, string) {
	return schema.GroupKind{Kind: "Node"}, cmp.Or(i.Node, none)
}

func (p printer) nodes(rows []*report.NodeRow) error {
	return list(p, mapped(rows, func(row *report.NodeRow) nodeItem { return nodeItem{row} }), []column[nodeItem]{
		{title: "NODE", cell: func(i nodeItem) string { return cmp.Or(i.Node, none) }},
		{title: "PODS", cell: func(i nodeItem) string { return strconv.Itoa(i.Pods) }},
		{title: "FAILED", cell: func(i nodeItem) string { return strconv.Itoa(i.Failures) }},
		{title: "SHARE", cell: func(i nodeItem) string { return percent(i.Failures, i.Pods) }},
		{title: "SIGNATURE", cell: func(i nodeItem) string { return i.Signature }, isHidden: !p.format.Wide()},
		{title: "COMMONEST CAUSE", cell: func(i nodeItem) string { return p.commonest(i.Commonest) }},
	})
}

// percent is 0% only for none, and 100% only for all.
func percent(part, whole int) string {
	if part > 0 && 100*part < whole {
		return "<1%"
	}
	return strconv.Itoa(100*part/max(whole, 1)) + "%"
}
