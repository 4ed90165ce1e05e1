package ui

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// painted takes a line as it is stored.
func painted(t *testing.T, p *pen, stored string) []span {
	found, err := logtext.ExcerptOf(strings.NewReader(stored), logtext.Range{Count: 1})
	require.NoError(t, err)
	return p.paint(string(found.Lines[0].Text), found.Lines[0].Colors)
}

func TestPaint(t *testing.T) {
	for line, want := range map[string][]span{
		"plain\r":                            {{Text: "plain"}},
		"a\x1b[1;31mb\x1b[mc":                {{Text: "a"}, {Class: "fg1 bold", Text: "b"}, {Text: "c"}},
		"\x1b[92;4ma\x1b[24;39mb":            {{Class: "fg2 underline", Text: "a"}, {Text: "b"}},
		"\x1b[38;5;196ma\x1b[38;2;0;0;255mb": {{Class: "fg1", Text: "a"}, {Class: "fg4", Text: "b"}},
		"\x1b[8mconcealed":                   {{Text: "concealed"}},
		"\x1b[32m10%\r\x1b[K\x1b[?25l20%":    {{Class: "fg2", Text: "20%"}},
		"\x1b]0;title\a\x1b[>4;1ma":          {{Text: "a"}},
	} {
		assert.Equal(t, want, painted(t, new(pen), line), "%q", line)
	}
}

func TestAColourLastsIntoTheNextLine(t *testing.T) {
	var p pen
	painted(t, &p, "\x1b[33mone")
	assert.Equal(t, []span{{Class: "fg3", Text: "two"}}, painted(t, &p, "two"))
}

func TestNoCodeHidesText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parameters := []string{"", "0", "1", "2", "4", "5", "8", "38", "48", "58", "255", "999999999", "99999999999999999999"}
	var p pen
	for range 20_000 {
		line := "\x1b["
		for range random.IntN(40) {
			line += parameters[random.IntN(len(parameters))] + string(";:"[random.IntN(2)])
		}
		spans := painted(t, &p, line+"mtext")
		assert.True(t, strings.HasSuffix(spans[len(spans)-1].Text, "text"), "%q", line)
		assert.Regexp(t, `^(fg[0-7] ?|bg[0-7] ?|[a-z]+ ?)*$`, spans[len(spans)-1].Class)
	}
}
