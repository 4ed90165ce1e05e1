package logfiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"
)

// headLength covers the time of a file's first record, by which the file is known after it has been renamed and gzipped.
const headLength = 64

// file is an open log file, which outlasts its name.
type file struct {
	*os.File
	info     fs.FileInfo
	openedAt time.Time
	gzipped  bool
	// rotatedAt is the time in its name. It is empty for one that has been seen only as the current file.
	rotatedAt string
	// afterGap says that files may be missing before it.
	afterGap   bool
	unreadable bool
	// seen and modifiedAt are as of the latest measure. truncated says that some measure found less than the one before.
	seen       extent
	modifiedAt time.Time
	truncated  bool
}

// open returns nil unless name is a plain file.
func (f *Folder) open(name string) (*file, error) {
	named, err := f.root.Lstat(name)
	if err != nil || !named.Mode().IsRegular() {
		return nil, unlessAbsent(err)
	}
	// Without the flag, a pipe that has just taken the name would block for ever.
	opened, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, opened.Close())
	}
	return &file{File: opened, info: info, openedAt: time.Now(), gzipped: strings.HasSuffix(name, ".gz")}, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// openRotated tries the plain file first, since a kubelet removes that only once the gzipped one is whole.
func (f *Folder) openRotated(current, rotatedAt string) (*file, error) {
	opened, err := f.open(current + "." + rotatedAt)
	if opened == nil && err == nil {
		opened, err = f.open(current + "." + rotatedAt + ".gz")
	}
	if opened != nil {
		opened.rotatedAt = rotatedAt
	}
	return opened, err
}

// from reads the records from an offset.
func (f *file) from(offset int64) (io.Reader, error) {
	if !f.gzipped {
		return io.NewSectionReader(f, offset, math.MaxInt64-offset), nil
	}
	records, err := gzip.NewReader(io.NewSectionReader(f, 0, f.info.Size()))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, records, offset)
	return records, err
}

// head is short or empty for a file that is, or cannot be read.
func (f *file) head() []byte {
	records, err := f.from(0)
	if err != nil {
		return nil
	}
	head := make([]byte, headLength)
	n, _ := io.ReadFull(records, head)
	return head[:n]
}

// is reports whether two files have the same records. other may be nil.
func (f *file) is(other *file) bool {
	switch {
	case other == nil:
		return false
	case !f.gzipped && !other.gzipped:
		return os.SameFile(f.info, other.info)
	}
	head := f.head()
	return len(head) > 0 && bytes.Equal(head, other.head())
}

func (f *file) size() int64 {
	info, err := f.Stat()
	if err != nil {
		return f.info.Size()
	}
	return info.Size()
}

// wasRotated also knows of a file that was renamed and then removed unseen. Only Linux tells that.
func (f *file) wasRotated() bool {
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
	if err != nil {
		return f.rotatedAt != ""
	}
	return !strings.HasSuffix(strings.TrimSuffix(name, " (deleted)"), ".log")
}

func closeAll(files ...*file) {
	for _, f := range files {
		if f != nil {
			_ = f.Close() // It was only read.
		}
	}
}
