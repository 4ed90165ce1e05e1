package ui

import (
	"time"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

const (
	// disorder is how far a line's time may be ahead of a later line's, since a container has two streams.
	disorder = time.Second
	// mostHeld bounds the lines that wait for the seam.
	mostHeld = 200
)

// seam joins a stream of lines to those that a page has.
type seam struct {
	// last is the page's last line, and number what the page calls it. last is zero once the stream has passed it.
	last   instant
	number int
	// before is the line that the stream had just before the page's last.
	before instant
	// held are later than last. They are the page's own if that still comes.
	held []logtext.Line
}

// since is where the stream must start. It is zero for a page with no lines.
func (s *seam) since() time.Time {
	if s.last.At.IsZero() {
		return time.Time{}
	}
	return s.last.At.Add(-disorder).Truncate(time.Second)
}

// pass takes the stream's next line, and returns those that the page is to get now, with its numbers.
// The first is the page's last again, unless the stream lacks that.
func (s *seam) pass(line logtext.Line) (_ []logtext.Line, afterGap bool) {
	switch here := s.before.next(line.At); {
	case line.At.IsZero():
		// That is a kubelet's error text.
		return nil, false
	case s.last.At.IsZero():
		s.number++
	case here.At.Equal(s.last.At) && here.Nth == s.last.Nth:
		s.last = instant{}
		s.held = nil
	case !here.At.After(s.last.At):
		s.before = here
		return nil, false
	default:
		s.held = append(s.held, line)
		if here.At.Sub(s.last.At) > disorder || len(s.held) == mostHeld {
			return s.release()
		}
		s.before = here
		return nil, false
	}
	line.Number = s.number
	return []logtext.Line{line}, false
}

// release gives up on the page's last line.
func (s *seam) release() (lines []logtext.Line, afterGap bool) {
	lines = s.held
	for i := range lines {
		s.number++
		lines[i].Number = s.number
	}
	s.held = nil
	s.last = instant{}
	s.before = instant{}
	return lines, true
}
