package explain

import (
	"fmt"
	"io"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
)

// printer writes an explanation for a person: the answer, what happened, when it will go, and last the settings.
type printer struct {
	w      io.Writer
	now    time.Time
	isWide bool
	// isPreview is as in an Explainer.
	isPreview bool
}

func (p printer) print(explanation explain.Explanation) error {
	switch e := explanation.(type) {
	case *explain.Report:
		return p.printReport(e)
	case *explain.Gone:
		return p.printGone(e)
	case *explain.Scheduler:
		return p.printScheduler(e)
	}
	return fmt.Errorf("a %T cannot be shown as text; use -o json", explanation)
}

// line leaves out one that has no text.
func (p printer) line(label, text string) {
	if text != "" {
		output.Linef(p.w, "%-10s %s", label+":", text)
	}
}
