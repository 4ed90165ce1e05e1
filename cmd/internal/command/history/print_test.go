package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive"
)

func TestACancelledRunIsNotShownAsFailed(t *testing.T) {
	for want, isCancelled := range map[string]bool{"Cancelled": true, "Failed": false} {
		run := &archive.Record{Kind: "Workflow.argoproj.io", Outcome: archive.Failed, Cancelled: isCancelled}
		assert.Equal(t, want, cellsOf(run, time.Time{}).outcome)
	}
}
