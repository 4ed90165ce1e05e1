package logtext

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestAShortenedLineKeepsItsEndsAndItsMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	filler := func() string {
		return strings.Repeat([]string{"x", "é", "✓", "😀"}[random.IntN(4)], random.IntN(200))
	}
	for range 5000 {
		before := "<" + filler()
		matched := "(" + filler() + ")"
		text := before + matched + filler() + ">"
		limit := 200 + random.IntN(800)
		short := string(Shorten([]byte(text), limit, []int{len(before), len(before) + len(matched)}))
		require.Regexp(t, `^<[^<(]*\([^()]*\)[^)>]*>$`, short)
		if len(matched) < limit/5 {
			require.Contains(t, short, matched)
		}
		for _, shown := range []string{short, string(Shorten([]byte(text), limit, nil))} {
			require.Regexp(t, `^<.*>$`, shown)
			require.LessOrEqual(t, len(shown), limit)
			require.True(t, utf8.ValidString(shown))
			require.Equal(t, len(text) <= limit, shown == text)
			require.Equal(t, len(text) > limit, strings.Contains(shown, gap))
		}
	}
}
