package ui

import (
	"cmp"
	"errors"
	"iter"
	"regexp"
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

// logPane is a part of one attempt's log, or some lines from all of it.
type logPane struct {
	Lines []logLine
	// Total is zero where only some lines are shown.
	Total int
	// Link is that of the attempt. It names all that a later pod or attempt would change. Current leads to the container's last.
	Link, Current, Download link
	// Earlier and Later are nil at the log's ends.
	Earlier, Later *link
	// Only is empty for all lines. Views lead to the others, and Note says what is shown.
	Only  string
	Views []choice
	Note  string
	// Find is nil unless a text is looked for.
	Find *finding
	// State is empty for a log that comes from its node.
	State   archive.State
	Caveats []string
	// Gap leads to where a cut log goes on, or is nil.
	Gap     *link
	Problem *problem
	// AtEnd says that the pane opens at its last line. Follow, unless it is nil, brings the lines after that.
	AtEnd  bool
	Follow *link
}

// The values of Only.
const (
	onlyMatches = "matches"
	onlyNew     = "new"
)

// flags have the command logs print the same log.
func (p *logPane) flags() []string {
	flags := []string{"-c", p.Link.Get("container")}
	switch attempt := p.Link.Get("attempt"); attempt {
	case "":
	case previousAttempt:
		flags = append(flags, "--previous")
	default:
		flags = append(flags, "--attempt", attempt)
	}
	if p.Only == onlyNew {
		flags = append(flags, "--new-lines")
	}
	if p.Follow != nil {
		flags = append(flags, "-f")
	}
	return flags
}

type logLine struct {
	Number int
	At     time.Time
	Link   link
	// Spans are made as the page is sent, since they can take many times the text's memory. A pen needs its lines once, in order.
	Spans   iter.Seq[span]
	Omitted int64
	// Marked says that it was linked to, IsFound that it has the text that is looked for, and AfterGap that the one before it is not shown.
	Marked, IsFailing, IsFound, AfterGap bool
	// Missing says what the log lacks just before it.
	Missing string
}

func later(split func() []span) iter.Seq[span] {
	return func(yield func(span) bool) { slices.Values(split())(yield) }
}

// logFinder says nothing on the side, since the pane shows a log's caveats itself.
func (v *visit) logFinder() *finder.Finder { return v.finder.Telling(nil) }

// logReading fills the pane of one attempt.
type logReading struct {
	*visit
	pod     *finder.Pod
	attempt finder.Attempt
	pane    *logPane
	// failing is the number of the failing line, or zero.
	failing int
	// stored is nil until the archive's log has been read.
	stored *archive.Log
}

// logPane fails only for a mistake in the address.
func (v *visit) logPane(pod *finder.Pod, record *archive.Record, attempt finder.Attempt) (*logPane, error) {
	wanted, err := v.place()
	if err != nil {
		return nil, err
	}
	r := v.newReading(pod, record, attempt)
	pane := r.pane
	pane.Find, err = v.finding(pane.Link)
	if err != nil {
		return nil, err
	}
	r.addViews(hasFailed(record))
	phase := phaseOf(pod, attempt)
	switch {
	case phase == starting && record.Cause == "":
		pane.Problem = &problem{Title: "This container has not started yet", Advice: "Its log shows here once it has.", Calm: true}
	case pane.Only == onlyNew:
		err = r.addNewLines(wanted.From)
	case pane.Only == onlyMatches:
		err = r.addMatches(wanted.From)
	default:
		err = r.addLines(wanted)
	}
	if err != nil {
		pane.Problem = v.logProblemOf(err)
	}
	r.addState()
	r.addFollow(phase, err)
	return pane, nil
}

func (v *visit) newReading(pod *finder.Pod, record *archive.Record, attempt finder.Attempt) *logReading {
	r := &logReading{visit: v, pod: pod, attempt: attempt, pane: &logPane{}}
	shown := archive.Log{Attempt: attempt.Number, Previous: attempt.Previous}
	all := record.AllLogs()
	if i := slices.IndexFunc(all, func(log archive.Log) bool { return isAttempt(log, attempt) }); i >= 0 {
		shown = all[i]
	}
	if line, culprit := record.FailingLine, record.Culprit; line != nil && culprit != nil && culprit.Container == attempt.Container {
		if cmp.Or(line.Attempt, culprit.Attempt) == shown.Attempt {
			r.failing = line.Number
		}
	}
	r.pane.Current = podLink(v.namespace, pod.Name, pod.UID).With("container", attempt.Container)
	r.pane.Link = r.pane.Current.With("attempt", attemptParameter(shown.Attempt, shown.Previous))
	r.pane.Download = r.pane.Link.child("log")
	return r
}

func (r *logReading) addViews(hasFailed bool) {
	pane := r.pane
	all := pane.Link
	if pane.Find != nil {
		all = pane.Find.Link
	}
	pane.Views = []choice{{Text: "All lines", Link: all}}
	if pane.Find != nil {
		pane.Views = append(pane.Views, choice{Text: "Matching", Link: all.With("only", onlyMatches)})
	}
	if hasFailed {
		pane.Views = append(pane.Views, choice{Text: "New since the last success", Link: pane.Link.With("only", onlyNew)})
	}
	current := max(slices.IndexFunc(pane.Views, func(view choice) bool { return view.Link.Get("only") == r.parameter("only") }), 0)
	pane.Views[current].Current = true
	pane.Only = pane.Views[current].Link.Get("only")
}

func (r *logReading) addState() {
	if r.stored == nil || r.pane.Problem != nil {
		return
	}
	r.pane.State = r.stored.State
	r.pane.Caveats = append(r.pane.Caveats, r.stored.Caveats()...)
	if at := r.stored.ResumesAt; !at.IsZero() {
		r.pane.Gap = new(r.pane.Link.With("line", "1").With("at", instant{At: at}.String()))
	}
}

func (v *visit) logProblemOf(err error) *problem {
	p := v.problemOf(err)
	switch {
	case errors.Is(err, finder.ErrNeverStarted):
		return &problem{Title: "This container has not started, so it has no log", Detail: p.Detail, Calm: true}
	case errors.Is(err, errNoBaseline):
		return &problem{Title: "No lines can be called new", Detail: p.Detail, Calm: true}
	case errors.As(err, new(mistakeError)), errors.Is(err, finder.ErrUnread):
		return p
	}
	return &problem{Title: "There is no log to show", Detail: p.Detail}
}

func (r *logReading) excerpt(lines logtext.Range) (*logtext.Excerpt, error) {
	found, err := r.logFinder().Excerpt(r.ctx, r.pod, r.attempt, lines)
	r.stored = found.Stored
	return found.Excerpt, err
}

// addLines opens at the place in the address, or else at the first match, the failing line or the end.
func (r *logReading) addLines(wanted place) (err error) {
	pane := r.pane
	switch {
	case pane.Find != nil:
		wanted, err = r.findMatch(wanted)
	case wanted.isEmpty():
		wanted.first = r.failing
	}
	if err != nil {
		return err
	}
	found, err := r.excerptAt(&wanted)
	if err != nil {
		return err
	}
	found = r.filledUp(found, wanted)
	pane.Total = found.Total
	pane.AtEnd = wanted.From == 0 && wanted.first == 0
	r.show(found.Lines)
	for i, line := range pane.Lines {
		pane.Lines[i].Marked = wanted.first <= line.Number && line.Number <= wanted.last
	}
	if len(pane.Lines) == 0 {
		return nil
	}
	more := pane.Views[0].Link
	if first := pane.Lines[0].Number; first > 1 {
		pane.Earlier = new(more.withNumber("to", first-1))
	}
	if last := pane.Lines[len(pane.Lines)-1].Number; last < found.Total {
		pane.Later = new(more.withNumber("from", last+1))
	}
	return nil
}

// filledUp returns the log's end in place of the few lines that follow a marked one there, if that end has them all.
func (r *logReading) filledUp(found *logtext.Excerpt, wanted place) *logtext.Excerpt {
	if wanted.From+wanted.To > 0 || wanted.first == 0 || len(found.Lines) == 0 {
		return found
	}
	first := found.Lines[0].Number
	if first == 1 || found.Total-first >= shownLines/2 {
		return found
	}
	end, err := r.excerpt(logtext.Range{Count: shownLines})
	if err != nil || end.Total != found.Total || len(end.Lines) == 0 || end.Lines[0].Number > first {
		return found
	}
	return end
}

func (r *logReading) show(lines []logtext.Line) {
	maker := &lineMaker{log: r.pane.Link}
	if r.pane.Find != nil {
		maker.expression = r.pane.Find.expression
	}
	for i, line := range lines {
		shown := maker.make(line)
		shown.IsFailing = line.Number == r.failing
		shown.AfterGap = i > 0 && line.Number != lines[i-1].Number+1
		if r.stored != nil && !line.At.IsZero() && line.At.Equal(r.stored.ResumesAt) && maker.last.Nth == 0 {
			shown.Missing = strconv.FormatInt(r.stored.Omitted, 10) + " bytes are missing here"
		}
		r.pane.Lines = append(r.pane.Lines, shown)
	}
}

// lineMaker takes the lines of one log in their order.
type lineMaker struct {
	log link
	// expression is nil if no text is looked for.
	expression *regexp.Regexp
	pen        pen
	last       instant
}

func (m *lineMaker) make(line logtext.Line) logLine {
	m.last = m.last.next(line.At)
	shown := logLine{Number: line.Number, At: line.At, Omitted: line.Omitted}
	shown.Link = m.log.withNumber("line", line.Number).With("at", m.last.String())
	shown.IsFound = m.expression != nil && m.expression.Match(line.Text)
	shown.Spans = later(func() []span { return mark(m.pen.paint(string(line.Text), line.Colors), m.expression) })
	return shown
}
