package stuck

import (
	"regexp"
	"strings"
)

const reasonCreated = "SuccessfulCreate"

// IsRefusal reports whether an Event of this reason says that a controller could not create a pod or a run.
func IsRefusal(reason string) bool {
	return reason == "FailedCreate" || reason == "ExceededResourceQuota"
}

// preamble is what comes before the reason. It may have a generated name, which differs with each try.
var preamble = regexp.MustCompile(`^(?:.*?" is forbidden: |(?:\(combined from similar events\): )?(?:Error creating(?: job)?: )?)`)

// WhyRefused is the part of a refusal's message that gives the reason, on one line.
func WhyRefused(message string) string {
	return preamble.ReplaceAllLiteralString(strings.Join(strings.Fields(message), " "), "")
}
