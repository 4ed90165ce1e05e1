// Package failing finds the line of a log that says what went wrong. It has no client, no I/O and no clock.
//
// The table in rules.go sorts lines into kinds, and gives each kind a weight. A line loses weight with its distance from the end,
// and the heaviest wins. docs/failing-line.md tells the rest.
package failing

import (
	"io"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// The bounds of a Finding.
const (
	MaxExcerpt   = 30
	MaxLineBytes = 500
)

// Finding is what one pass over a log has found.
type Finding struct {
	// Line is nil if none stands out.
	Line *archive.Line `json:"failingLine,omitempty"`
	// Excerpt has the surroundings of the likeliest lines, and always the end, in the log's order.
	Excerpt []archive.Line `json:"excerpt,omitempty"`
	// Signature is empty for a log with no text.
	Signature string `json:"signature,omitempty"`
}

const (
	// judgedBytes is how much of a long line counts: half at its start, and half at its end.
	judgedBytes = 4 << 10
	// All lines of a log's tail are judged, and above it those that have a cue. The tail ends at whichever limit comes first.
	tailLines = 200
	tailBytes = 128 << 10
	// windowBytes are gathered before they are skimmed.
	windowBytes = 512 << 10
)

// pass is the state of Find. It holds a window of the log, whose last lines wait until more have come or the log has ended.
type pass struct {
	window []byte
	// next is the first line that has not been looked at. The lines above it are there to be its surroundings.
	next line
	// lastWords is the latest line with text that has left the window.
	lastWords []byte
	ration    ration
	suspects  suspects
}

var windows = sync.Pool{New: func() any { return new([]byte) }}

// Find reads a log to its end. A line may start with its time, as in pods/log. After an error it returns what it has found so far.
func Find(text io.Reader) (Finding, error) {
	room, _ := windows.Get().(*[]byte)
	defer windows.Put(room)
	p := pass{window: (*room)[:0], next: line{number: 1}}
	err := logtext.ReadSeen(text, judgedBytes, p.take)
	*room = p.window
	return p.finish(), err
}

// take skims at the same places however the log is read, so that the result is the same.
func (p *pass) take(lines []byte) {
	for len(p.window)+len(lines) > windowBytes {
		fitting := endOfLine(lines, windowBytes-len(p.window))
		p.window = append(p.window, lines[:fitting]...)
		lines = lines[fitting:]
		p.slide()
	}
	p.window = append(p.window, lines...)
}

func (p *pass) slide() {
	p.skimTo(startWithin(p.window, tailBytes))
	p.ration.windows++
	gone := startOfLast(p.window[:p.next.start], linesAbove)
	p.noteLastWords(p.window[:gone])
	p.window = append(p.window[:0], p.window[gone:]...)
	p.next.start -= gone
}

// skimTo judges the lines that have a cue, up to the start of a line.
func (p *pass) skimTo(end int) {
	p.next.window = p.window
	text := p.window[:end]
	for from := p.next.start; from < end; {
		at := p.ration.cues().next(text, from)
		if at < 0 {
			break
		}
		from = endOfLine(text, at)
		if p.ration.allows(text[at:from]) {
			p.next = p.next.advanceTo(at)
			p.ration.charge(p.next)
			p.judgeNext()
		}
	}
	p.next = p.next.advanceTo(end)
}

func (p *pass) judgeNext() {
	p.suspects.consider(p.next)
	p.next = p.next.below()
}

func (p *pass) finish() Finding {
	// The last window matters most, so it does not pay for the others.
	p.ration = ration{}
	p.skimTo(max(startOfLast(p.window, tailLines), startWithin(p.window, tailBytes)))
	for p.next.exists() {
		p.judgeNext()
	}
	ranked := p.suspects.ranked(p.next.number - 1)
	if len(ranked) == 0 {
		return Finding{Excerpt: excerptOf(nil, p.next), Signature: p.signatureOfEnd()}
	}
	best := ranked[0].line
	quoted := best.quote()
	return Finding{Line: &quoted, Excerpt: excerptOf(ranked, p.next), Signature: ranked[0].signature()}
}

// noteLastWords takes the last line of some that has text. An engine's own line counts only while there is no other.
func (p *pass) noteLastWords(lines []byte) {
	for l := (line{window: lines, start: len(lines)}).above(); l.exists(); l = l.above() {
		text := l.words()
		isOwn := len(text) > 0 && !isEngines(text)
		if isOwn || len(p.lastWords) == 0 {
			p.lastWords = append(p.lastWords[:0], text...)
		}
		if isOwn {
			return
		}
	}
}

func (p *pass) signatureOfEnd() string {
	p.noteLastWords(p.window)
	if len(p.lastWords) == 0 {
		return ""
	}
	return signatureOf(p.lastWords)
}
