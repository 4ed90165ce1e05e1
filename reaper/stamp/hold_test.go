package stamp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHolds(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string][2]bool{
		"true": {true, true}, " YES ": {true, true}, "false": {false, false}, "off": {false, false},
		"2026-03-01T12:00:00Z": {true, false}, "2026-03-01t13:00:00+01:00": {true, false}, "2026-03-01 12:00:00+00:00": {true, false},
	} {
		hold, err := ParseHold(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [2]bool{hold.Active(noon.Add(-time.Nanosecond)), hold.Active(noon)}, text)
	}
}

func TestAnUnreadableHoldKeepsThePodAndNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{"2h": "hold --for 2h", "2026-03-01T12:00:00": "no time zone", "": "is not a hold", "2026-03-01": "RFC 3339"} {
		hold, err := ParseHold(text)
		require.ErrorContains(t, err, want)
		assert.True(t, hold.Indefinite)
	}
}
