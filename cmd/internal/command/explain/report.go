package explain

import (
	"cmp"
	"fmt"
	"io"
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

// printReport writes the report, the verdict first.
func printReport(w io.Writer, r *explain.Report, wide bool, now time.Time) error {
	line := lineWriter(w)
	line(cmp.Or(r.Kind, "Pod"), r.Namespace+"/"+r.Name)
	line("Verdict", fmt.Sprintf("%s (%s)", r.Action, r.Reason))
	line("Why", r.Message)
	line("Deadline", deadlineOf(r, now))
	line("Outcome", cmp.Or(r.Outcome, strings.TrimSuffix("none yet; the pod is "+string(r.Phase), "; the pod is ")))
	line("Cause", r.Cause)
	line("Finished", finishOf(r, now))
	line("Hold", cmp.Or(r.Hold, "none"))
	line("Owner", cmp.Or(describeOwner(r.Owner, now), "none"))
	line("Run", describeOwner(r.Run, now))
	if r.Rank != nil {
		line("Rank", fmt.Sprintf("%s in its group, %d of them past the delay and under the same keep count",
			output.Count(r.Rank.NewerFinished, "newer finished "+strings.ToLower(cmp.Or(r.Kind, "pod"))), r.Rank.NewerExpired))
	}
	if !r.StampedAt.IsZero() {
		line("Stamped", output.Moment(r.StampedAt, now)+"; no clock starts before that")
	}
	line("Today", todayOf(r))
	line("Caveat", r.Today.Caveat)
	for _, note := range slices.Concat(r.Notes, r.Unread) {
		line("Note", note)
	}
	title := "Settings in its stamp"
	if !r.Stamped {
		title = "Settings that a stamp would have"
	}
	if err := printSettings(w, title, r.Settings, wide); err != nil {
		return err
	}
	return printStory(w, &r.Story, wide, now)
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

func printSettings(w io.Writer, title string, settings []policy.Setting, all bool) error {
	if len(settings) == 0 {
		return nil
	}
	table := output.NewTable("SETTING", "VALUE", "FROM", "LIMIT")
	hidden := 0
	for _, s := range settings {
		if all || s.Source != stamp.SourceBuiltIn || len(s.Limits) > 0 || slices.Contains(alwaysShown, s.Key) {
			table.Row(string(s.Key), s.Value, string(s.Source), strings.Join(s.Limits, "; "))
		} else {
			hidden++
		}
	}
	if hidden > 0 {
		title += fmt.Sprintf(" (-o wide adds %d at their built-in defaults)", hidden)
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	return table.Write(w)
}

// lineWriter leaves out a line that has no text.
func lineWriter(w io.Writer) func(label, text string) {
	return func(label, text string) {
		if text != "" {
			output.Linef(w, "%-10s %s", label+":", text)
		}
	}
}
