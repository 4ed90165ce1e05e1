package spool

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var noLimit = Limits{Text: 1 << 40, Head: 1 << 39}

// write adds a line that counts as a full segment.
func write(t require.TestingT, log *Log, line string) {
	var member bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&member, gzip.NoCompression)
	fmt.Fprint(writer, line)
	require.NoError(t, writer.Close())
	text := int64(segmentText)
	if !strings.HasSuffix(line, "\n") {
		text = maxSegmentText
	}
	require.NoError(t, log.Append(member.Bytes(), text, strings.HasSuffix(line, "\n")))
}

func read(t require.TestingT, log *Log) string {
	content := log.Content()
	stream := content.Open()
	defer stream.Close()
	packed, err := io.ReadAll(stream)
	require.NoError(t, err)
	require.Len(t, packed, int(content.Packed))
	if len(packed) == 0 {
		return ""
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	return string(text)
}

func TestALogOverItsLimitKeepsItsStartAndItsEnd(t *testing.T) {
	for want, limits := range map[string]Limits{
		"0\n1\n2\n17\n18\n19\n":   {Text: 6 * segmentText, Head: 3 * segmentText},
		"0\n15\n16\n17\n18\n19\n": {Text: 6 * segmentText, Head: segmentText},
	} {
		log := New(1<<30).Open("ci", filepath.Join(t.TempDir(), "main"), limits, Index{})
		for i := range 20 {
			write(t, log, fmt.Sprintln(i))
		}
		require.Equal(t, want, read(t, log))
		require.EqualValues(t, 14*segmentText, log.Index().Omitted)
		require.False(t, log.Index().Squeezed)
	}
}

func TestACutWithinALineEndsThatLine(t *testing.T) {
	log := New(1<<30).Open("ci", filepath.Join(t.TempDir(), "main"), Limits{Text: 1, Head: 1}, Index{})
	for _, piece := range []string{"a", "b", "c", "d"} {
		write(t, log, piece)
	}
	require.Equal(t, "a\ncd", read(t, log))
}

func TestAFullSpoolCutsTheLargestLogFirst(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir := t.TempDir()
		s := New(rapid.Int64Range(200, 2000).Draw(rt, "limit"))
		small := s.Open("ci", filepath.Join(dir, "small"), noLimit, Index{})
		write(rt, small, "\n")
		var logs []*Log
		for i := range 3 {
			logs = append(logs, s.Open("ci", filepath.Join(dir, fmt.Sprint(i)), noLimit, Index{}))
		}
		written := map[*Log]int{}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 100).Draw(rt, "writes") {
			write(rt, logs[i], fmt.Sprintf("%03d\n", written[logs[i]]))
			written[logs[i]]++
			require.LessOrEqual(rt, s.Used(), s.Limit())
		}
		require.Equal(rt, "\n", read(rt, small))
		for log, n := range written {
			lines := strings.Fields(read(rt, log))
			require.IsIncreasing(rt, lines)
			require.Equal(rt, fmt.Sprintf("%03d", n-1), lines[len(lines)-1], "the end goes last")
			require.EqualValues(rt, (n-len(lines))*segmentText, log.Index().Omitted)
			require.Equal(rt, len(lines) < n, log.Index().Squeezed)
			require.Equal(rt, lines[0] == "000", log.Content().HasEnds())
		}
		for _, log := range append(logs, small) {
			log.Remove()
		}
		left, _ := os.ReadDir(dir)
		require.Empty(rt, left)
		require.Zero(rt, s.Used())
	})
}

func TestALogOpensAgainFromAnIndexThatIsBehind(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "main")
	log := New(1<<30).Open("ci", prefix, noLimit, Index{})
	for _, line := range []string{"a\n", "b\n", "c\n"} {
		write(t, log, line)
	}
	saved := log.Index()
	write(t, log, "not in the index\n")
	require.NoError(t, os.Remove(log.path(1)))

	log = New(1<<30).Open("ci", prefix, noLimit, saved)
	write(t, log, "d\n")
	require.Equal(t, "a\nc\nd\n", read(t, log))
	require.True(t, log.Index().Squeezed)
}

func TestANamespaceThatFillsTheSpoolCutsOnlyItsOwnLogs(t *testing.T) {
	dir := t.TempDir()
	s := New(1000)
	largest := s.Open("quiet", filepath.Join(dir, "largest"), noLimit, Index{})
	for i := range 10 {
		write(t, largest, fmt.Sprintln(i))
	}
	for i := range 100 {
		write(t, s.Open("busy", filepath.Join(dir, fmt.Sprint(i)), noLimit, Index{}), "small\n")
	}
	require.LessOrEqual(t, s.Used(), s.Limit())
	require.Equal(t, "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n", read(t, largest))
}
