package ui

import (
	"errors"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// shownLines is how many a page loads at once, and linesAbove how many of them come before a line that is linked to.
const (
	shownLines = 500
	linesAbove = min(32, logtext.SureLines-1)
)

// logPane is a part of one attempt's log, or the lines of it that match.
type logPane struct {
	Lines []logLine
	Total int
	// Link is that of the attempt. It names all that a later pod or attempt would change.
	Link, Download link
	// Earlier and Later are nil at the log's ends.
	Earlier, Later *link
	// Query is empty unless the lines are those that match.
	Query   string
	Matches int
	Clipped bool
	// State is empty for a log that comes from its node.
	State   archive.State
	Caveats []string
	Problem *problem
	// AtEnd says that the pane opens at its last line.
	AtEnd bool
}

type logLine struct {
	Number int
	At     time.Time
	Link   link
	// Spans are made as the page is sent, since they can take many times the text's memory. A pen needs its lines once, in order.
	Spans   iter.Seq[span]
	Omitted int64
	// Marked is the line that was linked to. AfterGap says that the one before it is not shown.
	Marked, AfterGap bool
}

func later(split func() []span) iter.Seq[span] {
	return func(yield func(span) bool) { slices.Values(split())(yield) }
}

// Parameters are those of the attempt, for a form.
func (p *logPane) Parameters() url.Values { return p.Link.query }

// logFinder says nothing on the side, since the pane shows a log's caveats itself.
func (v *visit) logFinder() *finder.Finder { return v.finder.Telling(nil) }

// logPane fails only for a mistake in the address.
func (v *visit) logPane(pod *finder.Pod, record *archive.Record, attempt finder.Attempt) (*logPane, error) {
	lines, marked, err := v.lineRange()
	if err != nil {
		return nil, err
	}
	parameter := attemptParameter(attempt.Number, attempt.Previous)
	all := record.AllLogs()
	if i := slices.IndexFunc(all, func(log archive.Log) bool { return isAttempt(log, attempt) }); i >= 0 {
		parameter = attemptParameter(all[i].Attempt, all[i].Previous)
	}
	pane := &logPane{Query: v.here.Get("q")}
	pane.Link = podLink(v.namespace, pod.Name, pod.UID).With("container", attempt.Container).With("attempt", parameter)
	pane.Download = pane.Link.child("log")
	var stored *archive.Log
	if pane.Query != "" {
		stored, err = v.addMatches(pane, pod, attempt)
	} else {
		stored, err = v.addLines(pane, pod, attempt, lines, marked)
	}
	if err != nil {
		pane.Problem = v.logProblemOf(err)
	} else if stored != nil {
		pane.State = stored.State
		pane.Caveats = stored.Caveats()
	}
	return pane, nil
}

func (v *visit) logProblemOf(err error) *problem {
	p := v.problemOf(err)
	switch {
	case errors.Is(err, finder.ErrNeverStarted):
		return &problem{Title: "This container has not started, so it has no log", Detail: p.Detail, Calm: true}
	case errors.As(err, new(mistakeError)), errors.Is(err, finder.ErrUnread):
		return p
	}
	return &problem{Title: "There is no log to show", Detail: p.Detail}
}

func (v *visit) lineRange() (lines logtext.Range, marked int, err error) {
	marked, lineErr := v.number("line")
	from, fromErr := v.number("from")
	to, toErr := v.number("to")
	if marked > 0 && from == 0 && to == 0 {
		from = max(marked-linesAbove, 1)
	}
	return logtext.Range{From: from, To: to, Count: shownLines}, marked, errors.Join(lineErr, fromErr, toErr)
}

func (v *visit) addLines(pane *logPane, pod *finder.Pod, attempt finder.Attempt, lines logtext.Range, marked int) (*archive.Log, error) {
	found, err := v.logFinder().Excerpt(v.ctx, pod, attempt, lines)
	if err != nil {
		return nil, err
	}
	pane.Total = found.Total
	pane.AtEnd = lines.From == 0
	var pen pen
	for _, line := range found.Lines {
		pane.Lines = append(pane.Lines, logLine{
			Number: line.Number, At: line.At, Link: pane.Link.With("line", strconv.Itoa(line.Number)),
			Spans:   later(func() []span { return pen.paint(string(line.Text), line.Colors) }),
			Omitted: line.Omitted, Marked: line.Number == marked,
		})
	}
	if len(pane.Lines) == 0 {
		return found.Stored, nil
	}
	if first := pane.Lines[0].Number; first > 1 {
		pane.Earlier = new(pane.Link.With("to", strconv.Itoa(first-1)))
	}
	if last := pane.Lines[len(pane.Lines)-1].Number; last < found.Total {
		pane.Later = new(pane.Link.With("from", strconv.Itoa(last+1)))
	}
	return found.Stored, nil
}

func (v *visit) addMatches(pane *logPane, pod *finder.Pod, attempt finder.Attempt) (*archive.Log, error) {
	query := logtext.Grep{Pattern: pane.Query, Fixed: true, IgnoreCase: true}
	expression, err := query.Compile()
	if err != nil {
		return nil, mistakeError{err}
	}
	found, err := v.logFinder().Grep(v.ctx, pod, attempt, query)
	if err != nil {
		return nil, err
	}
	pane.Matches = found.Count
	pane.Clipped = found.Clipped || len(found.Lines) > shownLines
	pane.Lines = foundLines(found.Lines[:min(len(found.Lines), shownLines)], expression, pane.Link)
	return found.Stored, nil
}
