package diagnose

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/failing"
)

// lastWords is the line of a termination message that has the error.
func lastWords(message string) string {
	if isData(strings.TrimSpace(message)) {
		return ""
	}
	return failing.Gist(message)
}

// isData is true of a message for a controller, as Tekton's is. It may have been cut short.
func isData(message string) bool {
	isJSON := !strings.Contains(message, "\n") || json.Valid([]byte(message))
	return isJSON && (strings.HasPrefix(message, "[{") || strings.HasPrefix(message, "{"))
}

// quotation matches from an exit code on: as we word it, as Tekton does, and as Argo does. A long cause may have lost its middle.
var quotation = regexp.MustCompile(`(?s)(exited with (?:code )?-?\d+|\(exit code -?\d+\)):.*| \.\.\. .*`)

// plainReason is the reason of a condition, and no message.
var plainReason = regexp.MustCompile(`^\w*$`)

// UnquotedCause is a record's cause without what may be text of a log: a container's last words, and what an unknown engine says.
func UnquotedCause(record *archive.Record) string {
	cause := record.Cause
	var reason string
	if record.Reported != nil {
		reason = record.Reported.Reason
	}
	cause, hasReason := strings.CutSuffix(cause, " ("+reason+")")
	isForeign := record.IsRun() && !isKnownEngine(record.Kind) && record.Outcome != archive.Disrupted
	if isForeign && !plainReason.MatchString(reason) {
		reason = ""
	}
	if isForeign && record.Culprit == nil {
		return cmp.Or(reason, "its status says why")
	}
	unquoted := quotation.ReplaceAllString(cause, "$1")
	if unquoted != cause && strings.HasSuffix(cause, inCrashLoop) {
		unquoted += inCrashLoop
	}
	if hasReason && reason != "" {
		unquoted += " (" + reason + ")"
	}
	return unquoted
}
