package diagnose

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
)

// AddFacts adds to the record of an earlier release what a diagnosis needs of its manifest. It changes nothing that the record says.
func AddFacts(record *archive.Record, manifest []byte, events []archive.Event) {
	object := &unstructured.Unstructured{}
	err := json.Unmarshal(manifest, &object.Object)
	switch {
	case err != nil || object.GetUID() != record.UID:
	case !record.IsRun():
		noteAnnotations(record, object.GetAnnotations())
	case record.Outcome == archive.Failed && record.Reported == nil && isKnownEngine(record.Kind):
		Run{Kind: record.Kind, Object: object, Events: events}.report(record)
	}
}

// statusOfEarlier is for the record of an earlier release, whose cause is the run's own.
func statusOfEarlier(run *archive.Record) runStatus {
	var status runStatus
	switch run.Outcome {
	case archive.Failed:
		status = statusOf(run.Conditions, run.Cause)
		// The engines that are known have a reason in a condition, or none.
		if isKnownEngine(run.Kind) && (status.Reason == run.Cause || isEmptyReason(status.Reason)) {
			status.Reason = ""
		}
	case archive.Disrupted:
		status.Reason = wasDeleted
	}
	status.Cause = run.Cause
	return status
}
