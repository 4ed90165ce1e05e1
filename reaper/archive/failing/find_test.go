package failing

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
)

func find(t require.TestingT, log string) Finding {
	found, err := Find(strings.NewReader(log))
	require.NoError(t, err)
	return found
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

// quoted is empty if no line stands out.
func quoted(found Finding) string {
	if found.Line == nil {
		return ""
	}
	return found.Line.Text
}

func progress(lines int) string { return strings.Repeat("loaded one more batch of orders\n", lines) }

func TestKindsOfLine(t *testing.T) {
	for _, sample := range strings.Split(read(t, "kinds.txt"), "\n=== ")[1:] {
		name, marked, _ := strings.Cut(sample, "\n")
		t.Run(name, func(t *testing.T) {
			above, rest, _ := strings.Cut("\n"+marked, "\n=>")
			want, _, _ := strings.Cut(rest, "\n")
			assert.Equal(t, want, quoted(find(t, above+"\n"+rest)))
		})
	}
}

func TestTheRulesFitTheirIndex(t *testing.T) {
	assert.LessOrEqual(t, len(rules), 64, "a ruleSet has no more bits")
	for _, r := range rules {
		for _, text := range r.cueList() {
			assert.GreaterOrEqual(t, len(text), gramBytes, "%s: %q", r.name, text)
			assert.Equal(t, strings.ToLower(text), text, r.name)
		}
		assert.False(t, r.fits(said{words: []byte("loaded")}), r.name)
	}
}

func TestALogThatJustStopsShowsItsEnd(t *testing.T) {
	found := find(t, progress(99)+"loading the next")
	assert.Nil(t, found.Line)
	require.Len(t, found.Excerpt, MaxExcerpt)
	assert.Equal(t, archive.Line{Number: 100, Text: "loading the next"}, found.Excerpt[MaxExcerpt-1])
	assert.Equal(t, find(t, "loading the next\n\n").Signature, found.Signature)
}

func TestALogWithNoTextHasNoSignature(t *testing.T) {
	assert.Zero(t, find(t, ""))
	assert.Empty(t, find(t, "\n \n\x1b[0m\n").Signature)
}

func TestAnErrorIsFoundFarFromTheEnd(t *testing.T) {
	const lines = 100_000
	for name, noise := range map[string]string{
		"progress":         progress(lines),
		"passed tests":     strings.Repeat("--- PASS: TestErrorPage (0.00s)\n", lines),
		"harmless entries": strings.Repeat(`{"level":"info","msg":"nothing failed","error":null}`+"\n", lines),
	} {
		for _, want := range []string{
			"--- FAIL: TestCheckout (0.02s)", "cart.c:3:10: error: 'totl' undeclared", "panic: no map", "ERROR the orders table is locked",
			`{"level":"error","msg":"the bucket has gone"}`, "cp: cannot stat 'a': No such file or directory",
		} {
			found := find(t, noise+want+"\n"+noise)
			assert.Equal(t, &archive.Line{Number: lines + 1, Text: want}, found.Line, name)
		}
	}
}

func TestAMereComplaintFarFromTheEndIsNotQuoted(t *testing.T) {
	assert.Nil(t, find(t, "could not read the cache\n"+progress(300)).Line)
}

func TestTheExcerptHasTheCauseOfAChainedException(t *testing.T) {
	found := find(t, logOfRun(t, "python-chained")+progress(20))
	assert.True(t, slices.ContainsFunc(found.Excerpt, func(l archive.Line) bool { return strings.HasPrefix(l.Text, "FileNotFoundError") }))
}

func TestALongLineKeepsItsEnds(t *testing.T) {
	found := find(t, "starting\nERROR cannot store "+strings.Repeat("é", 4<<20)+" in orders\nbye\n")
	require.NotNil(t, found.Line)
	assert.Equal(t, 2, found.Line.Number)
	assert.Regexp(t, `^ERROR cannot store é+ \[…\] é+ in orders$`, found.Line.Text)
	assert.LessOrEqual(t, len(found.Line.Text), MaxLineBytes)
}

func TestALogThatBreaksOffGivesWhatWasFound(t *testing.T) {
	broken := errors.New("broken")
	found, err := Find(io.MultiReader(strings.NewReader("panic: no map\n"), iotest.ErrReader(broken)))
	assert.ErrorIs(t, err, broken)
	assert.Equal(t, "panic: no map", quoted(found))
}
