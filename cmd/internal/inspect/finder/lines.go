package finder

import (
	"bufio"
	"errors"
	"io"
	"time"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// EachLine visits the lines that r asks for, each with its time and newline. visit is told if no further line is at hand.
func (l *Log) EachLine(r LogRequest, visit func(line []byte, idle bool)) (err error) {
	lines := bufio.NewReader(l)
	var tail [][]byte
	early := l.Stored != nil && !r.Since.IsZero()
	for err == nil {
		var line []byte
		line, err = lines.ReadBytes('\n')
		early = early && isBefore(line, r.Since)
		switch {
		case len(line) == 0 || early:
		case r.Tail < 0 || l.Stored == nil && r.Follow:
			visit(line, lines.Buffered() == 0)
		default:
			tail = append(tail, line)
			tail = tail[max(len(tail)-r.Tail, 0):]
		}
	}
	for _, line := range tail {
		visit(line, false)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func isBefore(line []byte, since time.Time) bool {
	at, _ := logtext.CutTime(line) // A line with no time goes with the one before it.
	return at.Before(since)
}
