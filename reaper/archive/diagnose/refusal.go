package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
)

// The reasons of the Events by which a controller says that it has created a pod or a run, or could not.
const (
	ReasonCreated = "SuccessfulCreate"
	failedCreate  = "FailedCreate"
	overQuota     = "ExceededResourceQuota"
)

// IsRefusal reports whether an Event of this reason says that a controller could not create a pod or a run.
func IsRefusal(reason string) bool { return reason == failedCreate || reason == overQuota }

// preamble is what comes before the reason. It may have a generated name, which differs with each try.
var preamble = regexp.MustCompile(`^(?:.*?" is forbidden: |(?:\(combined from similar events\): )?(?:Error creating(?: job)?: )?)`)

// WhyRefused is the part of a refusal's message that gives the reason, on one line.
func WhyRefused(message string) string {
	return preamble.ReplaceAllLiteralString(strings.Join(strings.Fields(message), " "), "")
}

// PodRefused is the cause of a run whose pod was refused with a message.
func PodRefused(message string) string { return "its pod cannot be created: " + WhyRefused(message) }

// refusal also goes by the pods, since the Event on a later one may have been dropped.
func (r Run) refusal(hasEnded bool) string {
	event := lastEvent(r.Events, failedCreate, ReasonCreated)
	isOvercome := slices.ContainsFunc(r.Pods, func(pod *archive.Record) bool { return pod.CreatedAt.After(event.LastAt) })
	if event.Reason != failedCreate || (isOvercome && !hasEnded) {
		return ""
	}
	return PodRefused(event.Message)
}
