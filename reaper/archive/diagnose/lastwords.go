package diagnose

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

var (
	// filler is an empty line, or one that a runtime or a library adds to any error.
	filler = regexp.MustCompile(`^(\s*$|note: |Stack trace:$|\s*--- End of |\s+thrown in |\(Background on this error|\(Use .node |` +
		`exit status \d+$)`)
	// stackFrame is one of Java, .NET, Node.js, Ruby, PHP or Rust. Their errors come before the frames, and Python's after them.
	stackFrame  = regexp.MustCompile(`^\s+(at |from \S+:\d+|\.\.\. \d+ )|^#\d+ (/|\{main\})`)
	pythonFrame = regexp.MustCompile(`^\s+File ".*", line \d+`)
	goFrame     = regexp.MustCompile(`^\t\S+\.(go|s):\d+`)
	goPanic     = regexp.MustCompile(`^(panic|fatal error): `)
	rustPanic   = regexp.MustCompile(`^thread '.*' (\(\d+\) )?panicked at `)
	exception   = regexp.MustCompile(`(Error|Exception)\b|^Caused by: `)
	namesError  = regexp.MustCompile(`^\S.*(?i:error|fail|fatal|exception)|^(?i:error|fail|fatal)`)
)

// nearTrace is how many lines an error's text may have, or a runtime may add to the trace that ended it.
const nearTrace = 6

// lastWords is the line of a termination message that has the error.
func lastWords(message string) string {
	lines := slices.DeleteFunc(strings.Split(logtext.Seen(message), "\n"), filler.MatchString)
	if len(lines) == 0 || isData(strings.TrimSpace(message)) {
		return ""
	}
	if i := slices.IndexFunc(lines, goPanic.MatchString); i >= 0 {
		return lines[i]
	}
	if i := slices.IndexFunc(lines, rustPanic.MatchString); i >= 0 {
		if strings.HasSuffix(lines[i], ":") && i+1 < len(lines) {
			return lines[i] + " " + lines[i+1]
		}
		return lines[i]
	}
	last := lines[len(lines)-1]
	if goFrame.MatchString(last) {
		// The kubelet has cut off the panic.
		return ""
	}
	// Node.js prints all of an error's properties, and then its own version.
	isNodes := strings.HasPrefix(last, "Node.js v")
	for i, line := range slices.Backward(lines) {
		switch {
		case stackFrame.MatchString(line):
			return errorAbove(lines[:i])
		case pythonFrame.MatchString(line):
			return errorBelow(lines[i:])
		case isNodes:
		case namesError.MatchString(line) && exception.MatchString(line):
			return line
		case namesError.MatchString(line) || len(lines)-i > nearTrace:
			return last
		}
	}
	if isNodes {
		return errorAbove(lines[:len(lines)-1])
	}
	return last
}

// isData is true of a message for a controller, as Tekton's is. It may have been cut short.
func isData(message string) bool {
	isJSON := !strings.Contains(message, "\n") || json.Valid([]byte(message))
	return isJSON && (strings.HasPrefix(message, "[{") || strings.HasPrefix(message, "{"))
}

// errorAbove takes the lines up to a trace's last frame. It returns the first line of the error's text, which may have several.
func errorAbove(lines []string) string {
	var text []string
	for _, line := range slices.Backward(lines) {
		isFrame := stackFrame.MatchString(line) || strings.HasPrefix(line, "\t")
		if (isFrame && len(text) > 0) || len(text) == nearTrace {
			break
		}
		if !isFrame {
			text = append(text, line)
		}
	}
	if len(text) == 0 {
		return ""
	}
	nearest := max(slices.IndexFunc(text, exception.MatchString), 0)
	return strings.TrimLeft(text[nearest], " ->")
}

// errorBelow takes the lines from a traceback's last frame.
func errorBelow(lines []string) string {
	i := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, " ") })
	if i < 0 {
		return ""
	}
	return lines[i]
}
