package logtext

import (
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pack(t *testing.T, lines []string) []byte {
	var packed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	for _, line := range lines {
		_, err := compressor.Write([]byte("2026-03-01T12:00:00.000000001Z " + line + "\n"))
		require.NoError(t, err)
	}
	require.NoError(t, compressor.Close())
	return packed.Bytes()
}

func find(t *testing.T, query Grep, packed []byte) (found Found, err error) {
	matcher, err := NewMatcher(query)
	require.NoError(t, err)
	_, err = matcher.Search(t.Context(), bytes.NewReader(packed), &found)
	return found, err
}

// plainSearch draws each line byte by byte, and tries it.
func plainSearch(t *testing.T, query Grep, stored []string) (found Found) {
	expression, err := query.Compile()
	require.NoError(t, err)
	lines := make([]string, len(stored))
	matches := make([]bool, len(stored))
	for i, line := range stored {
		lines[i] = string(drawnIn(1, line).Text)
		matches[i] = expression.MatchString(lines[i]) || (query.AlsoHidden && expression.MatchString(line))
	}
	for i, line := range lines {
		if matches[i] {
			found.Count++
		}
		if slices.Contains(matches[max(i-query.Context, 0):min(i+query.Context+1, len(lines))], true) {
			found.Lines = append(found.Lines, FoundLine{Number: i + 1, Text: []byte(line), Matches: matches[i]})
		}
	}
	return found
}

func TestItFindsWhatAPlainSearchDoes(t *testing.T) {
	words := []string{"refused", "REFUSED", "refu\u017fed", "\u212aill", "kill", "Ünï", "a.c", "abc", "\xff", "2026"}
	patterns := []string{"refused", "^kill", "kill$", "ünï", "a.c", "refused|abc", "(?i:KILL) abc", "2026", "00Z", "x{40}abc", "\\x{fffd}"}
	random := rand.New(rand.NewPCG(1, 2))
	// The longer log has several chunks.
	for _, n := range []int{0, 30, 9000} {
		lines := make([]string, n)
		for i := range lines {
			lines[i] = strings.Repeat("x", 1+random.IntN(60))
			if random.IntN(20) < 1 || n == 30 {
				lines[i] = words[random.IntN(len(words))] + " " + words[random.IntN(len(words))]
			}
		}
		packed := pack(t, lines)
		for _, pattern := range patterns {
			for options := range 4 {
				query := Grep{Pattern: pattern, IgnoreCase: options&1 > 0, Fixed: options&2 > 0, Context: random.IntN(4)}
				found, err := find(t, query, packed)
				require.NoError(t, err)
				require.Equal(t, plainSearch(t, query, lines), found, "%+v in %d lines", query, n)
			}
		}
	}
}

func TestItFindsWhatAPlainSearchDoesAmongCodes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	from := slices.Concat(codes, moves, junk, texts, texts)
	// In the longer logs, all lines have codes, or some, or only those of some chunks.
	for _, oneIn := range []int{1, 10, 3000} {
		lines := slices.Repeat([]string{"a line with no code, which was not killed"}, 8000)
		for i := range lines {
			if random.IntN(oneIn) == 0 {
				lines[i] = randomLine(random, from)
			}
		}
		packed := pack(t, lines)
		for _, pattern := range []string{"refused", "^kill", "abc$", "é|✓", "31m", "^$"} {
			for options := range 4 {
				query := Grep{Pattern: pattern, IgnoreCase: options&1 > 0, AlsoHidden: options&2 > 0, Context: random.IntN(3)}
				found, err := find(t, query, packed)
				require.NoError(t, err)
				require.Equal(t, plainSearch(t, query, lines), found, "%+v in one line of %d", query, oneIn)
			}
		}
	}
}

func TestALastLineNeedsNoNewline(t *testing.T) {
	matcher, err := NewMatcher(Grep{})
	require.NoError(t, err)
	for last, want := range map[string]string{"\x1b[0m": "", "a\rb": "b", "\ta": "\ta", stampOfALine + "a\r": "a"} {
		var found Found
		_, err := matcher.SearchText(t.Context(), strings.NewReader("\x1b[1mfirst\n"+last), &found)
		require.NoError(t, err)
		assert.Equal(t, []FoundLine{{1, []byte("first"), true}, {2, []byte(want), true}}, found.Lines)
	}
}

func TestAMatchAnywhereInAVeryLongLineIsFound(t *testing.T) {
	for at := chunkBytes - 45; at < chunkBytes-25; at++ {
		found, err := find(t, Grep{Pattern: "refused"}, pack(t, []string{strings.Repeat("x", at) + "refused" + strings.Repeat("x", 99)}))
		require.NoError(t, err)
		assert.Equal(t, 1, found.Count, at)
	}
}

func TestManyMatchesAreCountedAndNotAllShown(t *testing.T) {
	found, err := find(t, Grep{Pattern: "a"}, pack(t, slices.Repeat([]string{"a"}, 50_000)))
	require.NoError(t, err)
	assert.Equal(t, 50_000, found.Count)
	assert.True(t, found.Clipped)
	assert.Less(t, len(found.Lines), 25_000)
}

func TestADamagedLogGivesWhatItStillHas(t *testing.T) {
	packed := pack(t, []string{"refused"})
	found, err := find(t, Grep{Pattern: "refused"}, packed[:len(packed)-2])
	require.Error(t, err)
	assert.Equal(t, 1, found.Count)
}

func TestAPatternThatWouldTakeTooMuchMemoryIsRefused(t *testing.T) {
	for _, pattern := range []string{"(?:" + strings.Repeat("a", 11) + "){1000}", strings.Repeat("(a)", 300)} {
		_, err := NewMatcher(Grep{Pattern: pattern})
		assert.ErrorContains(t, err, "too large")
	}
	for _, pattern := range []string{`.{1000}`, strings.Repeat("a|", 500), `(\d{1,3}\.){3}\d{1,3}`} {
		_, err := NewMatcher(Grep{Pattern: pattern})
		assert.NoError(t, err, pattern)
	}
}

func TestASearchPausesOnceBeforeItsLinesPassTheirRoom(t *testing.T) {
	matcher, err := NewMatcher(Grep{Pattern: "a"})
	require.NoError(t, err)
	var found Found
	var pausedAt []int
	pausing := matcher.Pausing(3*(lineOverhead+1), func() { pausedAt = append(pausedAt, len(found.Lines)) })
	_, err = pausing.SearchText(t.Context(), strings.NewReader(strings.Repeat("a\n", 10)), &found)
	require.NoError(t, err)
	assert.Equal(t, []int{3}, pausedAt)
	assert.Len(t, found.Lines, 10)
}

func TestASearchFromALineCountsTheMatchesBeforeIt(t *testing.T) {
	packed := pack(t, []string{"a match", "other", "a match", "a match", "other"})
	for from, want := range map[int][]int{0: {1, 3, 4}, 2: {3, 4}, 4: {4}, 5: nil} {
		found, err := find(t, Grep{Pattern: "match", From: from}, packed)
		require.NoError(t, err)
		var numbers []int
		for _, line := range found.Lines {
			numbers = append(numbers, line.Number)
		}
		assert.Equal(t, want, numbers)
		assert.Equal(t, 3, found.Count)
		assert.Equal(t, 3-len(want), found.Before)
		assert.False(t, found.Clipped)
	}
}
