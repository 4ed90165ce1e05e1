package failing

import (
	"bytes"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Gist is the failing line of a short text, such as a termination message, or else its last line.
// It is empty if the text has only the end of a stack trace.
func Gist(message string) string {
	end := line{window: []byte(logtext.Seen(message) + "\n"), number: 1}
	var found suspects
	for ; end.exists(); end = end.below() {
		if !isExitStatus(end.words()) {
			found.consider(end)
		}
	}
	if ranked := found.ranked(end.number - 1); len(ranked) > 0 {
		return ranked[0].gist()
	}
	for l := end.above(); l.exists(); l = l.above() {
		switch words := l.words(); {
		case isFrame(words):
			return ""
		case len(words) > 0 && !isExitStatus(words):
			return string(l.trimmed())
		}
	}
	return ""
}

// gist has the announcement too, since no excerpt comes with it.
func (s *suspect) gist() string {
	text := string(bytes.TrimPrefix(s.line.trimmed(), []byte("---> ")))
	if above := s.line.above().words(); s.rule.pointsTo != nil && isAnnouncement(above) {
		return string(above) + " " + text
	}
	return text
}

// isExitStatus is true of what "go run" adds. It says no more than the container's exit code.
func isExitStatus(words []byte) bool {
	return string(bytes.TrimRight(words, "0123456789")) == "exit status "
}
