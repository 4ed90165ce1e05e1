package failing

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
)

// realLogs are a few real runs, with progress between them.
func realLogs(t *testing.T) *rapid.Generator[string] {
	var logs []string
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		logs = append(logs, logOfRun(t, name))
	}
	return joined(rapid.OneOf(rapid.SampledFrom(logs), rapid.Map(rapid.IntRange(1, 300), progress)))
}

// wildLogs have any bytes too, and may fill several windows with huge lines, or with more errors than the ration allows.
func wildLogs(t *testing.T) *rapid.Generator[string] {
	scraps := rapid.SampledFrom([]string{
		"\x00", "\xff\xc3", "\n", "\r", "\x1b[", "FAIL", "error: ", "panic: ", "1) ", `{"level":"error","msg":"`, "\tat a.B.c(B.java:1)\n",
		"é", " ",
	})
	repeated := rapid.Custom(func(t *rapid.T) string {
		scrap := joined(scraps).Draw(t, "scrap")
		return strings.Repeat(scrap, rapid.SampledFrom([]int{judgedBytes, windowBytes}).Draw(t, "bytes")/len(scrap))
	})
	anyBytes := rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 50), func(b []byte) string { return string(b) })
	return joined(rapid.OneOf(realLogs(t), joined(scraps), anyBytes, repeated))
}

func joined(parts *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(parts, 1, 5), func(some []string) string { return strings.Join(some, "") })
}

// chunked returns no more than size bytes at a time.
type chunked struct {
	io.Reader
	size int
}

func (c chunked) Read(into []byte) (int, error) { return c.Reader.Read(into[:min(len(into), c.size)]) }

func TestTheResultDoesNotDependOnHowALogIsRead(t *testing.T) {
	logs := wildLogs(t)
	rapid.Check(t, func(t *rapid.T) {
		log := logs.Draw(t, "log")
		found, err := Find(chunked{Reader: strings.NewReader(log), size: rapid.IntRange(1, 70_000).Draw(t, "size")})
		require.NoError(t, err)
		require.Equal(t, find(t, log), found)
	})
}

func TestTheResultDependsOnlyOnWhatIsSeen(t *testing.T) {
	logs := realLogs(t)
	for name, around := range map[string][2]string{
		"colours":            {"\x1b[1;31m", "\x1b[0m\n"},
		"CRLF":               {"", "\r\n"},
		"redrawing":          {"error: 10%\r\x1b[K", "\n"},
		"times":              {"2026-03-01T12:00:00.123456789Z ", "\n"},
		"prefixes and times": {"[pod/nightly-x7k2p/main] 2026-03-01T12:00:00.123456789Z ", "\n"},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			log := logs.Draw(t, "log")
			var dressed strings.Builder
			for text := range strings.Lines(log) {
				dressed.WriteString(around[0] + strings.TrimSuffix(text, "\n") + around[1])
			}
			require.Equal(t, find(t, log), find(t, dressed.String()))
		}))
	}
}

func TestAnExcerptIsShortAndInOrderAndHasTheLineAndTheEnd(t *testing.T) {
	logs := wildLogs(t)
	rapid.Check(t, func(t *rapid.T) {
		log := logs.Draw(t, "log") + "\nthe end"
		found := find(t, log)
		require.LessOrEqual(t, len(found.Excerpt), MaxExcerpt)
		require.Equal(t, archive.Line{Number: strings.Count(log, "\n") + 1, Text: "the end"}, found.Excerpt[len(found.Excerpt)-1])
		if found.Line != nil {
			require.Contains(t, found.Excerpt, *found.Line)
		}
		previous := 0
		for _, l := range found.Excerpt {
			require.Greater(t, l.Number, previous)
			require.LessOrEqual(t, len(l.Text), MaxLineBytes)
			require.True(t, utf8.ValidString(l.Text))
			previous = l.Number
		}
		require.Len(t, found.Signature, SignatureLength)
	})
}
