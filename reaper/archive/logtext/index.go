package logtext

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
)

// PieceBytes is how much text lies between two places at which a stored log can be entered.
const PieceBytes = 512 << 10

// maxPieces fit into a gzip header.
const maxPieces = 1500

// Index says where gzip members start in a stored log. It is itself the log's last member, which
// has no text and holds JSON in its header. So it cannot outlive its log, and gunzip passes over it.
type Index struct {
	Size  int64 `json:"size"`
	Lines int   `json:"lines"`
	// Pieces lacks the first, which starts the log.
	Pieces []piece `json:"pieces"`

	newlines int
	// pieceAt is where in the text the latest piece starts. Pieces are 2^thinned times as long as usual.
	pieceAt int64
	thinned int
}

// piece may start in the middle of a line.
type piece struct {
	Offset   int64 `json:"at"`
	Newlines int   `json:"n"`
}

// Write takes the log's text.
func (x *Index) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	x.Size += int64(len(text))
	x.newlines += bytes.Count(text, []byte("\n"))
	x.Lines = x.newlines
	if text[len(text)-1] != '\n' {
		x.Lines++
	}
	return len(text), nil
}

// EndMember says that the text so far ends a gzip member, at an offset of the stored log.
func (x *Index) EndMember(offset int64) {
	if x.Size-x.pieceAt < PieceBytes<<x.thinned {
		return
	}
	x.Pieces = append(x.Pieces, piece{Offset: offset, Newlines: x.newlines})
	x.pieceAt = x.Size
	if len(x.Pieces) < maxPieces {
		return
	}
	for i := range maxPieces / 2 {
		x.Pieces[i] = x.Pieces[2*i+1]
	}
	x.Pieces = x.Pieces[:maxPieces/2]
	x.thinned++
}

// subfield names the index among what a gzip header may hold.
const subfield = "PL"

// Append writes the index after a log's last member. A log of one piece needs none.
func (x *Index) Append(stored io.Writer) error {
	if len(x.Pieces) == 0 {
		return nil
	}
	encoded, err := json.Marshal(x)
	if err != nil {
		return err
	}
	member, _ := gzip.NewWriterLevel(stored, gzip.StatelessCompression) // The level is valid.
	member.Extra = binary.LittleEndian.AppendUint16([]byte(subfield), uint16(len(encoded)))
	member.Extra = append(member.Extra, encoded...)
	return member.Close()
}

// headerWithExtra starts a gzip member that has an extra field. JSON cannot contain it.
var headerWithExtra = []byte{0x1f, 0x8b, 8, 4}

// readIndex returns nil for a log that has none, as those of earlier releases.
func readIndex(stored io.ReadSeeker, packed int64) (*Index, error) {
	const longest = math.MaxUint16 + 100
	if _, err := stored.Seek(max(packed-longest, 0), io.SeekStart); err != nil {
		return nil, err
	}
	tail, err := io.ReadAll(io.LimitReader(stored, longest))
	if err != nil {
		return nil, err
	}
	return indexIn(tail[max(bytes.LastIndex(tail, headerWithExtra), 0):]), nil
}

// indexIn wants a whole member and nothing after it, so that no text of the log can pass for an index.
func indexIn(tail []byte) *Index {
	member, err := gzip.NewReader(bytes.NewReader(tail))
	if err != nil {
		return nil
	}
	encoded, ours := bytes.CutPrefix(member.Extra, []byte(subfield))
	_, err = io.ReadFull(member, make([]byte, 1))
	var x Index
	if !ours || len(encoded) < 2 || !errors.Is(err, io.EOF) || json.Unmarshal(encoded[2:], &x) != nil {
		return nil
	}
	return &x
}
