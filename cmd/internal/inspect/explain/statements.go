package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
)

// statement is what a controller said, in an Event, in conditions, or in both.
type statement struct {
	archive.Event
	// state is a condition's, such as "Suspended is True".
	state       string
	isCondition bool
	// isVerdict says that it tells how the run ends.
	isVerdict bool
}

func (s statement) String() string {
	heading := s.Reason
	switch {
	case s.Count > 1 && s.LastAt.Unix() <= s.FirstAt.Unix():
		heading += fmt.Sprintf(" (%d times)", s.Count)
	case s.Count > 1:
		heading += fmt.Sprintf(" (%d times, until %s)", s.Count, s.LastAt.UTC().Format(time.TimeOnly))
	}
	parts := []string{heading, s.Message}
	if !s.isVerdict || (heading == "" && s.Message == "") {
		parts = slices.Insert(parts, 0, s.state)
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

// statementsOf merges a condition with what says the same, at the earlier of their times.
func statementsOf(events []archive.Event, conditions []archive.Condition) (statements []statement) {
	for _, e := range events {
		statements = append(statements, statement{Event: e, isVerdict: slices.Contains(verdictEvents, e.Reason)})
	}
	for _, c := range conditions {
		hasEnded := c.Status == "True" || (c.Type == "Succeeded" && c.Status == "False")
		added := statement{
			Event: archive.Event{Reason: c.Reason, Message: c.Message, FirstAt: c.At}, state: c.Type + " is " + c.Status,
			isCondition: true, isVerdict: hasEnded && slices.Contains(verdictConditions, c.Type),
		}
		i := lastIndexFunc(statements, added.repeats)
		if i < 0 {
			statements = append(statements, added)
			continue
		}
		statements[i].absorb(added)
	}
	return statements
}

func lastIndexFunc(statements []statement, matches func(statement) bool) int {
	for i, s := range slices.Backward(statements) {
		if matches(s) {
			return i
		}
	}
	return -1
}

// repeats allows for an Event whose reason is only "Failed", as Tekton's is.
func (s statement) repeats(other statement) bool {
	if s.Message != other.Message || (s.Reason == "" && s.Message == "") {
		return false
	}
	return s.Reason == other.Reason || (s.Message != "" && isSameMoment(s.FirstAt, latest(other.FirstAt, other.LastAt)))
}

func (s *statement) absorb(condition statement) {
	s.isVerdict = s.isVerdict || condition.isVerdict
	if condition.Reason != "" && s.Count <= 1 {
		s.Reason = condition.Reason
	}
	isEarlier := !condition.FirstAt.IsZero() && condition.FirstAt.Before(s.FirstAt)
	if isEarlier || s.FirstAt.IsZero() {
		s.FirstAt = condition.FirstAt
	}
}

// cutLastWord takes out what only announces the finish, and returns what that adds to the outcome.
func cutLastWord(statements []statement, r *archive.Record) (others []statement, lastWord string) {
	var words []string
	for _, s := range statements {
		isAtFinish := s.FirstAt.IsZero() || isSameMoment(s.FirstAt, r.FinishedAt)
		isBare := slices.Contains(bareVerdicts, s.Message) && (s.Reason == "" || slices.Contains(verdictEvents, s.Reason))
		switch {
		case !s.isVerdict || r.FinishedAt.IsZero():
			others = append(others, s)
		case isBare:
		case !isAtFinish:
			others = append(others, s)
		case s.Reason == r.Outcome || slices.Contains(verdictEvents, s.Reason):
			words = append(words, s.Message)
		default:
			words = append(words, s.String())
		}
	}
	return others, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "; ")
}
