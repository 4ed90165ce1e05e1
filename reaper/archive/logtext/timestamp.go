package logtext

import (
	"bytes"
	"time"
)

// CutTimestamp splits a line of pods/log. Every real line starts with a time, and
// the error texts that a kubelet sends in a log's place do not.
func CutTimestamp(line []byte) (timestamp, text []byte, ok bool) {
	const shortest, longest = len("2006-01-02T15:04:05Z"), len("2006-01-02T15:04:05.999999999-07:00")
	end := bytes.IndexByte(line[:min(len(line), longest+1)], ' ')
	if end < shortest || line[4] != '-' || line[10] != 'T' || line[13] != ':' {
		return nil, line, false
	}
	return line[:end], line[end+1:], true
}

// CutTime is CutTimestamp with the time parsed. For a line that has none, it returns zero and all of the line.
func CutTime(line []byte) (at time.Time, text []byte) {
	timestamp, text, ok := CutTimestamp(line)
	if !ok {
		return time.Time{}, line
	}
	at, err := time.Parse(time.RFC3339Nano, string(timestamp))
	if err != nil {
		return time.Time{}, line
	}
	return at, text
}
