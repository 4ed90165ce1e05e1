package logtext

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func onlyLine(t *testing.T, stored string) Line {
	found, err := ExcerptOf(strings.NewReader(stampOfALine+stored+"\n"), Range{Count: 2})
	require.NoError(t, err)
	require.Len(t, found.Lines, 1)
	return found.Lines[0]
}

// drawnIn draws a line in parts of a size. In parts of one byte, it takes no shortcut.
func drawnIn(size int, stored string) Line {
	var screen terminal
	screen.keepsColors = true
	for part := range slices.Chunk([]byte(stored), size) {
		screen.write(part)
	}
	return screen.line()
}

func TestALineIsAsATerminalShowsIt(t *testing.T) {
	for name, test := range map[string]struct{ stored, seen string }{
		"colours":                   {"\x1b[1m\x1b[31merror\x1b[0m\x1b[1m: could not compile\x1b[0m app", "error: could not compile app"},
		"colours with colons":       {"\x1b[38:2::255:0:0mred", "red"},
		"a very long colour":        {"a\x1b[" + strings.Repeat("1;", 500) + "mb", "ab"},
		"tput sgr0":                 {"a\x1b(B\x1b[mb\x1b[m\x0fc", "abc"},
		"gcc's erase after colours": {"\x1b[01m\x1b[Ka.c:\x1b[m\x1b[K error", "a.c: error"},
		"a link":                    {"see \x1b]8;;https://example.com\x1b\\here\x1b]8;;\x1b\\.", "see here."},
		"a title that is not ASCII": {"\x1b]0;✓ done\aa", "a"},
		"an image":                  {"a\x1b_Gf=100;é/\x1b\\b\x1bPq#0\x1b\\c", "abc"},
		"modes":                     {"\x1b[?25la\x1b[?25h\x1b=\x1b[2 q", "a"},
		"a cleared screen":          {"\x1b[H\x1b[2Ja", "a"},

		"CRLF":                        {"a\r", "a"},
		"two returns, and a code":     {"a\r\r\x1b[0m", "a"},
		"a progress bar":              {"\r 10%\r 50%\r100%\r", "100%"},
		"a shorter drawing":           {"downloading\rdone", "done"},
		"an error after a bar":        {"\r1/9\r2/9Error: no memory", "2/9Error: no memory"},
		"an erased bar":               {"50%\r\x1b[K", ""},
		"an erased line":              {"50%\x1b[2Kdone", "done"},
		"erased up to the cursor":     {"50%\x1b[1K", ""},
		"the first column":            {"⠋ wait\x1b[1Gdone\x1b[0K", "done"},
		"far to the left":             {strings.Repeat("a", 2000) + "\x1b[1000Ddone", "done"},
		"a little to the left":        {"at 10%\x1b[3D20%", "at 20%"},
		"a status to the right":       {"Starting é\r\x1b[60C[ OK ]", "Starting é[ OK ]"},
		"a column in the text":        {"é: wait\x1b[4Gdone", "é: done"},
		"an erase of another line":    {"error\x1b[1A\x1b[2K", "error"},
		"a drawing after a move up":   {"\x1b[1A\x1b[2Kold\x1b[2Knew", "new"},
		"a spinner":                   {"wait ⠋\b⠙\b⠹\bdone", "wait done"},
		"a backspace erases nothing":  {"abc\b\b", "abc"},
		"bold by overstriking":        {"N\bNO\bO _\bx", "NO x"},
		"more backspaces than text":   {"a\b\b\bb", "b"},
		"other controls are text":     {"a\tb\x00\a\x0f\x7f", "a\tb\x00\a\x0f\x7f"},
		"invalid UTF-8 is text":       {"\x1b[1m\xff\x9b1m\x9d\xe2\x1b[0mb", "\xff\x9b1m\x9d\xe2b"},
		"a code that a letter breaks": {"\x1b[1éa\x1bé", "éaé"},
		"a code that is not finished": {"a\x1b[3", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.seen, string(onlyLine(t, test.stored).Text))
			assert.Equal(t, test.seen, string(drawnIn(1, test.stored).Text))
			assert.Equal(t, "first\n"+test.seen+"\n"+test.seen, Seen("first\n"+test.stored+"\n"+test.stored))
			found, err := find(t, Grep{}, pack(t, []string{test.stored, "next"}))
			require.NoError(t, err)
			assert.Equal(t, []FoundLine{{1, []byte(test.seen), true}, {2, []byte("next"), true}}, found.Lines)
		})
	}
}

var (
	// codes do not draw.
	codes = []string{"\x1b[0m", "\x1b[m", "\x1b[1;31m", "\x1b[38;5;196m", "\x1b[?25l", "\x1b(B", "\x1b]8;;http://kill\x1b\\", "\x1b]0;abc\a"}
	moves = []string{"\r", "\b", "\x1b[K", "\x1b[2K", "\x1b[G", "\x1b[3D", "\x1b[2C", "\x1b[A"}
	junk  = []string{"\x1b", "\x1b[", "\x1b]", "\x1bP", "\x0f", "\x18", "\xff", "\x9b", "\xe2", "\t", "1", "m"}
	texts = []string{"refused", "REF", "used", "kill", "é", "✓", "abc", " ", "some longer text"}
)

func randomLine(random *rand.Rand, from []string) string {
	var line strings.Builder
	for range random.IntN(12) {
		line.WriteString(from[random.IntN(len(from))])
	}
	return line.String()
}

func TestALineIsTheLastDrawingOfWhatTheLibraryStrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	from := slices.Concat(codes, texts, []string{"\r"})
	for range 5000 {
		stored := randomLine(random, from)
		stripped := strings.TrimRight(ansi.Strip(stored), "\r")
		require.Equal(t, stripped[strings.LastIndex(stripped, "\r")+1:], string(drawnIn(1000, stored).Text), "%q", stored)
	}
}

func TestALineIsTheSameHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	from := slices.Concat(codes, moves, junk, texts)
	for range 20_000 {
		stored := randomLine(random, from)
		want := drawnIn(1, stored)
		require.Equal(t, want, drawnIn(1+random.IntN(60), stored), "%q", stored)
		require.Equal(t, string(want.Text), Seen(stored), "%q", stored)
		require.NotContains(t, string(want.Text), "\x1b")
		require.True(t, slices.IsSortedFunc(want.Colors, func(a, b Color) int { return a.At - b.At }), "%q", stored)
	}
}

func TestColoursAreDroppedFromManyLinesAsFromEach(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	mostlyColors := slices.Concat(slices.Repeat(slices.Concat(codes[:4], texts), 8), moves, junk)
	for range 3000 {
		var stored, seen []string
		for range 6 {
			line := randomLine(random, mostlyColors)
			stored = append(stored, stampOfALine+line)
			seen = append(seen, stampOfALine+string(drawnIn(1, line).Text))
		}
		require.Equal(t, strings.Join(seen, "\n"), Seen(strings.Join(stored, "\n")), "%q", stored)
	}
}

func TestALongLineHasTheEndsOfItsWholeDrawing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	from := slices.Concat(codes, []string{"\r", "\b", "\x1b[2C", "abc", strings.Repeat("long ", 3000), strings.Repeat("\b", 500)})
	for range 300 {
		stored := randomLine(random, from)
		whole := string(drawnIn(1000, stored).Text)
		line := onlyLine(t, stored)
		start, end, _ := strings.Cut(string(line.Text), gap)
		require.True(t, strings.HasPrefix(whole, start))
		require.True(t, strings.HasSuffix(whole, end))
		require.Equal(t, len(whole), len(start)+int(line.Omitted)+len(end))
	}
}
