package archiver

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/cmd/internal/ui"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/archiver/alert"
	"podlapse.io/podlapse/reaper/owners"
)

// An alert has to fit in a chat message.
const (
	maxChanges    = 5
	maxChangeText = 200
	maxLineText   = 500
)

// describer words an alert as explain words a failure.
type describer struct {
	rules     *owners.Table
	quoteLogs bool
	// pageURL is empty, or has no slash at its end.
	pageURL string
	log     *slog.Logger
}

func (d describer) describe(ctx context.Context, from api.Reader, run *archive.Record) map[string]string {
	cause := run.Cause
	if !d.quoteLogs {
		cause = diagnose.UnquotedCause(run)
	}
	annotations := map[string]string{
		alert.Summary: fmt.Sprintf("%s failed in namespace %s", report.WorkloadOf(run, d.rules), run.Namespace),
		"description": fmt.Sprintf("%s failed: %s", run.Ref(), cause),
		"run":         run.Ref().String(),
		"cause":       cause,
		"command":     ui.ExplainCommand(run.Namespace, run.Ref()),
	}
	if d.quoteLogs && run.FailingLine != nil {
		annotations["failing_line"] = archive.Shorten(run.FailingLine.Text, maxLineText)
	}
	if d.pageURL != "" {
		annotations[alert.Link] = d.pageURL + ui.PathOf(d.rules, run.Namespace, run.Ref())
	}
	for key, text := range annotations {
		annotations[key] = output.Safe(text)
	}
	addHistory(annotations, d.historyOf(ctx, from, run))
	return annotations
}

// historyOf leaves out what it cannot read, since the alert matters more.
func (d describer) historyOf(ctx context.Context, from api.Reader, run *archive.Record) explain.History {
	connect := func() (api.Reader, error) { return from, nil }
	explainer := &explain.Explainer{Finder: &finder.Finder{Archive: connect, Namespace: run.Namespace, Rules: d.rules}}
	history, unread := explainer.SavedHistory(ctx, run)
	if len(unread) > 0 && ctx.Err() == nil {
		d.log.Info("an alert says less than it could", "namespace", run.Namespace, "run", run.Ref().String(), "unread", unread)
	}
	return history
}

func addHistory(annotations map[string]string, history explain.History) {
	if history.Seen == nil {
		return
	}
	if !history.IsPartial {
		annotations["new"] = strconv.FormatBool(history.IsNew)
	}
	annotations["first_seen"] = history.Seen.FirstAt.UTC().Format(time.RFC3339)
	if history.LastSuccess != nil {
		annotations["last_success"] = output.Safe(history.LastSuccess.String())
	}
	if len(history.Changes) > 0 {
		annotations["changes"] = describeChanges(history.Changes)
	}
}

// describeChanges has a line for each.
func describeChanges(all []changes.Change) string {
	var lines []string
	for _, change := range all[:min(len(all), maxChanges)] {
		lines = append(lines, output.Safe(archive.Shorten(change.What+": "+explain.DescribeChange(change), maxChangeText)))
	}
	if len(all) > maxChanges {
		lines = append(lines, fmt.Sprintf("and %d more", len(all)-maxChanges))
	}
	return strings.Join(lines, "\n")
}
