package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook/policy"
)

// alwaysShown are the settings that matter even at their built-in values.
var alwaysShown = []stamp.Key{
	stamp.KeyStrategy,
	stamp.KeySucceededDelay,
	stamp.KeyFailedDelay,
	stamp.KeyDisruptedDelay,
	stamp.KeyRunSucceededDelay,
	stamp.KeyRunFailedDelay,
}

func (p printer) printReport(r *explain.Report) error {
	p.printAnswer(headlineOf(r, p.now), &r.Story)
	if err := p.printStory(&r.Story); err != nil {
		return err
	}
	p.printVerdict(r)
	// The reader is then after the cause, and not the settings.
	if r.Record.HasFailed() && !p.isWide {
		return nil
	}
	title := "Settings in its stamp"
	if !r.Stamped {
		title = "Settings that a stamp would have"
	}
	return p.printSettings(title, r.Settings)
}

func (p printer) printVerdict(r *explain.Report) {
	fmt.Fprintln(p.w)
	p.line("Verdict", fmt.Sprintf("%s (%s)", r.Action, r.Reason))
	p.line("Why", r.Message)
	p.line("Deadline", deadlineOf(r, p.now))
	p.printExpiry(r.Expiry)
	p.line("Finished", finishOf(r, p.now))
	p.line("Hold", cmp.Or(r.Hold, "none"))
	p.line("Owner", cmp.Or(describeOwner(r.Owner, p.now), "none"))
	p.line("Run", describeOwner(r.Run, p.now))
	if r.Rank != nil {
		p.line("Rank", fmt.Sprintf("%s in its group, %d of them past the delay and under the same keep count",
			output.Count(r.Rank.NewerFinished, "newer finished "+strings.ToLower(cmp.Or(r.Kind, "pod"))), r.Rank.NewerExpired))
	}
	if !r.StampedAt.IsZero() {
		p.line("Stamped", output.Moment(r.StampedAt, p.now)+"; no clock starts before that")
	}
	if !p.isPreview {
		p.line("Today", todayOf(r))
		p.line("Caveat", r.Today.Caveat)
	}
	for _, note := range r.Notes {
		p.line("Note", note)
	}
}

func deadlineOf(r *explain.Report, now time.Time) string {
	switch {
	case r.RemovedFirst != nil && !r.RemovedFirst.At.IsZero():
		return output.Moment(r.RemovedFirst.At, now) + ", by " + r.RemovedFirst.By
	case !r.DeleteAt.IsZero():
		return output.Moment(r.DeleteAt, now)
	case r.Action == verdict.Wait:
		return "none yet"
	}
	return "none"
}

func finishOf(r *explain.Report, now time.Time) string {
	switch {
	case r.Outcome == "":
		return ""
	case r.FinishedAt.IsZero():
		return "unknown; the reaper counts from when it first saw it finished"
	}
	return output.Moment(r.FinishedAt, now) + ", from " + r.FinishSource
}

func describeOwner(o *explain.Owner, now time.Time) string {
	switch {
	case o == nil:
		return ""
	case o.Error != "":
		return fmt.Sprintf("%s, %s: %s", o.Ref, o.State, o.Error)
	case !o.FinishedAt.IsZero():
		return fmt.Sprintf("%s, %s %s", o.Ref, o.State, output.Relative(o.FinishedAt, now))
	}
	return fmt.Sprintf("%s, %s", o.Ref, o.State)
}

func todayOf(r *explain.Report) string {
	by := "the webhook says"
	if r.Today.ResolvedBy == "local" {
		by = "resolved locally"
	}
	switch {
	case r.Today.State == explain.Unknown:
		return "what it would get today cannot be known"
	case r.Today.State == explain.Differs:
		const applies = `what keeps it longer applies by itself, and the rest with "podlapse restamp -n %s --confirm"`
		return fmt.Sprintf("differs (%s): %s; "+applies, by, strings.Join(r.Today.Differences, "; "), r.Namespace)
	case r.Stamped:
		return fmt.Sprintf("it would get the same stamp (%s)", by)
	}
	return fmt.Sprintf("it would get no stamp (%s)", by)
}

func (p printer) printSettings(title string, settings []policy.Setting) error {
	if len(settings) == 0 {
		return nil
	}
	table := output.NewTable("SETTING", "VALUE", "FROM", "LIMIT")
	hidden := 0
	for _, s := range settings {
		if p.isWide || s.Source != stamp.SourceBuiltIn || len(s.Limits) > 0 || slices.Contains(alwaysShown, s.Key) {
			table.Row(string(s.Key), s.Value, string(s.Source), strings.Join(s.Limits, "; "))
		} else {
			hidden++
		}
	}
	if hidden > 0 {
		title += fmt.Sprintf(" (-o wide adds %d at their built-in defaults)", hidden)
	}
	fmt.Fprintf(p.w, "\n%s:\n", title)
	return table.Write(p.w)
}
