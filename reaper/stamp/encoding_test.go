package stamp

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goldenStamps are stamps as releases wrote them. Add to the files; never edit a line.
func goldenStamps(t testing.TB) []string {
	text, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestStoredStampsOpenWhole(t *testing.T) {
	for _, text := range goldenStamps(t) {
		s, err := Decode(text, "ci")
		require.NoError(t, err)
		again, err := s.Encode()
		require.NoError(t, err)
		assert.JSONEq(t, text, again)
	}
	full, err := Decode(goldenStamps(t)[2], "ci")
	require.NoError(t, err)
	assert.Equal(t, After(7*24*time.Hour), full.Delay.Failed)
	assert.Equal(t, []Source{"Namespace/ci", "PipelineRun/p", SourceBuiltIn},
		[]Source{full.From.Of(KeyFailedDelay), full.From.Of(KeyStrategy), full.From.Of(KeySelector)})
}

func TestAStampThatIsNotFullyUnderstoodIsRefused(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"v":1`, `"v":2,"shape":[]`, "version 2"},
		{`"v":1,`, ``, "no valid version"},
		{`"v":1`, `"v":1,"keepOnTuesdays":true`, "keepOnTuesdays"},
		{`"eligible":true`, `"eligible":true,"protected":true`, "owner.protected"},
		{`"strategy"`, `"Strategy"`, "Strategy"},
		{`"v":1`, `"v":1,"strategy":"Never"`, "duplicate"},
		{`"ci"`, `"prod"`, `namespace "prod"`},
		{`OnPodCompletion`, `Sometimes`, "unknown strategy"},
		{`"failed":"24h",`, ``, "lacks a delay"},
		{`"24h"`, `null`, "lacks a delay"},
		{`"24h"`, `"24"`, "no unit"},
		{`"24h"`, `24`, "malformed"},
		{`"uid":"u-1",`, ``, "without its kind, name or UID"},
		{`"v":1`, `"v":1,"keepFailed":-1`, "negative"},
		{`"v":1`, `"v":1,"minDelay":"never"`, "no end"},
		{`"v":1`, `"v":1,"selector":"a in"`, "selector"},
		{`true}}`, `true}}{}`, "malformed"},
		{`"v":1`, `"v":1,"from":` + strings.Repeat("[", 1<<20), "32 KiB"},
	} {
		_, err := Decode(strings.Replace(goldenStamps(t)[0], c.old, c.new, 1), "ci")
		require.ErrorContains(t, err, c.want)
	}
}

func TestTheLabelIsTheNarrowestThatStillShowsThePod(t *testing.T) {
	never := Delays{Never(), Never(), Never()}
	for name, c := range map[string]struct {
		change func(*Stamp)
		want   Reap
	}{
		"the default":                  {func(*Stamp) {}, ReapWhenFinished},
		"strategy Never":               {func(s *Stamp) { s.Strategy, s.MaxLifetime = StrategyNever, After(0) }, ReapNever},
		"no delay that ends":           {func(s *Stamp) { s.Delay = never }, ReapNever},
		"a bad setting":                {func(s *Stamp) { s.Invalid = "typo" }, ReapNever},
		"a bad setting, and max-delay": {func(s *Stamp) { s.Invalid, s.MaxDelay = "typo", After(0) }, ReapWhenFinished},
		"not eligible, and max-delay":  {func(s *Stamp) { s.Owner.Eligible, s.MaxDelay = false, After(0) }, ReapNever},
		"a rule for unfinished pods":   {func(s *Stamp) { s.Delay, s.PendingDelay = never, After(0) }, ReapAnyTime},
	} {
		s, err := Decode(goldenStamps(t)[0], "ci")
		require.NoError(t, err)
		c.change(s)
		assert.Equal(t, c.want, s.Reap(), name)
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range goldenStamps(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Decode(text, "ci")
		if err != nil || len(text) > maxEncodedBytes/8 {
			return
		}
		encoded, err := s.Encode()
		require.NoError(t, err)
		again, err := Decode(encoded, "ci")
		require.NoError(t, err)
		require.True(t, s.StampedAt.Equal(again.StampedAt))
		again.StampedAt = s.StampedAt
		require.Equal(t, s, again)
	})
}
