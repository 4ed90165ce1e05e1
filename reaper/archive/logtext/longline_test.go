package logtext

import (
	"context"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// searchLine searches a line between two others.
func searchLine(t *testing.T, query Grep, line string) Found {
	matcher, err := NewMatcher(query)
	require.NoError(t, err)
	var found Found
	_, err = matcher.SearchText(t.Context(), strings.NewReader("-\n"+stampOfALine+line+"\n-\n"), &found)
	require.NoError(t, err)
	return found
}

func TestALongLineShowsItsStartItsMatchAndItsEnd(t *testing.T) {
	// The match and its code cross the edges of parts, windows and chunks.
	for _, edge := range []int{20, overlapBytes, partBytes, windowBytes + partBytes, chunkBytes - len(stampOfALine), 2 * chunkBytes} {
		for at := edge - 20; at < edge+2; at++ {
			line := "<" + strings.Repeat("x", at) + "Ref\x1b[1;31mused" + strings.Repeat("x", 2*chunkBytes-at+2) + ">"
			found := searchLine(t, Grep{Pattern: "refused", IgnoreCase: at%2 == 0, Context: 1}, strings.ToLower(line))
			require.Equal(t, 1, found.Count, at)
			require.Len(t, found.Lines, 3)
			assert.Equal(t, 3, found.Lines[2].Number)
			shown := string(found.Lines[1].Text)
			assert.Less(t, len(shown), 5*overlapBytes)
			assert.Equal(t, "<refused>", strings.NewReplacer("x", "", gap, "").Replace(shown), at)
		}
	}
}

func TestWhatMatchesInALongLine(t *testing.T) {
	filler := strings.Repeat("x", 2*chunkBytes)
	bar := strings.Repeat("\r\x1b[32m50%\x1b[0m", chunkBytes/4)
	for name, test := range map[string]struct {
		pattern, line string
		seen, hidden  bool
	}{
		"its start":                      {`^<x`, "<" + filler + ">", true, true},
		"its end":                        {`x>$`, "<" + filler + ">\r", true, true},
		"no cut is a start":              {`^x`, "<" + filler + ">", false, false},
		"no cut is an end":               {`x$`, "<" + filler + ">", false, false},
		"no cut ends a word":             {`\bx|x\b`, "a" + filler + "a", false, false},
		"no cut splits a character":      {`\x{fffd}`, strings.Repeat("✓", chunkBytes), false, false},
		"a quote with no end":            {`\Qx>`, filler + ">" + filler, true, true},
		"not its time":                   {`2030`, filler, false, false},
		"the last drawing":               {`^50%error$`, bar + "error", true, true},
		"a long last drawing":            {`^error`, filler + "\rerror" + filler, true, true},
		"an earlier drawing":             {`secret`, bar + "secret" + bar, false, true},
		"an earlier, long drawing":       {`secret`, filler + "secret" + filler + "\rdone", false, true},
		"before a backspace":             {`secret`, filler + "secret" + filler + "\b\b.", true, true},
		"a link":                         {`secret`, "\x1b]8;;" + filler + "secret" + filler + "\a.", false, true},
		"stored bytes of any length":     {`<x+>`, "<" + filler + ">\rdone", false, true},
		"across a code, in a short line": {`secret`, "sec\x1b[1mret", true, true},
		"drawn over, in a short line":    {`^secret\r`, "secret\rdone", false, true},
		"a link, in a short line":        {`secret`, "\x1b]8;;secret\a.", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.seen, searchLine(t, Grep{Pattern: test.pattern}, test.line).Count == 1, "seen")
			assert.Equal(t, test.hidden, searchLine(t, Grep{Pattern: test.pattern, AlsoHidden: true}, test.line).Count == 1, "also hidden")
		})
	}
}

func TestALongLineOfContextKeepsItsEnds(t *testing.T) {
	for _, length := range []int{2 * maxContextBytes, 2 * chunkBytes} {
		long := "<" + strings.Repeat("x", length) + ">"
		found, err := find(t, Grep{Pattern: "a", Context: 1}, pack(t, []string{long, "a", long}))
		require.NoError(t, err)
		require.Len(t, found.Lines, 3)
		for _, line := range []FoundLine{found.Lines[0], found.Lines[2]} {
			assert.LessOrEqual(t, len(line.Text), maxContextBytes)
			assert.Equal(t, "<"+gap+">", strings.ReplaceAll(string(line.Text), "x", ""))
		}
	}
}

// endless repeats a text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestALineOfAnyLengthTakesLittleMemory(t *testing.T) {
	matcher, err := NewMatcher(Grep{Pattern: "secret", AlsoHidden: true})
	require.NoError(t, err)
	for _, part := range []string{"text ", "\r50%", "\x1b[K\x1b]0;title", "1;"} {
		line := func() io.Reader {
			return io.MultiReader(strings.NewReader("\x1b["), io.LimitReader(&endless{text: strings.Repeat(part, 1000)}, 8<<20))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := matcher.SearchText(t.Context(), line(), &Found{})
		require.NoError(t, err)
		_, err = ExcerptOf(line(), Range{Count: 1})
		require.NoError(t, err)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), "%q", part)
	}
}

type cancelling struct{ cancel context.CancelFunc }

func (c cancelling) Read([]byte) (int, error) {
	c.cancel()
	return 0, io.EOF
}

func TestASearchInAnEndlessLineEndsWithItsContext(t *testing.T) {
	matcher, err := NewMatcher(Grep{Pattern: "a"})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	text := &endless{text: strings.Repeat("x", 1000)}
	_, err = matcher.SearchText(ctx, io.MultiReader(io.LimitReader(text, 2*chunkBytes), cancelling{cancel}, text), &Found{})
	assert.ErrorIs(t, err, context.Canceled)
}
