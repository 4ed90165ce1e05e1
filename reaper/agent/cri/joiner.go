package cri

import (
	"bytes"
	"time"
)

const (
	// LongRecord is the length from which a record is taken in parts. A runtime can be set to split no line.
	LongRecord = 128 << 10
	// maxHeld bounds the lines that wait for the end of the other stream's.
	maxHeld = 1 << 20
)

// Joiner joins the pieces of each stream's lines, in the order in which the lines began.
// Its exported fields are all that it needs to go on after a restart.
type Joiner struct {
	// Open is the stream whose line has been begun in the text.
	Open Stream `json:"open,omitempty"`
	// Held is what the other stream has printed since, and HeldOpen is that stream if its own line is unfinished too.
	Held     []byte `json:"held,omitempty"`
	HeldOpen Stream `json:"heldOpen,omitempty"`
	// Long is set between the parts of a long record.
	Long *Remainder `json:"long,omitempty"`
	// Damaged counts the records that were torn or malformed.
	Damaged int `json:"damaged,omitempty"`
	// FirstAt is the time of the first record.
	FirstAt time.Time `json:"firstAt,omitzero"`

	parser parser
}

// Remainder is what the header of a long record said. That of a malformed one has no stream.
type Remainder struct {
	Stream   Stream `json:"stream"`
	EndsLine bool   `json:"endsLine"`
}

// Append adds the text of records to text, and returns how much of records it has used.
// What is left is the start of a record, and shorter than LongRecord.
func (j *Joiner) Append(text, records []byte) (_ []byte, used int) {
	for {
		rest := records[used:]
		end := bytes.IndexByte(rest, '\n')
		switch {
		case end >= 0:
			text = j.take(text, rest[:end], true)
			used += end + 1
		case len(rest) >= LongRecord || len(rest) > 0 && j.Long != nil:
			return j.take(text, rest, false), len(records)
		default:
			return text, used
		}
	}
}

// EndFile takes what Append has left of a file to which nothing will be added. It keeps the text of a torn record.
func (j *Joiner) EndFile(text, rest []byte) []byte {
	damaged := j.Damaged
	if len(rest) > 0 {
		text = j.take(text, rest, false)
	}
	if j.Long != nil && j.Long.Stream != NoStream {
		j.Damaged = damaged + 1
		if j.Long.EndsLine {
			text = j.add(text, &record{stream: j.Long.Stream, endsLine: true})
		}
	}
	j.Long = nil
	return text
}

// Flush adds what is held, at the end of a log.
func (j *Joiner) Flush(text []byte) []byte { return j.release(text) }

// Break ends any open line, before a gap in the records.
func (j *Joiner) Break(text []byte) []byte {
	text = j.release(text)
	if j.Open != NoStream {
		text = append(text, '\n')
	}
	j.Open = NoStream
	j.Long = nil
	return text
}

// take adds a record, or a part of one unless that reaches the record's newline.
func (j *Joiner) take(text, part []byte, reachesEnd bool) []byte {
	var r record
	if j.Long != nil {
		r = record{stream: j.Long.Stream, text: part, endsLine: j.Long.EndsLine}
		j.Long = nil
	} else if !j.parser.parse(part, &r) {
		r = j.salvage(part)
	}
	if j.FirstAt.IsZero() && r.timestamp != nil {
		j.FirstAt, _ = time.Parse(time.RFC3339Nano+" ", string(r.timestamp)) // The parser has printed it.
	}
	if !reachesEnd {
		j.Long = &Remainder{Stream: r.stream, EndsLine: r.endsLine}
		r.endsLine = false
	}
	if r.stream == NoStream {
		return text
	}
	return j.add(text, &r)
}

// salvage takes a line that is malformed. It returns a record with no stream if none is in that.
func (j *Joiner) salvage(line []byte) (r record) {
	j.Damaged++
	if !j.parser.salvage(line, &r) {
		return record{}
	}
	return r
}

func (j *Joiner) add(text []byte, r *record) []byte {
	if j.Open != NoStream && j.Open != r.stream {
		j.Held, j.HeldOpen = appendPiece(j.Held, j.HeldOpen, r)
		if len(j.Held) > maxHeld {
			return j.release(text)
		}
		return text
	}
	text, j.Open = appendPiece(text, j.Open, r)
	if j.Open == NoStream && len(j.Held) > 0 {
		return j.release(text)
	}
	return text
}

// appendPiece takes and returns the stream whose line is open in text.
func appendPiece(text []byte, open Stream, r *record) ([]byte, Stream) {
	if open == NoStream {
		// Neither an empty piece, nor the end of a torn record that had no text, begins a line.
		if len(r.text) == 0 && !r.endsLine || r.timestamp == nil {
			return text, NoStream
		}
		text = append(text, r.timestamp...)
	}
	text = append(text, r.text...)
	if r.endsLine {
		return append(text, '\n'), NoStream
	}
	return text, r.stream
}

// release adds what is held. Within an open line it does so as a kubelet does, with no time and no newline between.
func (j *Joiner) release(text []byte) []byte {
	if len(j.Held) == 0 {
		return text
	}
	held := j.Held
	if j.Open != NoStream {
		_, held, _ = bytes.Cut(held, []byte(" "))
	}
	j.Open = j.HeldOpen
	j.Held = nil
	j.HeldOpen = NoStream
	return append(text, held...)
}
