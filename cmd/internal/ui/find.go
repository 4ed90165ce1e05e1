package ui

import (
	"errors"
	"fmt"
	"regexp"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// finding is the search for a text in one log.
type finding struct {
	Query string
	// Link is that of the attempt, with the search.
	Link link
	// Count is that of the matching lines, and Ordinal the place among them of the one that is marked, or zero.
	Count, Ordinal int
	Previous, Next link

	grep       logtext.Grep
	expression *regexp.Regexp
}

// finding is nil if the address has no text to look for. That is plain, and in any case, unless a search of all logs led here.
func (v *visit) finding(log link) (*finding, error) {
	f := &finding{Query: v.here.Get("q"), Link: log}
	if f.Query == "" {
		return nil, nil
	}
	for _, parameter := range []string{"q", "regexp", "case"} {
		f.Link = f.Link.With(parameter, v.here.Get(parameter))
	}
	f.grep = logtext.Grep{Pattern: f.Query, Fixed: v.parameter("regexp") == "", IgnoreCase: v.parameter("case") == ""}
	var err error
	f.expression, err = f.grep.Compile()
	if err != nil {
		return nil, mistakeError{err}
	}
	return f, nil
}

// matchesFrom returns those that a search can hold, from a line on.
func (r *logReading) matchesFrom(line int) (logtext.Found, error) {
	grep := r.pane.Find.grep
	grep.From = line
	found, err := r.logFinder().Grep(r.ctx, r.pod, r.attempt, grep)
	r.stored = found.Stored
	r.pane.Find.Count = found.Count
	return found.Found, err
}

// findMatch marks the match after or before a line, unless the address names its own lines. It wraps around at the log's ends.
func (r *logReading) findMatch(wanted place) (place, error) {
	after, afterErr := r.number("after")
	before, beforeErr := r.number("before")
	if err := errors.Join(afterErr, beforeErr); err != nil || r.parameter("part") != "" {
		return wanted, err
	}
	var m match
	var err error
	if before > 0 {
		m, err = r.matchBefore(before)
	} else {
		m, err = r.matchFrom(max(after+1, wanted.first))
	}
	find := r.pane.Find
	at := m.line
	switch {
	case wanted.isEmpty():
		wanted.first = m.line
		find.Ordinal = m.ordinal
	case wanted.first == m.line:
		find.Ordinal = m.ordinal
	default:
		at = max(wanted.first, wanted.From, wanted.To)
	}
	find.Previous = find.Link.withNumber("before", at)
	find.Next = find.Link.withNumber("after", at)
	return wanted, err
}

// match is zero if there is none. Its ordinal counts from 1.
type match struct{ line, ordinal int }

func (r *logReading) matchFrom(line int) (match, error) {
	found, err := r.matchesFrom(line)
	if err == nil && len(found.Lines) == 0 && found.Count > 0 {
		found, err = r.matchesFrom(1)
	}
	if err != nil || len(found.Lines) == 0 {
		return match{}, err
	}
	return match{line: found.Lines[0].Number, ordinal: found.Before + 1}, nil
}

func (r *logReading) matchBefore(line int) (last match, _ error) {
	for {
		found, err := r.matchesFrom(last.line + 1)
		for i, candidate := range found.Lines {
			// If the first is not before the line, the last of all is wanted.
			if candidate.Number >= line && last.line > 0 && last.line < line {
				return last, err
			}
			last = match{line: candidate.Number, ordinal: found.Before + i + 1}
		}
		if err != nil || !found.Clipped {
			return last, err
		}
	}
}

// addMatches shows only the lines that match.
func (r *logReading) addMatches(from int) error {
	found, err := r.matchesFrom(from)
	if err != nil {
		return err
	}
	pane := r.pane
	lines := found.Lines[:min(len(found.Lines), shownLines)]
	pane.Lines = foundLines(lines, pane.Find.expression, pane.Find.Link)
	pane.Note = output.Count(found.Count, "matching line")
	if found.Before+len(lines) < found.Count {
		pane.Later = new(pane.Find.Link.With("only", onlyMatches).withNumber("from", lines[len(lines)-1].Number+1))
	}
	return nil
}

// maxKinds bounds the memory of a comparison with the last success.
const maxKinds = 200_000

var errNoBaseline = errors.New("there is nothing to compare it with")

// addNewLines shows only the lines of a kind that the last success did not print.
func (r *logReading) addNewLines(from int) error {
	baseline, err := r.logFinder().Baseline(r.ctx, r.pod, r.attempt.Container, r.now)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoBaseline, err)
	}
	log, err := r.logFinder().OpenLog(r.ctx, r.pod, r.attempt.Container, r.attempt.Request())
	if err != nil {
		return err
	}
	defer log.Close()
	r.stored = log.Stored
	const mostBytes = 1 << 20
	var lines []logtext.Line
	var bytes int
	err = logtext.EachLine(log, from, func(line logtext.Line, _ bool) bool {
		if !baseline.IsNewText(line.Text) {
			return true
		}
		if len(lines) == shownLines || bytes > mostBytes {
			r.pane.Later = new(r.pane.Link.With("only", onlyNew).withNumber("from", line.Number))
			return false
		}
		lines = append(lines, line)
		bytes += line.Bytes()
		return true
	})
	r.show(lines)
	r.pane.Note = fmt.Sprintf("Only the lines of a kind that %s, which passed, did not print", baseline.Run)
	return err
}
