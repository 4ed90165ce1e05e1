package logtext

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const stampOfALine = "2030-01-31T12:00:00.000000000Z "

func shown(e *Excerpt) (lines []string) {
	for _, line := range e.Lines {
		lines = append(lines, fmt.Sprintf("%d:%s", line.Number, line.Text))
	}
	return lines
}

func TestRanges(t *testing.T) {
	text := stampOfALine + "one\n" + stampOfALine + "\n" + stampOfALine + "three\nno time and no newline"
	for r, want := range map[Range][]string{
		{Count: 2}:          {"3:three", "4:no time and no newline"},
		{From: 1, Count: 2}: {"1:one", "2:"},
		{To: 3, Count: 2}:   {"2:", "3:three"},
		{To: 9, Count: 1}:   {"4:no time and no newline"},
		{From: 5, Count: 2}: nil,
	} {
		found, err := ExcerptOf(strings.NewReader(text), r)
		require.NoError(t, err)
		assert.Equal(t, want, shown(found), "%+v", r)
		assert.Equal(t, 4, found.Total)
	}
}

func TestLongLinesKeepTheirEndsAndFewerAreKept(t *testing.T) {
	long := "start" + strings.Repeat("x", 100_000) + "end"
	text := strings.Repeat(stampOfALine+long+"\n", 200)
	for _, r := range []Range{{Count: 200}, {From: 7, Count: 200}} {
		found, err := ExcerptOf(strings.NewReader(text), r)
		require.NoError(t, err)
		assert.InDelta(t, maxBytes/MaxLineBytes, len(found.Lines), 1)
		line := found.Lines[0]
		assert.Equal(t, cmp.Or(r.From, 200-len(found.Lines)+1), line.Number)
		assert.Equal(t, len(long), len(line.Text)-len(gap)+int(line.Omitted))
		assert.LessOrEqual(t, len(line.Text), MaxLineBytes)
		assert.Equal(t, "start"+gap+"end", strings.ReplaceAll(string(line.Text), "x", ""))
		assert.Equal(t, 2030, line.At.Year())
	}
}

func TestTheSureLinesFitWithAnyColours(t *testing.T) {
	text := strings.Repeat(stampOfALine+strings.Repeat("\x1b[38;5;196mxxxxxxxx", 3000)+"\n", 100)
	found, err := ExcerptOf(strings.NewReader(text), Range{Count: 100})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, len(found.Lines), SureLines)
	assert.LessOrEqual(t, len(found.Lines)*found.Lines[0].Bytes(), maxBytes)
}

func TestAColourStaysWithItsText(t *testing.T) {
	for stored, want := range map[string][]Color{
		"a\x1b[1;31mb\x1b[mc":          {{1, "1;31"}, {2, ""}},
		"\x1b[1mold\x1b[32m\rnew":      {{0, "1"}, {0, "32"}},
		"old\r\x1b[32mnew\x1b[0m\r":    {{0, "32"}, {3, "0"}},
		"\x1b[2Ka\x1b]8;;m\a\x1b[?25l": nil,
	} {
		assert.Equal(t, want, onlyLine(t, stored).Colors, "%q", stored)
	}

	line := onlyLine(t, "\x1b[1mstart"+strings.Repeat("x", 50_000)+"\x1b[2m"+strings.Repeat("x", 50_000)+"\x1b[31mend")
	quote, quoteColors := line.Quote(100)
	for text, colors := range map[string][]Color{string(line.Text): line.Colors, quote: quoteColors} {
		assert.Equal(t, []Color{{0, "1"}, {strings.Index(text, gap) + len(gap), "2"}, {len(text) - len("end"), "31"}}, colors)
	}
}

func TestAQuoteIsShortValidAndHasBothEnds(t *testing.T) {
	for stored, want := range map[string]string{
		"":                                      "",
		"a\xff\x1b[1m\xfeb":                     "a\ufffd\ufffdb",
		strings.Repeat("a", 40):                 strings.Repeat("a", 40),
		"<" + strings.Repeat("é", 20) + ">":     "<éééé" + gap + "éééé>",
		"<" + strings.Repeat("é", 50_000) + ">": "<éééé" + gap + "éééé>",
		strings.Repeat("\rtraining |##  | 50/100", 6000) + "Error: no memory": "training |##  | 50/100Error: no memory",
	} {
		quote, _ := onlyLine(t, stored).Quote(40)
		assert.Equal(t, want, quote)
	}
}

