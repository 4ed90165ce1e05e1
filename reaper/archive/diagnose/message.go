package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// maxCause is how many characters a cause may have, and maxName how many of those may name a task.
const (
	maxCause = 300
	maxName  = 80
)

func oneLine(text string) string {
	return shorten(strings.TrimSuffix(strings.Join(strings.Fields(text), " "), "."), maxCause)
}

// shorten takes out the middle, since a message starts with its subject and a chain of errors ends with its reason.
func shorten(text string, most int) string {
	const gap = " ... "
	if len(text) <= most {
		return text
	}
	characters := []rune(text)
	if len(characters) <= most {
		return text
	}
	end := most / 3
	return string(characters[:most-end-len(gap)]) + gap + string(characters[len(characters)-end:])
}

func withDetail(what, detail string) string {
	if strings.TrimSpace(detail) == "" {
		return what
	}
	return what + ": " + detail
}

// wrapper matches a link in a chain of errors that only says who passed the error on.
var wrapper = regexp.MustCompile(`^(?i:rpc error|code = \w+ desc = (failed to|error response|initializing|reading|copying|unable to)|` +
	`failed to |failed open|back-off |ErrImagePull|httpReadSeeker|unexpected status|error response from daemon|error$|` +
	`initializing source|reading manifest|copying system image|pinging container registry|(head|get) "?http|` +
	`OCI runtime|runc create failed|unable to start container|error during container init|container_linux\.go|\S+[/:@]\S+$)`)

// reasonIn is a runtime's chain of errors from the first link that says what is wrong.
func reasonIn(chain string) string {
	links := strings.Split(strings.TrimSuffix(chain, ": unknown"), ": ")
	first := slices.IndexFunc(links, func(link string) bool { return !wrapper.MatchString(link) })
	switch {
	case first >= 0:
		return strings.Join(links[first:], ": ")
	case strings.HasPrefix(chain, "Back-off") && len(links) == 1:
		return ""
	}
	return links[len(links)-1]
}

var (
	// stackFrame is one of Java, .NET or Node.js.
	stackFrame = regexp.MustCompile(`^\s+(at |\.\.\. \d+ )`)
	goPanic    = regexp.MustCompile(`^(panic|fatal error): `)
)

// lastWords is the line of a termination message that has the error, unless it is data for a controller, as Tekton's is.
func lastWords(message string) string {
	if trimmed := strings.TrimSpace(message); strings.HasPrefix(trimmed, "[{") || strings.HasPrefix(trimmed, "{") {
		return ""
	}
	lines := slices.DeleteFunc(strings.Split(logtext.Seen(message), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		return ""
	}
	if i := slices.IndexFunc(lines, goPanic.MatchString); i >= 0 {
		return lines[i]
	}
	// A runtime may add a few lines of its own to the trace that ended it.
	const linesAfterTrace = 6
	isInTrace := false
	for i, line := range slices.Backward(lines) {
		switch {
		case stackFrame.MatchString(line):
			isInTrace = true
		case isInTrace && !strings.HasPrefix(line, "\t"):
			return line
		case !isInTrace && (len(lines)-i > linesAfterTrace || namesError.MatchString(line)):
			return lines[len(lines)-1]
		}
	}
	if isInTrace {
		return ""
	}
	return lines[len(lines)-1]
}

var namesError = regexp.MustCompile(`^\S.*(?i:error|fail|fatal|exception)|^(?i:error|fail|fatal)`)
