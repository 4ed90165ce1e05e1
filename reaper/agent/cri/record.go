// Package cri turns a container runtime's log records into the lines of "kubectl logs --timestamps".
// It has no I/O and no clock.
package cri

import (
	"bytes"
	"regexp"
	"time"
)

// Stream is one of a container's two outputs, or none.
type Stream uint8

// The streams.
const (
	NoStream Stream = iota
	Stdout
	Stderr
)

// record is one line of a log file: TIME STREAM P|F TEXT.
type record struct {
	stream Stream
	// timestamp is as a kubelet prints it, with a space at its end.
	timestamp []byte
	text      []byte
	// endsLine is false for the tag P.
	endsLine bool
}

// parser checks and prints a time once for all the records of one second, since that is most of a record's cost.
type parser struct {
	// zone has the space that follows it.
	zone      string
	timestamp []byte
}

// parse takes a line with no newline. The record is valid until the next call.
func (p *parser) parse(line []byte, r *record) (ok bool) {
	rest, ok := p.cutTime(line)
	const streamLength = len("stdout ")
	if !ok || len(rest) <= streamLength {
		return false
	}
	switch string(rest[:streamLength]) {
	case "stdout ":
		r.stream = Stdout
	case "stderr ":
		r.stream = Stderr
	default:
		return false
	}
	tag := rest[streamLength]
	rest = rest[streamLength+1:]
	switch {
	case len(rest) == 0:
		// conmon ends an unfinished line with a bare F, which no space follows.
	case rest[0] == ' ':
		rest = rest[1:]
	case rest[0] == ':':
		// Further tags follow the first.
		_, rest, _ = bytes.Cut(rest, []byte(" "))
	default:
		return false
	}
	r.timestamp = p.timestamp
	r.text = rest
	r.endsLine = tag == 'F'
	return r.endsLine || tag == 'P'
}

const (
	secondLayout = "2006-01-02T15:04:05"
	noFraction   = "000000000"
)

// cutTime brings p.timestamp up to date, and returns what follows the time and its space.
func (p *parser) cutTime(line []byte) (rest []byte, ok bool) {
	const secondLength = len(secondLayout)
	if len(line) <= secondLength {
		return nil, false
	}
	digits, rest := cutFraction(line[secondLength:])
	isKnown := p.zone != "" && string(line[:secondLength]) == string(p.timestamp[:secondLength]) && hasPrefix(rest, p.zone)
	if !isKnown && !p.learnSecond(line, rest) {
		return nil, false
	}
	fraction := (*[len(noFraction)]byte)(p.timestamp[secondLength+1:])
	*fraction = [len(noFraction)]byte([]byte(noFraction))
	copy(fraction[:], digits)
	return rest[len(p.zone):], true
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// learnSecond checks the time of a line, whose zone starts fromZone.
func (p *parser) learnSecond(line, fromZone []byte) (ok bool) {
	zoneLength := bytes.IndexByte(fromZone, ' ')
	if zoneLength < 1 || fromZone[0] == ',' || fromZone[0] == '.' {
		return false
	}
	at, err := time.Parse(time.RFC3339Nano, string(line[:len(line)-len(fromZone)+zoneLength]))
	if err != nil || at.Format(secondLayout) != string(line[:len(secondLayout)]) {
		return false
	}
	p.zone = string(fromZone[:zoneLength+1])
	// A copy of the Joiner may still have the earlier one.
	p.timestamp = at.AppendFormat(nil, secondLayout+"."+noFraction+"Z07:00 ")
	return true
}

// cutFraction takes the digits after a leading dot, of which containerd leaves out the trailing zeros.
func cutFraction(text []byte) (digits, rest []byte) {
	if text[0] != '.' {
		return nil, text
	}
	end := 1
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end == 1 {
		return nil, text
	}
	return text[1:end], text[end:]
}

var header = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d) std(out|err) [FP] `)

// salvage finds the record that a runtime wrote straight after a torn one, or after the zeros that a crash left.
func (p *parser) salvage(line []byte, r *record) (ok bool) {
	at := header.FindIndex(line)
	return at != nil && p.parse(line[at[0]:], r)
}
