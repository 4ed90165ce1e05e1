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
	second, zone, printedZone string
	timestamp                 []byte
}

// parse takes a line with no newline. The record is valid until the next call.
func (p *parser) parse(line []byte) (r record, ok bool) {
	end := bytes.IndexByte(line, ' ')
	if end < 0 || !p.parseTime(line[:end]) {
		return r, false
	}
	r.timestamp = p.timestamp
	rest := line[end+1:]
	const streamLength = len("stdout ")
	switch string(rest[:min(len(rest), streamLength)]) {
	case "stdout ":
		r.stream = Stdout
	case "stderr ":
		r.stream = Stderr
	default:
		return r, false
	}
	rest = rest[streamLength:]
	// conmon ends an unfinished line with a bare F, which no space follows.
	tags, text, _ := bytes.Cut(rest, []byte(" "))
	// Further tags may follow the first, after a colon.
	if len(tags) == 0 || len(tags) > 1 && tags[1] != ':' {
		return r, false
	}
	r.endsLine = tags[0] == 'F'
	r.text = text
	return r, r.endsLine || tags[0] == 'P'
}

const secondLayout = "2006-01-02T15:04:05"

func (p *parser) parseTime(text []byte) bool {
	if len(text) <= len(secondLayout) {
		return false
	}
	second := text[:len(secondLayout)]
	digits, zone := cutFraction(text[len(secondLayout):])
	if len(zone) == 0 || zone[0] == ',' || zone[0] == '.' {
		return false
	}
	if string(second) != p.second || string(zone) != p.zone {
		at, err := time.Parse(time.RFC3339Nano, string(text))
		if err != nil || at.Format(secondLayout) != string(second) {
			return false
		}
		p.second = string(second)
		p.zone = string(zone)
		p.printedZone = at.Format("Z07:00 ")
	}
	const zeros = "000000000"
	digits = digits[:min(len(digits), len(zeros))]
	printed := p.timestamp[:0]
	printed = append(printed, second...)
	printed = append(printed, '.')
	printed = append(printed, digits...)
	printed = append(printed, zeros[len(digits):]...)
	printed = append(printed, p.printedZone...)
	p.timestamp = printed
	return true
}

// cutFraction takes the digits after a leading dot, of which containerd leaves out the trailing zeros.
func cutFraction(text []byte) (digits, rest []byte) {
	end := 1
	for text[0] == '.' && end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	if end == 1 {
		return nil, text
	}
	return text[1:end], text[end:]
}

var header = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d) std(out|err) [FP] `)

// salvage finds the record that a runtime wrote straight after a torn one, or after the zeros that a crash left.
func (p *parser) salvage(line []byte) (r record, ok bool) {
	at := header.FindIndex(line)
	if at == nil {
		return r, false
	}
	return p.parse(line[at[0]:])
}
