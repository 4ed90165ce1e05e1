package ui

import (
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// PathOf is the address of a pod's or a run's page, from its first slash on.
func PathOf(rules *owners.Table, namespace string, ref stamp.Ref) string {
	return objectLink(rules, namespace, ref).String()
}

// ExplainCommand is the line for a shell that the same page offers.
func ExplainCommand(namespace string, ref stamp.Ref) string {
	v := &visit{Pages: &Pages{}, namespace: namespace}
	return v.commandOn("explain", ref)
}
