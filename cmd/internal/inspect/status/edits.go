package status

import (
	"context"
	"fmt"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

// checkEdits says whether all deletes wait for the webhook. A change of its leader pauses them for a moment, which is no failure.
func (i *Inspector) checkEdits(ctx context.Context) []Check {
	found, err := evaluate.ReadWebhookProgress(ctx, i.Client)
	if err != nil {
		return []Check{couldNotCheck("edits", err)}
	}
	if !found.Awaited {
		return nil
	}
	check := Check{Name: "edits", State: Warning, Fix: outdatedFix}
	if found.Progress == nil {
		check.Message = "deletes wait, since no webhook has reported on the lease " + stamp.WebhookLease
		check.Fix = "check that a webhook of this release runs, with --leader-elect"
		return []Check{check}
	}
	until := found.Progress.Until
	if ofPods, lags := found.Progress.Kinds[stamp.Pod]; lags && ofPods.Before(until) {
		until = ofPods
	}
	behind := found.ReadAt.Sub(until)
	if behind <= stamp.ProgressLife {
		return []Check{{Name: "edits", State: OK, Message: "the webhook keeps the stamps up to date"}}
	}
	check.Message = fmt.Sprintf("deletes wait, since the webhook last applied edits %s", output.Relative(until, found.ReadAt))
	if stamp.After(behind.Truncate(time.Second)).Longer(i.Grace) {
		check.State = Failed
	}
	return []Check{check}
}
