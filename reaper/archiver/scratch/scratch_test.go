package scratch

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func newSpace(t *testing.T, size int64) *Space {
	s, err := New(t.TempDir(), size)
	require.NoError(t, err)
	return s
}

func keptOf(t require.TestingT, text *Text) (content string, omitted int64) {
	kept, err := text.Kept()
	require.NoError(t, err)
	data, err := io.ReadAll(kept.Reader())
	require.NoError(t, err)
	return string(data), kept.Omitted()
}

func line(second int, text string) string {
	return fmt.Sprintf("2026-03-01T12:00:%02d.000000000Z %s", second, text)
}

func TestALogIsKeptWholeOrByBothEnds(t *testing.T) {
	s := newSpace(t, 1<<30)
	rapid.Check(t, func(t *rapid.T) {
		var log strings.Builder
		for i, length := range rapid.SliceOfN(rapid.IntRange(0, 9000), 0, 60).Draw(t, "lines") {
			log.WriteString(line(i, strings.Repeat("x", length)+"\n"))
		}
		whole := log.String()
		limit := rapid.Int64Range(20_000, 200_000).Draw(t, "limit")
		text := s.NewText("ci", limit)
		for chunk := range slices.Chunk([]byte(whole), rapid.IntRange(100, 300_000).Draw(t, "chunk")) {
			_, err := text.Write(chunk)
			require.NoError(t, err)
		}
		kept, omitted := keptOf(t, text)
		require.EqualValues(t, len(whole), int64(len(kept))+omitted)
		require.LessOrEqual(t, int64(len(kept)), limit)
		require.Equal(t, int64(len(whole)) > limit, text.IsCut())
		if text.IsCut() {
			head := strings.LastIndex(whole[:limit/2], "\n") + 1
			require.Equal(t, whole[:head]+whole[int64(head)+omitted:], kept)
			require.EqualValues(t, '\n', whole[int64(head)+omitted-1], "the cut falls between lines")
			require.Greater(t, len(kept), head, "the last line is there")
		} else {
			require.Equal(t, whole, kept)
		}
		text.Close()
		require.Zero(t, s.Used())
	})
}

func TestOneEndlessLineKeepsBothEndsToo(t *testing.T) {
	text := newSpace(t, 1<<30).NewText("ci", 100)
	fmt.Fprint(text, line(0, "start"+strings.Repeat(".", 500)+"end\n"))
	kept, _ := keptOf(t, text)
	assert.Regexp(t, `^\S+ start\.+\n\.+end\n$`, kept)
}

func TestAFullSpaceCutsItsLargestTenantAndNoOther(t *testing.T) {
	s := newSpace(t, 4<<20)
	write := func(namespace string, lines int) *Text {
		text := s.NewText(namespace, 1<<30)
		for range lines {
			fmt.Fprint(text, line(1, strings.Repeat("x", 1000)+"\n"))
		}
		fmt.Fprint(text, line(2, "the error\n"))
		return text
	}
	hog := write("hog", 5000)
	assert.True(t, hog.Squeezed())
	kept, _ := keptOf(t, hog)
	assert.True(t, strings.HasSuffix(kept, "the error\n"))
	assert.False(t, s.HasRoomFor("hog"))
	assert.False(t, write("other", 900).IsCut())
	assert.LessOrEqual(t, s.Used(), int64(4<<20))
	left, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	assert.Empty(t, left, "a crash would leave no file")
}

func TestJoiningLosesNoLineAndRepeatsNone(t *testing.T) {
	a, b, c := line(1, "a\n"), line(2, "b\n"), line(3, "c\n")
	long := line(1, strings.Repeat("x", 200_000)+"\n")
	for name, test := range map[string]struct {
		first, second, want string
		overlapped          bool
	}{
		"a new file":                     {a, b + c, a + b + c, false},
		"a file that was partly read":    {a + b, b + c, a + b + c, true},
		"nothing new":                    {a + b + c, b + c, a + b + c, true},
		"an empty file":                  {a, "", a, false},
		"a line that broke off":          {a + b[:len(b)-1], c, a + b + c, false},
		"another line of the same time":  {a + b, line(2, "x\n"), a + b + line(2, "x\n"), false},
		"the same line printed twice":    {a + b, b + b, a + b + b, true},
		"a long line that has been read": {long + b, long + b + c, long + b + c, true},
	} {
		s := newSpace(t, 1<<30)
		first, second := s.NewText("ci", 1<<20), s.NewText("ci", 1<<20)
		fmt.Fprint(first, test.first)
		fmt.Fprint(second, test.second)
		overlapped, err := first.Join(second)
		require.NoError(t, err)
		kept, _ := keptOf(t, first)
		assert.Equal(t, test.want, kept, name)
		assert.Equal(t, test.overlapped, overlapped, name)
	}
}
