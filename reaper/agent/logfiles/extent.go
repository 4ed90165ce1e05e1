package logfiles

import (
	"errors"
	"hash/crc32"
	"io"
	"sync"
	"time"
)

// sumLength is more than a record takes, so a sum covers a record's time.
const sumLength = 32 << 10

// extent is how far a file reached, and what it had there. A runtime only appends, so a file that has
// something else there later has been truncated, even if it has grown back since.
type extent struct {
	Size int64  `json:"size,omitempty"`
	Sum  uint32 `json:"sum,omitempty"`
}

var sumBuffers = sync.Pool{New: func() any { return new([sumLength]byte) }}

func (f *file) extentAt(size int64) extent {
	buffer, _ := sumBuffers.Get().(*[sumLength]byte)
	defer sumBuffers.Put(buffer)
	length := min(size, sumLength)
	n, _ := f.ReadAt(buffer[:length], size-length) // A short read gives another sum.
	return extent{Size: size, Sum: crc32.ChecksumIEEE(buffer[:n])}
}

// measure brings f.seen up to date, and reports whether the file has lost any of what was seen before.
func (f *file) measure() (truncated bool) {
	info, err := f.Stat()
	if err != nil || f.gzipped {
		return false
	}
	if info.Size() == f.seen.Size && info.ModTime().Equal(f.modifiedAt) {
		return false
	}
	before := f.seen
	f.seen = f.extentAt(info.Size())
	f.modifiedAt = info.ModTime()
	// The old extent is checked last, so that no truncation falls between the two.
	return f.seen.Size < before.Size || f.extentAt(before.Size) != before
}

// ErrTruncated ends the reading of a Part. The next Part begins at the file's new start.
var ErrTruncated = errors.New("the file has been truncated")

// checkedReader gives only bytes of the file as it was last measured.
type checkedReader struct {
	file    *file
	records io.Reader
}

func (f *file) checkedFrom(offset int64) io.Reader {
	return checkedReader{file: f, records: io.NewSectionReader(f, offset, f.seen.Size-offset)}
}

func (r checkedReader) Read(into []byte) (int, error) {
	n, err := r.records.Read(into)
	if r.file.extentAt(r.file.seen.Size) != r.file.seen {
		r.file.modifiedAt = time.Time{}
		return 0, ErrTruncated
	}
	return n, err
}
