package diagnose

import (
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

// UnquotedCause is a record's cause without the container's last words, which may be a line of its log.
func UnquotedCause(record *archive.Record) string {
	cause := quotation.ReplaceAllString(record.Cause, "$1")
	if cause != record.Cause && record.Reported != nil && record.Reported.Reason != "" {
		cause += " (" + record.Reported.Reason + ")"
	}
	return cause
}
