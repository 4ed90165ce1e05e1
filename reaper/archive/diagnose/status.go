package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// runStatus is what a run says of itself, while an engine reads it.
type runStatus struct {
	archive.Reported
	hasEnded, isCancelled bool
	// refusal is why the API server does not admit its pods.
	refusal string
}

// messageFields are where the kinds that have no telling condition say what went wrong.
var messageFields = []string{"status.message", "status.applicationState.errorMessage", "status.state.message", "status.error.message"}

// report notes in a record what the run's own objects say.
func (r Run) report(record *archive.Record) {
	var status runStatus
	if record.Outcome == archive.Failed {
		status = statusOf(r.Kind, record.Conditions, r.message())
		phase, _, _ := unstructured.NestedString(r.Object.Object, "status", "phase") // Another type is no phase.
		status.isCancelled = status.isCancelled || phase == "Cancelled"
	}
	status.refusal = r.refusal(record.Outcome != "")
	engineOfKind(r.Kind).read(r, &status)
	switch record.Outcome {
	case archive.Ended:
		return
	case archive.Disrupted:
		status.Cause = wasDeleted
		status.Reason = wasDeleted
	}
	// A run whose pods were refused can only say that it ran out of time.
	if status.refusal != "" {
		status.Cause = strings.TrimPrefix(status.Cause+"; "+status.refusal, "; ")
	}
	status.Cause = oneLine(status.Cause)
	status.Reason = archive.Shorten(oneLine(status.Reason), maxName)
	status.Failure = oneLine(status.Failure)
	record.Reported = &status.Reported
	record.Cancelled = status.isCancelled
}

func (r Run) message() (text string) {
	for _, field := range messageFields {
		message, _, _ := unstructured.NestedString(r.Object.Object, strings.Split(field, ".")...) // Another type is no message.
		text = cmp.Or(text, message)
	}
	return text
}

var (
	// emptyReasons say no more than that there is a culprit.
	emptyReasons   = []string{"Failed", "StepFailed", "SidecarFailed", "FailureIgnored"}
	timeoutReasons = []string{"DeadlineExceeded", "TaskRunTimeout", "PipelineRunTimeout"}
	cancelReasons  = []string{"Cancelled", "TaskRunCancelled", "PipelineRunCancelled", "CancelledRunFinally", "StoppedRunFinally"}
)

// statusOf is for a run that has failed. It takes only what the records of earlier releases have too.
func statusOf(kind stamp.Kind, conditions []archive.Condition, message string) runStatus {
	status := runStatus{hasEnded: true}
	for _, c := range conditions {
		hasFailed := c.Type == "Failed" && c.Status == "True"
		hasNotSucceeded := c.Type == "Succeeded" && c.Status == "False"
		if hasFailed || hasNotSucceeded {
			status.Cause = strings.TrimPrefix(withDetail(c.Reason, c.Message), ": ")
			status.Reason = c.Reason
		}
	}
	switch {
	case slices.Contains(emptyReasons, status.Reason):
		status.Reason = ""
	case status.Reason == "" && !isKnownEngine(kind):
		// Nothing says that its pods know as much.
		status.Reason = archive.Shorten(message, maxName)
	}
	status.Cause = cmp.Or(status.Cause, message, "it failed, and its status does not say why")
	status.TimedOut = slices.Contains(timeoutReasons, status.Reason)
	status.isCancelled = slices.Contains(cancelReasons, status.Reason) || strings.HasPrefix(message, "Stopped with strategy")
	return status
}

// namedFailure is one that a run's status names.
type namedFailure struct {
	culprit archive.Culprit
	text    string
	at      time.Time
	// wasCutShort says that the run's timeout ended it, and wasRefused that it had no pod by then.
	isHandler, mayBeTolerated, wasCutShort, wasRefused bool
}

func (f namedFailure) rank() int {
	return rankIf(f.isHandler, handlerRank) + rankIf(f.mayBeTolerated, toleratedRank) + rankIf(!f.wasCutShort, 1) +
		rankIf(!f.wasRefused, 1)
}

func (s *runStatus) blameFirst(failures []namedFailure) {
	if len(failures) == 0 {
		return
	}
	first := slices.MinFunc(failures, func(a, b namedFailure) int { return cmp.Or(a.rank()-b.rank(), a.at.Compare(b.at)) })
	s.Culprit = first.culprit
	s.Failure = first.text
}
