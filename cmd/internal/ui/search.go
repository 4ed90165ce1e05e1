package ui

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// The bounds of what a search shows.
const (
	shownLogs       = 100
	shownLinesOfOne = 20
	shownLinesOfAll = shownLogs * shownLinesOfOne
	shownLineBytes  = 2 << 10
)

type searchView struct {
	Here    link
	Period  *period
	Results []searchResult
	// Matching counts the results that have a match, and not only a fault.
	Matching int
	// End is nil until a search has run to its end. IsFull says that the page has no room for more.
	End     *api.GrepEnd
	IsFull  bool
	Problem *problem
	Command string
	// Hint says which filter has left nothing to search, and Wider leads to the search without that.
	Hint  string
	Wider *link
	// lines counts those that are shown.
	lines int
}

type searchResult struct {
	logtext.Found
	Link  link
	Shown []logLine
	// All leads to its matches, if some are not shown.
	All *link
}

func (s *searchView) frame() frame {
	f := frame{template: "search", Title: "Search the logs", HasSearch: true}
	if s.Problem != nil {
		f.status = s.Problem.status
	}
	return f
}

var errPageIsFull = errors.New("the page is full")

func (v *visit) search() (view, error) {
	p, err := v.period()
	if err != nil {
		return nil, err
	}
	s := &searchView{Here: v.here, Period: p}
	if v.here.Get("q") != "" {
		s.Problem = v.problemOf(v.grep(s))
	}
	return s, nil
}

func (v *visit) grep(s *searchView) error {
	q, g, err := v.grepQuery(s.Period)
	if err != nil {
		return err
	}
	expression, err := g.Compile()
	if err != nil {
		return mistakeError{err}
	}
	client, err := v.finder.Archive()
	if err != nil {
		return err
	}
	s.Command = v.grepCommand(q, g)
	s.End, err = client.Grep(v.ctx, q, g, func(reply api.GrepReply) error {
		switch {
		case reply.Found == nil:
		case len(s.Results) == shownLogs, s.lines >= shownLinesOfAll:
			return errPageIsFull
		default:
			result := resultOf(*reply.Found, g, expression)
			s.Results = append(s.Results, result)
			s.lines += len(result.Shown)
			s.Matching += min(reply.Found.Count, 1)
		}
		return nil
	})
	s.IsFull = errors.Is(err, errPageIsFull)
	if s.IsFull {
		return nil
	}
	if err == nil && s.Matching == 0 && s.End.Logs == 0 && s.End.StoppedShort == "" {
		return v.addHint(s, client, q)
	}
	return err
}

func (v *visit) grepQuery(p *period) (api.Query, logtext.Grep, error) {
	q := api.Query{Namespace: v.namespace, Since: p.Since, Until: p.Until, Selector: v.parameter("selector")}
	q.Outcomes = strings.Fields(strings.ReplaceAll(v.parameter("outcome"), ",", " "))
	g := logtext.Grep{
		Pattern: v.here.Get("q"), IgnoreCase: v.parameter("i") != "", Fixed: v.parameter("F") != "", Container: v.parameter("container"),
	}
	for _, outcome := range q.Outcomes {
		if !slices.Contains([]string{"succeeded", "failed", "disrupted"}, strings.ToLower(outcome)) {
			return q, g, mistakef("%s is not an outcome; use succeeded, failed or disrupted", stamp.Quote(outcome))
		}
	}
	switch typed, name, hasKind := strings.Cut(strings.ToLower(v.parameter("of")), "/"); {
	case !hasKind:
		q.Name = typed
	case finder.KindOf(typed, v.Rules) == owners.Pod:
		q.Name = name
	default:
		q.Owner = stamp.Ref{Kind: finder.KindOf(typed, v.Rules), Name: name}.String()
	}
	var err error
	g.Context, err = v.number("C")
	return q, g, err
}

func (v *visit) grepCommand(q api.Query, g logtext.Grep) string {
	args := []string{"grep", "--since=" + q.Since.UTC().Format(time.RFC3339)}
	for _, flag := range []string{"until", "outcome", "container", "selector"} {
		if value := v.parameter(flag); value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	if g.IgnoreCase {
		args = append(args, "-i")
	}
	if g.Fixed {
		args = append(args, "-F")
	}
	if g.Context > 0 {
		args = append(args, "-C", strconv.Itoa(g.Context))
	}
	// The pattern may start with a dash.
	operands := append([]string{"--", g.Pattern}, strings.Fields(v.parameter("of"))...)
	return shellLine(v.command(args...), operands...)
}

func resultOf(found logtext.Found, g logtext.Grep, expression *regexp.Regexp) searchResult {
	target := podLink(found.Namespace, found.Pod, found.UID).With("container", found.Container)
	target = target.With("attempt", attemptParameter(found.Attempt, found.Attempt < 0))
	withSearch := target.With("q", g.Pattern)
	if !g.Fixed {
		withSearch = withSearch.With("regexp", "1")
	}
	if !g.IgnoreCase {
		withSearch = withSearch.With("case", "1")
	}
	// The first match always has all its context.
	isMatch := func(line logtext.FoundLine) bool { return line.Matches }
	shown := min(len(found.Lines), max(shownLinesOfOne, slices.IndexFunc(found.Lines, isMatch)+1+g.Context))
	result := searchResult{Link: withSearch, Shown: foundLines(found.Lines[:shown], expression, withSearch)}
	if found.Clipped || slices.ContainsFunc(found.Lines[shown:], isMatch) {
		result.All = new(withSearch.With("only", onlyMatches))
	}
	found.Lines = nil
	result.Found = found
	return result
}

// foundLines shows of a long line its start, the part in which it matches, and its end.
func foundLines(found []logtext.FoundLine, expression *regexp.Regexp, log link) (lines []logLine) {
	for i, line := range found {
		// The copy lets the rest of a long line go.
		kept := string(logtext.Shorten(line.Text, shownLineBytes, expression.FindIndex(line.Text)))
		lines = append(lines, logLine{
			Number: line.Number, Link: log.With("line", strconv.Itoa(line.Number)),
			Spans:    later(func() []span { return mark([]span{{Text: kept}}, expression) }),
			AfterGap: i > 0 && line.Number != found[i-1].Number+1,
		})
	}
	return lines
}
