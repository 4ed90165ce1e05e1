package stamp

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goodDurations = map[string]string{
	"0": "0s", "0.0": "0s", "0s": "0s", "90s": "1m30s", "15m": "15m", " 15 MIN\n": "15m", "\u200b15m\u00a0": "15m", "+5m": "5m",
	"1h30m": "1h30m", "1H30m": "1h30m", "1h 30m": "1h30m", "1 hour, 30 minutes": "1h30m", "1 hour and 30 mins": "1h30m",
	"1.5d": "36h", ".5h": "30m", "2 days": "48h", "1w": "168h", "1D": "24h", "250ms": "250ms", "1µs": "1µs",
	"3650d": "87600h", "never": "never", "Forever": "never",
}

var badDurations = map[string]string{
	"300": `"300" has no unit; write "300s"`, "1.5": "has no unit", "1h30": "has no unit after 30",
	"1M": `could mean minutes or months; write "1m"`, "2 months": `write days`, "1y": "months or years",
	"-1": "is negative", "-5m": "is negative", "−5m": "is negative", "1,5h": "write a point",
	"5 parsecs": "unknown unit", "": "is not a duration", "soon": "is not a duration", "1..5h": "is not a duration", "1h-5m": "is not a duration",
	"3654d": "ten years", "3000d 3000d": "ten years", "99999999999999999999999w": "ten years",
	strings.Repeat("1s", 3000): "4 KiB",
}

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	for text, want := range goodDurations {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String(), text)
	}
}

func TestAnAmbiguousDurationIsRefusedWithItsFix(t *testing.T) {
	for text, want := range badDurations {
		got, err := ParseDuration(text)
		require.ErrorContains(t, err, want, text)
		assert.False(t, got.IsFinite(), text)
		assert.Less(t, len(err.Error()), 200)
	}
}

func FuzzParseDuration(f *testing.F) {
	for _, seeds := range []map[string]string{goodDurations, badDurations} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		again, err := ParseDuration(d.String())
		require.NoError(t, err)
		require.Equal(t, d, again)
		if inGo, err := time.ParseDuration(text); err == nil {
			length, _ := d.Finite()
			require.InDelta(t, inGo, length, float64(time.Microsecond), "Go reads it otherwise")
		}
	})
}