type countedReads struct {
	io.ReadSeeker
	bytes int
}

func (c *countedReads) Read(into []byte) (int, error) {
	n, err := c.ReadSeeker.Read(into)
	c.bytes += n
	return n, err
}

// store does not compress, so that the text shows in what is stored.
func store(t *testing.T, text string, memberBytes int) Stored {
	var packed bytes.Buffer
	var index Index
	for part := range slices.Chunk([]byte(text), memberBytes) {
		member, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, err := io.MultiWriter(member, &index).Write(part)
		require.NoError(t, err)
		require.NoError(t, member.Close())
		if memberBytes < len(text) {
			index.EndMember(int64(packed.Len()))
		}
	}
	require.NoError(t, index.Append(&packed))
	return Stored{ReadSeeker: bytes.NewReader(packed.Bytes()), Packed: int64(packed.Len()), Size: int64(len(text))}
}

func TestAnIndexGivesTheSameLinesFromAFewPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var log strings.Builder
	var boundaries []int
	for line := 1; log.Len() < 12*PieceBytes; line++ {
		before := log.Len() / PieceBytes
		fmt.Fprintln(&log, stampOfALine, line, strings.Repeat("x", random.IntN(300)))
		if log.Len()/PieceBytes > before {
			boundaries = append(boundaries, line)
		}
	}
	text := log.String() + "the end"
	stored := store(t, text, PieceBytes/4)
	ranges := []Range{{Count: 50}, {To: 1 << 30, Count: 5}, {From: 1 << 30, Count: 5}, {From: 1, Count: 1}}
	for _, line := range boundaries[:3] {
		for near := line - 1; near <= line+2; near++ {
			ranges = append(ranges, Range{From: near, Count: 3}, Range{To: near + 2, Count: 3})
		}
	}
	source := stored.ReadSeeker
	for _, r := range ranges {
		reads := &countedReads{ReadSeeker: source}
		stored.ReadSeeker = reads
		found, err := stored.Excerpt(r)
		require.NoError(t, err)
		want, _ := ExcerptOf(strings.NewReader(text), r)
		assert.Equal(t, want, found, "%+v", r)
		assert.Less(t, reads.bytes, 3*PieceBytes, "%+v", r)
	}

	_, err := source.Seek(0, io.SeekStart)
	require.NoError(t, err)
	plain, err := gzip.NewReader(source)
	require.NoError(t, err)
	unpacked, err := io.ReadAll(plain)
	require.NoError(t, err)
	assert.Zero(t, strings.Compare(text, string(unpacked)), "any gzip reader passes over the index")

	stored.Size++
	_, err = stored.Excerpt(Range{Count: 1})
	assert.ErrorIs(t, err, ErrAnotherLog)
}

func TestADamagedLineIsNeverShown(t *testing.T) {
	stored := store(t, strings.Repeat("line\n", PieceBytes), PieceBytes)
	packed, err := io.ReadAll(stored)
	require.NoError(t, err)
	stored.ReadSeeker = bytes.NewReader(bytes.Replace(packed, []byte("line"), []byte("lime"), 1))
	_, err = stored.Excerpt(Range{From: 1, Count: 1})
	assert.ErrorIs(t, err, gzip.ErrChecksum)
}

func TestALogThatPrintsAnIndexHasNone(t *testing.T) {
	var forged bytes.Buffer
	require.NoError(t, (&Index{Size: 1, Pieces: []piece{{}}}).Append(&forged))
	require.NotNil(t, indexIn(forged.Bytes()))
	text := strings.Repeat("line\n", PieceBytes) + forged.String()
	found, err := store(t, text, len(text)).Excerpt(Range{From: 2, Count: 1})
	require.NoError(t, err)
	assert.Equal(t, []string{"2:line"}, shown(found))
}

func TestTheIndexOfAHugeLogFitsItsHeader(t *testing.T) {
	var index Index
	for range 100_000 {
		index.Size += PieceBytes
		index.newlines += PieceBytes / 32
		index.EndMember(index.Size)
		require.Less(t, len(index.Pieces), maxPieces)
	}
	var member bytes.Buffer
	require.NoError(t, index.Append(&member))
	assert.Equal(t, index.Pieces, indexIn(member.Bytes()).Pieces)
}
