package status

import (
	"context"
	"fmt"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	unconfirmedText = "due, but waiting until an archiver has confirmed the copy"
	unconfirmedFix  = "check that an archiver of this release runs, with --reaper-namespace; its log names a fault of the bucket"
)

// checkCopies says whether the deletes of all archived pods wait. An archiver's restart pauses them for a moment, which is no failure.
func (i *Inspector) checkCopies(ctx context.Context) []Check {
	// The check "edits" tells a caller who may not read the Leases.
	found := evaluate.ReadCopyProgress(ctx, i.Client)
	if found.Progress == nil {
		return nil
	}
	check := Check{Name: "copies", State: Warning, Fix: unconfirmedFix}
	until := found.Progress.Until
	behind := found.ReadAt.Sub(until)
	switch {
	case until.IsZero():
		check.Message = "archived pods wait, since no archiver has confirmed a copy to this reaper"
	case behind <= stamp.ProgressLife:
		check = Check{Name: "copies", State: OK, Message: "an archiver confirms each copy before its pod is deleted"}
	default:
		check.Message = fmt.Sprintf("archived pods wait, since an archiver last confirmed copies %s", output.Relative(until, found.ReadAt))
		if stamp.After(behind.Truncate(time.Second)).Longer(i.Grace) {
			check.State = Failed
		}
	}
	return []Check{check}
}
