package files

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkShortcut reports whether the shortcut took the text, and requires the
// library's result if it did.
func checkShortcut(t *testing.T, text string) bool {
	t.Helper()
	got, taken := convertBlock([]byte(text), 1)
	if taken {
		want, err := (&converter{budget: &aliasBudget{}}).convertAny([]byte(text), 1)
		require.NoError(t, err, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
	return taken
}

func TestTheShortcutTakesWhatKubectlPrints(t *testing.T) {
	assert.True(t, checkShortcut(t, string(dump(t, "yaml", 2))))
	assert.True(t, checkShortcut(t, "fieldsV1:\n  f:spec:\n    .: {}\n    k:{\"name\":\"a\"}:\n      f:image: {}\n"))
}

func TestTheShortcutAgreesWithTheLibraryOnRandomLines(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	taken := 0
	for range 60_000 {
		var text strings.Builder
		for range 1 + random.IntN(4) {
			text.WriteString(pick("", "", "", " ", "  ", "  ", "    ") + pick("", "", "- ", "-"))
			text.WriteString(pick("", "a: ", "b: ", "c: ", "d:", `"e": `, "<<: ", "1: "))
			text.WriteString(pick("", "", "x", "010", "|", "|+", ">-", "|2", "{}", `"q"`, "x #c", "x ", "!", "? a", randomText(random)) + "\n")
		}
		if checkShortcut(t, text.String()) {
			taken++
		}
	}
	assert.Greater(t, taken, 2000)
}

func FuzzShortcut(f *testing.F) {
	f.Add("a:\n- b: 1.0\n  c: |\n    d\n\n  e: 'f\n    g'\n- \"h\"\ni:\n  j: {}\nk:\n")
	f.Add("- a: é # b\n- >-\n  c\n")
	f.Fuzz(func(t *testing.T, text string) {
		// The reader turns every CR into LF before anything is parsed.
		checkShortcut(t, strings.ReplaceAll(text, "\r", "\n")+"\n")
	})
}
