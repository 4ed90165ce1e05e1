package explain

import (
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/changes"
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
	output.Linef(p.w, "%s %s", p.describeSeen(h), describeSuccess(h))
	width := 0
	for _, change := range h.Changes {
		width = max(width, utf8.RuneCountInString(change.What))
	}
	for _, change := range h.Changes {
		output.Linef(p.w, "  %-*s   %s", width, change.What, describeChange(change))
	}
}

func (p printer) describeSeen(h explain.History) string {
	times := fmt.Sprintf("%s, first %s.", output.Count(h.Seen.Count, "time"), dayOf(h.Seen.FirstAt, p.now))
	switch {
	case h.IsPartial:
		return "Seen at least " + times
	case h.Seen.Count == 1:
		return "New: no other saved run of " + h.Workload + " failed like this."
	case h.IsNew:
		return "New: seen " + times
	case h.LastSuccess != nil:
		return "Not new: seen " + times
	}
	return "Seen " + times
}

func describeSuccess(h explain.History) string {
	switch {
	case h.LastSuccess == nil && h.IsPartial:
		return "No earlier run that passed was found."
	case h.LastSuccess == nil:
		return "The archive has no earlier run that passed."
	case len(h.Changes) > 0:
		return fmt.Sprintf("Since %s, which passed:", h.LastSuccess.Ref)
	case h.Changes != nil:
		return fmt.Sprintf("No change was found since %s, which passed.", h.LastSuccess.Ref)
	}
	return fmt.Sprintf("The last to pass was %s.", h.LastSuccess.Ref)
}

// longDigest has, in its group, as much as people compare.
var longDigest = regexp.MustCompile(`(sha256:[0-9a-f]{12})[0-9a-f]{52}`)

func describeChange(change changes.Change) string {
	if change.From == "" && change.To == "" {
		return "changed"
	}
	return longDigest.ReplaceAllString(change.From+" -> "+change.To, "$1")
}

// dayOf ends a sentence, in the reader's time zone.
func dayOf(at, now time.Time) string {
	const day = 24 * time.Hour
	switch age := now.Sub(at); {
	case age < day:
		return output.Relative(at, now)
	case age < 6*day:
		return "on " + at.Local().Weekday().String()
	}
	return "on " + at.Local().Format(time.DateOnly)
}
