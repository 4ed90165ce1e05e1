package diagnose

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// AddFacts adds to the record of an earlier release what a diagnosis needs of its manifest. It changes nothing that the record says.
func AddFacts(record *archive.Record, manifest []byte, events []archive.Event) {
	object := &unstructured.Unstructured{}
	err := json.Unmarshal(manifest, &object.Object)
	if err != nil || object.GetUID() != record.UID {
		return
	}
	if !record.IsRun() {
		record.Group = cmp.Or(record.Group, groupOfPod(object))
		noteAnnotations(record, object.GetAnnotations())
		return
	}
	run := Run{Kind: record.Kind, Object: object, Events: events}
	record.Group = cmp.Or(record.Group, run.group())
	if record.Outcome == archive.Failed && record.Reported == nil && slices.Contains([]stamp.Kind{taskRunKind, workflowKind}, record.Kind) {
		run.report(record)
	}
}

// statusOfEarlier is for the record of an earlier release, whose cause is the run's own.
func statusOfEarlier(run *archive.Record) runStatus {
	var status runStatus
	switch run.Outcome {
	case archive.Failed:
		status = statusOf(run.Kind, run.Conditions, run.Cause)
	case archive.Disrupted:
		status.Reason = wasDeleted
	}
	status.Cause = run.Cause
	if run.Kind == owners.Job {
		notePolicyMatch(&status)
	}
	return status
}
