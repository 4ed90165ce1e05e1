package ui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/stamp"
)

// instant names a line by its time. Unlike its number, that stays the same when its node rotates the log, and when the log is saved.
type instant struct {
	At time.Time
	// Nth counts the lines just before it that have the same time.
	Nth int
}

func (i instant) next(at time.Time) instant {
	if at.Equal(i.At) {
		return instant{At: at, Nth: i.Nth + 1}
	}
	return instant{At: at}
}

// String is empty for a line with no time.
func (i instant) String() string {
	switch {
	case i.At.IsZero():
		return ""
	case i.Nth == 0:
		return strconv.FormatInt(i.At.UnixNano(), 10)
	}
	return fmt.Sprint(i.At.UnixNano(), ".", i.Nth)
}

// instant is zero if the address has none.
func (v *visit) instant() (instant, error) {
	if v.parameter("at") == "" {
		return instant{}, nil
	}
	typedTime, typedNth, _ := strings.Cut(v.parameter("at"), ".")
	nanoseconds, timeErr := strconv.ParseInt(typedTime, 10, 64)
	nth, nthErr := strconv.ParseUint(cmp.Or(typedNth, "0"), 10, 20)
	if errors.Join(timeErr, nthErr) != nil {
		return instant{}, mistakef("at: %s does not name a line", stamp.Quote(v.parameter("at")))
	}
	return instant{At: time.Unix(0, nanoseconds), Nth: int(nth)}, nil
}

// place is where in a log an address leads.
type place struct {
	// From and To are zero unless it names the lines to load.
	From, To int
	// first and last are the lines to mark, or zero. The instant, unless it is zero, overrules first.
	first, last int
	instant
	// atEnd says that the end was asked for.
	atEnd bool
}

func (p place) isEmpty() bool { return p == place{} }

func (v *visit) place() (p place, err error) {
	first, last, isRange := strings.Cut(v.parameter("line"), "-")
	var errs [5]error
	p.first, errs[0] = numberIn("line", first)
	p.last, errs[1] = numberIn("line", last)
	p.From, errs[2] = v.number("from")
	p.To, errs[3] = v.number("to")
	p.instant, errs[4] = v.instant()
	p.atEnd = v.parameter("end") != ""
	if isRange && (p.first == 0 || p.last < p.first) {
		return p, mistakef("line: %s is neither a line nor a range such as 10-20", stamp.Quote(v.parameter("line")))
	}
	return p, errors.Join(errs[:]...)
}

func (p place) lines() logtext.Range {
	lines := logtext.Range{From: p.From, To: p.To, Count: shownLines}
	if p.first > 0 && p.From == 0 && p.To == 0 {
		lines.From = max(p.first-linesAbove, 1)
	}
	return lines
}

// excerptAt moves the place to where its instant is now. It marks no line rather than another.
func (r *logReading) excerptAt(p *place) (*logtext.Excerpt, error) {
	p.last = max(p.last, p.first)
	found, err := r.excerpt(p.lines())
	if err != nil || p.At.IsZero() || p.first == 0 {
		return found, err
	}
	if slices.ContainsFunc(found.Lines, func(line logtext.Line) bool { return line.Number == p.first && line.At.Equal(p.At) }) {
		return found, nil
	}
	number, err := r.numberOf(p.instant, found.Total)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		r.pane.Caveats = append(r.pane.Caveats, r.whyLineIsAbsent(p.At))
		*p = place{}
	} else {
		*p = place{first: number, last: number + p.last - p.first}
	}
	return r.excerpt(p.lines())
}

func (r *logReading) whyLineIsAbsent(at time.Time) string {
	line := "the line of this link, from " + at.UTC().Format(time.RFC3339)
	if r.stored == nil {
		return line + ", is no longer in the file that its node serves; if the pod is archived, the link works again then"
	}
	return line + ", is not in this log"
}

// numberOf halves the log until it has the line, and returns zero if that has none. Two streams can be a little out of order.
func (r *logReading) numberOf(wanted instant, total int) (int, error) {
	const overlap = logtext.SureLines / 2
	for low, high := 1, total; low <= high; {
		middle := (low + high) / 2
		found, err := r.excerpt(logtext.Range{From: max(middle-overlap, 1), Count: logtext.MaxLines})
		if err != nil || len(found.Lines) == 0 {
			return 0, err
		}
		lines := found.Lines
		i := slices.IndexFunc(lines, func(line logtext.Line) bool { return line.At.Equal(wanted.At) })
		last := lines[len(lines)-1]
		switch {
		case i > 0, i == 0 && lines[0].Number == 1:
			return lines[i].Number + wanted.Nth, nil
		case i < 0 && last.At.Before(wanted.At):
			low = max(last.Number, middle) + 1
		default:
			high = middle - 1
		}
	}
	return 0, nil
}
