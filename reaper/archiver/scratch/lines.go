package scratch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// sample is how much of each end of a line is looked at.
const sample = 300

// Line is enough of a line to tell it from any other.
type Line struct {
	// At is zero if the line has no timestamp.
	At time.Time
	// Offset is where it starts, and Length counts its timestamp too.
	Offset, Length int64
	// Start and End are the two ends of its text, without the timestamp.
	Start, End string
}

// Same reports whether two reads gave the same line.
func (l Line) Same(other Line) bool {
	return l.At.Equal(other.At) && l.Length == other.Length && l.Start == other.Start && l.End == other.End
}

// Terminated reports whether the line ends in a newline.
func (l Line) Terminated() bool { return strings.HasSuffix(l.End, "\n") }

// FirstAt is the time of the first line, or zero if there is none.
func (t *Text) FirstAt() time.Time {
	held := t.end
	if t.overwritten > 0 {
		held = t.head()
	}
	start, _ := t.bytes(0, min(held, sample)) // A fault of the disk shows when the text is stored.
	at, _ := logtext.CutTime(start)
	return at
}

// LastLine is the zero Line for an empty text.
func (t *Text) LastLine() (Line, error) {
	offset, err := t.lastLineStart()
	if err != nil {
		return Line{}, err
	}
	start, err := t.bytes(offset, min(offset+sample, t.end))
	if err != nil {
		return Line{}, err
	}
	at, text := logtext.CutTime(start)
	textOffset := offset + int64(len(start)-len(text))
	end, err := t.bytes(max(t.end-sample, textOffset), t.end)
	return Line{At: at, Offset: offset, Length: t.end - offset, Start: string(text), End: string(end)}, err
}

func (t *Text) lastLineStart() (int64, error) {
	to := t.end - 1
	for step := int64(512); to > t.tailStart(); step = min(4*step, cutReach) {
		from := max(to-step, t.tailStart())
		chunk, err := t.bytes(from, to)
		if err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(chunk, '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		to = from
	}
	return t.tailStart(), nil
}

// DropLast removes the line that LastLine returned.
func (t *Text) DropLast(line Line) { t.end = line.Offset }

// Join adds what a read of a later log file has beyond t, and reports whether the two had lines in common.
func (t *Text) Join(later *Text) (overlapped bool, err error) {
	last, err := t.LastLine()
	if err != nil {
		return false, err
	}
	kept, err := later.Kept()
	if err != nil {
		return false, err
	}
	lines := bufio.NewReaderSize(kept.Reader(), cutReach)
	fresh, overlapped, err := skipKnown(lines, last)
	if err != nil || len(fresh) == 0 {
		return overlapped, err
	}
	if last.Length > 0 && !last.Terminated() {
		fresh = append([]byte("\n"), fresh...)
	}
	t.omittedBefore += kept.Omitted()
	_, err = io.Copy(t, io.MultiReader(bytes.NewReader(fresh), lines))
	return overlapped, err
}

// skipKnown reads past the lines up to last, and returns the start of the first that follows.
// In doubt it skips nothing, since a line that shows twice is better than one that is lost.
func skipKnown(lines *bufio.Reader, last Line) (fresh []byte, skipped bool, err error) {
	for midLine := false; ; {
		piece, err := lines.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full && !errors.Is(err, io.EOF) {
			return nil, skipped, err
		}
		if !midLine {
			at, text := logtext.CutTime(piece)
			isLast := at.Equal(last.At) && int64(len(piece)) == last.Length && bytes.HasSuffix(text, []byte(last.End))
			if at.IsZero() || !at.Before(last.At) && !isLast {
				return bytes.Clone(piece), skipped, nil
			}
			skipped = true
			if isLast {
				last = Line{}
			}
		}
		midLine = full
	}
}
