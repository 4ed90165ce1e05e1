package explain

import (
	"fmt"
	"regexp"
	"time"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/changes"
)

// DescribeSeen is a sentence on whether the failure is new. The History must have its Seen.
func (h History) DescribeSeen(now time.Time) string {
	times := fmt.Sprintf("%s, first %s.", output.Count(h.Seen.Count, "time"), dayOf(h.Seen.FirstAt, now))
	switch {
	case h.IsPartial:
		return "Seen at least " + times
	case h.Seen.Count == 1:
		return "New: no other saved run of " + h.Workload + " failed like this."
	case h.IsNew:
		return "New: seen " + times
	case h.LastSuccess != nil:
		return "Not new: seen " + times
	}
	return "Seen " + times
}

// DescribeSuccess is a sentence on the last run that passed. The Changes follow it, if there are any.
func (h History) DescribeSuccess() string {
	switch {
	case h.LastSuccess == nil && h.IsPartial:
		return "No earlier run that passed was found."
	case h.LastSuccess == nil:
		return "The archive has no earlier run that passed."
	case len(h.Changes) > 0:
		return fmt.Sprintf("Since %s, which passed:", h.LastSuccess.Ref)
	case h.Changes != nil:
		return fmt.Sprintf("No change was found since %s, which passed.", h.LastSuccess.Ref)
	}
	return fmt.Sprintf("The last to pass was %s.", h.LastSuccess.Ref)
}

// longDigest has, in its group, as much as people compare.
var longDigest = regexp.MustCompile(`(sha256:[0-9a-f]{12})[0-9a-f]{52}`)

// DescribeChange gives the two values.
func DescribeChange(change changes.Change) string {
	if change.From == "" && change.To == "" {
		return "changed"
	}
	return longDigest.ReplaceAllString(change.From+" -> "+change.To, "$1")
}

// dayOf ends a sentence, in the reader's time zone.
func dayOf(at, now time.Time) string {
	const day = 24 * time.Hour
	switch age := now.Sub(at); {
	case age < day:
		return output.Relative(at, now)
	case age < 6*day:
		return "on " + at.Local().Weekday().String()
	}
	return "on " + at.Local().Format(time.DateOnly)
}
