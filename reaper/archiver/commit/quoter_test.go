package commit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
)

const lastError = "2030-01-01T00:00:00.000000000Z error: connection refused\n"

func TestTheFailingLineIsThatOfTheTextThatIsKept(t *testing.T) {
	end := read{1, archive.Partial, fixture.Lines(6, 9) + lastError}
	start := read{1, archive.Partial, fixture.Lines(0, 4)}
	for _, order := range [][]read{{start, end}, {end, start}} {
		r := newRig(t)
		r.commit(order[0])
		record := r.commit(order[1]).Record
		require.NotNil(t, record.FailingLine)
		assert.Equal(t, archive.Line{Number: 8, Text: "error: connection refused"}, record.FailingLine.Line)
		assert.Equal(t, newRig(t).commit(end).Record.Signature, record.Signature)
	}
}

func TestAnAttemptThatPrintedNothingIsPassedOver(t *testing.T) {
	r := newRig(t)
	r.pod.Status.ContainerStatuses[0].RestartCount = 1
	record := r.commit(read{1, archive.Saved, lastError}, read{2, archive.Saved, ""}).Record
	assert.Equal(t, &archive.FailingLine{Line: archive.Line{Number: 1, Text: "error: connection refused"}, Attempt: 1}, record.FailingLine)
}
