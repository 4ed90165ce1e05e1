package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
)

// remark is what a controller said, in an Event, in conditions, or in both.
type remark struct {
	archive.Event
	// state is a condition's, such as "Suspended is True".
	state       string
	isCondition bool
	// isVerdict says that it tells how the run ends.
	isVerdict bool
}

func (r remark) String() string {
	heading := r.Reason
	switch {
	case r.Count > 1 && r.LastAt.IsZero():
		heading += fmt.Sprintf(" (%d times)", r.Count)
	case r.Count > 1:
		heading += fmt.Sprintf(" (%d times, until %s)", r.Count, r.LastAt.UTC().Format(time.TimeOnly))
	}
	parts := []string{heading, r.Message}
	if !r.isVerdict || (heading == "" && r.Message == "") {
		parts = slices.Insert(parts, 0, r.state)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// The conditions and the Events by which Jobs, Tekton and Argo tell how a run ends.
var (
	verdictConditions = []string{"FailureTarget", "Failed", "SuccessCriteriaMet", "Complete", "Succeeded", "Completed"}
	verdictEvents     = []string{"Completed", "Succeeded", "WorkflowSucceeded", "WorkflowFailed"}
	// bareVerdicts add nothing to the outcome.
	bareVerdicts = []string{"", "Job completed", "Workflow completed"}
)

// remarksOf merges a condition with what says the same, at the earlier of their times.
func remarksOf(events []archive.Event, conditions []archive.Condition) (remarks []remark) {
	for _, e := range events {
		remarks = append(remarks, remark{Event: e, isVerdict: slices.Contains(verdictEvents, e.Reason)})
	}
	for _, c := range conditions {
		hasEnded := c.Status == "True" || (c.Type == "Succeeded" && c.Status == "False")
		added := remark{
			Event: archive.Event{Reason: c.Reason, Message: c.Message, FirstAt: c.At}, state: c.Type + " is " + c.Status,
			isCondition: true, isVerdict: hasEnded && slices.Contains(verdictConditions, c.Type),
		}
		i := lastIndexFunc(remarks, added.repeats)
		if i < 0 {
			remarks = append(remarks, added)
			continue
		}
		remarks[i].absorb(added)
	}
	return remarks
}

func lastIndexFunc(remarks []remark, matches func(remark) bool) int {
	for i, r := range slices.Backward(remarks) {
		if matches(r) {
			return i
		}
	}
	return -1
}

// repeats allows for an Event whose reason is only "Failed", as Tekton's is.
func (r remark) repeats(other remark) bool {
	if r.Message != other.Message || (r.Reason == "" && r.Message == "") {
		return false
	}
	return r.Reason == other.Reason || (r.Message != "" && isSameMoment(r.FirstAt, latest(other.FirstAt, other.LastAt)))
}

func (r *remark) absorb(condition remark) {
	r.isVerdict = r.isVerdict || condition.isVerdict
	if condition.Reason != "" && r.Count <= 1 {
		r.Reason = condition.Reason
	}
	isEarlier := !condition.FirstAt.IsZero() && condition.FirstAt.Before(r.FirstAt)
	if isEarlier || r.FirstAt.IsZero() {
		r.FirstAt = condition.FirstAt
	}
}

// cutLastWord takes out what only announces the finish, and returns what that adds to the outcome.
func cutLastWord(remarks []remark, r *archive.Record) (others []remark, lastWord string) {
	var words []string
	for _, remark := range remarks {
		isAtFinish := remark.FirstAt.IsZero() || isSameMoment(remark.FirstAt, r.FinishedAt)
		isBare := slices.Contains(bareVerdicts, remark.Message) && (remark.Reason == "" || slices.Contains(verdictEvents, remark.Reason))
		switch {
		case !remark.isVerdict || r.FinishedAt.IsZero():
			others = append(others, remark)
		case isBare:
		case !isAtFinish:
			others = append(others, remark)
		case remark.Reason == r.Outcome || slices.Contains(verdictEvents, remark.Reason):
			words = append(words, remark.Message)
		default:
			words = append(words, remark.String())
		}
	}
	return others, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "; ")
}
