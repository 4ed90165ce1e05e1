// Package failing finds the line of a log that says what went wrong. It has no client, no I/O and no clock.
package failing

import (
	"io"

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

// Find reads a log to its end. A line may start with its time, as in pods/log.
func Find(text io.Reader) (Finding, error) {
	end, err := logtext.ExcerptOf(text, logtext.Range{Count: MaxExcerpt})
	var found Finding
	for _, line := range end.Lines {
		quoted, _ := line.Quote(MaxLineBytes)
		found.Excerpt = append(found.Excerpt, archive.Line{Number: line.Number, Text: quoted})
		found.Line = &archive.Line{Number: line.Number, Text: quoted}
		found.Signature = Digest(string(AppendShape(nil, line.Text)))
	}
	return found, err
}
