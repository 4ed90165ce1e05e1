package explain

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
)

// printAnswer writes the headline, the excerpt, whether the failure is new and what changed, and says what they may lack.
func (p printer) printAnswer(headline string, s *explain.Story) {
	output.Linef(p.w, "%s", headline)
	p.printQuotation(s)
	if s.Seen != nil {
		p.printHistory(s.History)
	}
	notes := slices.Concat(s.Remarks, s.Unread)
	if len(notes) > 0 || s.Signature != "" {
		fmt.Fprintln(p.w)
	}
	p.line("Signature", s.Signature)
	for _, note := range notes {
		p.line("Note", note)
	}
}

func (p printer) printQuotation(s *explain.Story) {
	last := s.LastLines
	if last == nil {
		// A line that was stored with its record outlives a log that cannot be read.
		if s.FailingLine != nil {
			fmt.Fprintln(p.w)
			p.printExcerpt([]archive.Line{s.FailingLine.Line}, &s.FailingLine.Line)
		}
		return
	}
	fmt.Fprintln(p.w)
	if s.FailingLine == nil {
		output.Linef(p.w, "The last lines of pod/%s/%s:", last.Pod, last.Container)
		p.printExcerpt(last.Numbered(), nil)
	} else {
		output.Linef(p.w, "From the log of pod/%s/%s:", last.Pod, last.Container)
		p.printExcerpt(s.Excerpt, &s.FailingLine.Line)
	}
	for _, caveat := range last.Caveats {
		output.Linef(p.w, "  (%s)", caveat)
	}
}

func (p printer) printHistory(h explain.History) {
	fmt.Fprintln(p.w)
	output.Linef(p.w, "%s %s", h.DescribeSeen(p.now), h.DescribeSuccess())
	width := 0
	for _, change := range h.Changes {
		width = max(width, utf8.RuneCountInString(change.What))
	}
	for _, change := range h.Changes {
		output.Linef(p.w, "  %-*s   %s", width, change.What, explain.DescribeChange(change))
	}
}
