package diagnose

import (
	"encoding/json"
	"strings"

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
