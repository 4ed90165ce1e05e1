package grep

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

type printer struct {
	logtext.Grep
	expression *regexp.Regexp
	namespaces bool
	out        *bufio.Writer
	stderr     io.Writer
	terminal   bool
	palette    output.Palette

	matched, printed bool
	faults           int
}

// search fails if it found nothing and did not see everything, since that would pass for "no match".
func search(ctx context.Context, client api.Reader, q api.Query, g logtext.Grep, stdout, stderr io.Writer) (bool, error) {
	expression, err := g.Compile()
	if err != nil {
		return false, err
	}
	p := &printer{
		Grep: g, expression: expression, namespaces: q.Namespace == "", out: bufio.NewWriter(stdout), stderr: stderr,
		terminal: output.IsTerminal(stdout), palette: output.PaletteFor(stdout),
	}
	progress := output.NewProgress(stderr)
	end, err := client.Grep(ctx, q, g, func(reply api.GrepReply) error {
		if reply.Found == nil {
			progress.Show("Searching pods", reply.Searched, 0)
			return nil
		}
		progress.Clear()
		return p.print(reply.Found)
	})
	progress.Clear()
	if err != nil {
		return p.matched, err
	}
	return p.matched, p.conclude(end)
}

func (p *printer) conclude(end *api.GrepEnd) error {
	if end.StoppedShort != "" {
		advice := "narrow it"
		if !end.Reached.IsZero() {
			advice += ", or go on with --until " + end.Reached.UTC().Format(time.RFC3339)
		}
		output.Linef(p.stderr, "warning: the search stopped after %s, since %s; %s", output.Count(end.Pods, "pod"), end.StoppedShort, advice)
	}
	if end.Unreadable > 0 {
		output.Linef(p.stderr, "warning: %s", api.Unreadable(end.Unreadable))
	}
	switch {
	case p.matched:
	case end.StoppedShort != "" || end.Unreadable > 0 || p.faults > 0:
		return errors.New("no line matched, but not all the logs were searched")
	case end.Pods == 0:
		output.Linef(p.stderr, "the archive has no such pod with a log")
	case end.NotWhole > 0:
		output.Linef(p.stderr, `warning: no line matched, but %s may be missing or lack some; "podlapse history" shows which`,
			output.Count(end.NotWhole, "log"))
	}
	return nil
}

func (p *printer) nameOf(found *logtext.Found) string {
	name := found.Pod + "/" + found.Container
	if p.namespaces {
		name = found.Namespace + "/" + name
	}
	switch {
	case found.Attempt > 0:
		name += fmt.Sprintf(" (attempt %d)", found.Attempt)
	case found.Attempt < 0:
		name += " (previous)"
	}
	return output.Safe(name)
}

func (p *printer) print(found *logtext.Found) error {
	name := p.nameOf(found)
	p.matched = p.matched || found.Count > 0
	if p.CountOnly && found.Count > 0 {
		fmt.Fprintf(p.out, "%s:%d\n", p.palette.Paint(output.Magenta, name), found.Count)
	}
	for i, line := range found.Lines {
		if p.Context > 0 && p.printed && (i == 0 || line.Number != found.Lines[i-1].Number+1) {
			fmt.Fprintln(p.out, "--")
		}
		p.printed = true
		separator := "-"
		if line.Matches {
			separator = ":"
		}
		fmt.Fprintf(p.out, "%s%s%s\n", p.palette.Paint(output.Magenta, name), separator, p.textOf(line))
	}
	err := p.out.Flush()
	if found.Clipped {
		output.Linef(p.stderr, `warning: %s: only the first of its %d matches are shown; "podlapse logs" has all`, name, found.Count)
	}
	if found.Fault != "" {
		p.faults++
		output.Linef(p.stderr, "warning: %s was not searched to its end: %s", name, found.Fault)
	}
	return err
}

// textOf gives a program the line as it is seen. For a terminal it escapes the control characters that are left.
func (p *printer) textOf(line logtext.FoundLine) string {
	if !p.terminal {
		return string(line.Text)
	}
	text := output.SafeText(string(line.Text))
	if !line.Matches || p.Pattern == "" {
		return text
	}
	return p.expression.ReplaceAllStringFunc(text, func(match string) string { return p.palette.Paint(output.Red, match) })
}
