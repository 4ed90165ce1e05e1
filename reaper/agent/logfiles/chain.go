package logfiles

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"time"
)

// SettleTime is how long a runtime is given to write its last records to a file that it is leaving.
const SettleTime = 2 * time.Second

// The ways in which records get lost.
const (
	lossBetween = "lines may be missing from its middle, where the node removed a rotated file before the agent had read it"
	lossAtEnd   = "its end may be missing, since the node removed a file before the agent had read it"
	lossLate    = "lines are missing from its middle, which the runtime wrote to a file long after its rotation"
	lossCut     = "lines are missing, since its file on the node was truncated or replaced before the agent had read them"
)

// The ways in which they may have.
const (
	doubtCut      = "its file on the node was truncated or replaced, and the lines just before may be missing"
	doubtReplaced = "its file on the node was replaced, as under CRI-O's log_size_max, and nothing shows that no file came between"
)

// Cursor is where the reading of an attempt's files stands. It outlasts a restart.
type Cursor struct {
	// Head is the start of the file that Offset counts in. It is empty until something has been read.
	Head   []byte `json:"head,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Seen is how far that file was known to reach.
	Seen extent `json:"seen,omitzero"`
	// Begun says that a file has been seen. FoundRotated says that the log had been rotated by then, so its first file may have gone.
	Begun        bool `json:"begun,omitempty"`
	FoundRotated bool `json:"foundRotated,omitempty"`
	// Drained says that all had been read, after the attempt's end.
	Drained bool `json:"drained,omitempty"`
	// Loss is the first that is known, and Doubt the first sign of one that cannot be known.
	Loss  string `json:"loss,omitempty"`
	Doubt string `json:"doubt,omitempty"`
	// ModifiedAt is that of the newest file at Close.
	ModifiedAt time.Time `json:"modifiedAt,omitzero"`
}

// StandsAt reports whether two readings have come to the same place.
func (c Cursor) StandsAt(earlier Cursor) bool {
	return bytes.HasPrefix(c.Head, earlier.Head) && c.Offset == earlier.Offset
}

// Chain is the files of one attempt, in order. It holds each from when Scan first sees it until it has been read.
type Chain struct {
	Cursor
	folder  *Folder
	dir     Dir
	restart int32

	// files begins with the one that is being read, at offset. The newest stays until Close.
	files  []*file
	offset int64
	// left is the file before those, which was read up to leftAt. It is watched for late records.
	left   *file
	leftAt int64
	// rotations are the times of the rotated files that have been dealt with.
	rotations []string
	// onDisk counts the files that the latest Scan found, and endsAtCurrent says that the newest was the current one.
	onDisk        int
	endsAtCurrent bool
	// replaced says that a file has lost its name to the next, with no rotation.
	replaced bool
}

// Chain holds nothing until Scan. cursor is zero for an attempt that is new.
func (f *Folder) Chain(container Dir, restart int32, cursor Cursor) *Chain {
	return &Chain{Cursor: cursor, folder: f, dir: container, restart: restart}
}

// OnDisk reports whether the latest Scan found any file.
func (c *Chain) OnDisk() bool { return c.onDisk > 0 }

// IsFleeting reports whether the runtime replaces the file, so that one that is not opened at once is lost.
func (c *Chain) IsFleeting() bool { return c.replaced }

// Unread is about how many bytes are waiting.
func (c *Chain) Unread() (n int64) {
	for i, f := range c.files {
		switch {
		case i > 0:
			n += f.size()
		case !f.unreadable && !f.gzipped:
			n += f.size() - c.offset
		}
	}
	return max(n, 0)
}

// HoldsFile reports whether any file is open.
func (c *Chain) HoldsFile() bool { return len(c.files) > 0 }

// HasSuccessor reports whether a newer file waits for the one that is being read.
func (c *Chain) HasSuccessor() bool { return len(c.files) > 1 }

// Part is the unread records of one file.
type Part struct {
	io.Reader
	// Complete says that nothing will be added to the file. Call Next once it has been read.
	Complete bool
	// AfterGap says that records may be missing just before.
	AfterGap bool
	// Gzipped says that it is costly to stop and go on later.
	Gzipped bool
}

// Part returns nil if there is no file. ended says that the runtime writes no more.
func (c *Chain) Part(ended bool) (*Part, error) {
	c.Measure()
	if c.HasSuccessor() && c.files[0].unreadable {
		c.Next()
		c.files[0].afterGap = true
	}
	if len(c.files) == 0 || c.files[0].unreadable {
		return nil, nil
	}
	f := c.files[0]
	part := &Part{Gzipped: f.gzipped}
	if c.offset == 0 {
		part.AfterGap = f.afterGap || f.truncated
	}
	if c.HasSuccessor() {
		part.Complete = ended || f.gzipped || len(c.files) > 2 || time.Since(c.files[1].openedAt) >= SettleTime
	}
	if !f.gzipped {
		part.Reader = f.checkedFrom(c.offset)
		return part, nil
	}
	var err error
	part.Reader, err = f.from(c.offset)
	return part, err
}

// Measure is Scan for a folder in which no file has come or gone. It has a file that was truncated read from its new start.
func (c *Chain) Measure() {
	for i, f := range c.files {
		before := f.seen
		if !f.measure() {
			continue
		}
		f.truncated = true
		switch {
		case i > 0, before.Size > c.offset:
			c.Lose(lossCut)
		case !c.Drained, f.seen.Size > 0:
			c.Doubt = cmp.Or(c.Doubt, doubtCut)
		}
		if i == 0 {
			c.offset = 0
		}
	}
}

// Advance moves past n bytes of the Part.
func (c *Chain) Advance(n int) {
	if n == 0 {
		return
	}
	if c.offset == 0 {
		c.Head = c.files[0].head()
	}
	c.offset += int64(n)
	c.Offset = c.offset
	c.Seen = c.files[0].seen
	c.Seen.Size = max(c.Seen.Size, c.offset) // A gzipped file is not measured.
	c.Drained = false
}

// Next leaves a file that has been read.
func (c *Chain) Next() {
	c.forgetLeft()
	c.left = c.files[0]
	c.leftAt = c.offset
	c.files = c.files[1:]
	c.offset = 0
	if c.left.gzipped || !slices.Contains(c.rotations, c.left.rotatedAt) || c.HasSuccessor() {
		c.forgetLeft()
	}
}

// Skip gives up the rest of a file that cannot be read.
func (c *Chain) Skip(cause string) {
	c.Lose(cause)
	c.files[0].unreadable = true
}

func (c *Chain) forgetLeft() {
	if c.left != nil && !c.left.gzipped && c.left.size() > c.leftAt {
		c.Lose(lossLate)
	}
	closeAll(c.left)
	c.left = nil
}

// Lose declares that records are missing.
func (c *Chain) Lose(cause string) {
	if c.Loss == "" {
		c.Loss = cause
	}
}

// Close follows a last Scan, and the reading of all that it found.
func (c *Chain) Close() {
	c.forgetLeft()
	newest := c.newest()
	if newest == nil && !c.Drained || newest != nil && !c.endsAtCurrent && newest.wasRotated() {
		c.Lose(lossAtEnd)
	}
	if newest != nil {
		c.ModifiedAt = newest.modifiedAt
	}
	closeAll(c.files...)
	c.files = nil
}

func (c *Chain) newest() *file {
	if len(c.files) == 0 {
		return nil
	}
	return c.files[len(c.files)-1]
}

// resume goes on from the cursor, in the files of a first Scan.
func (c *Chain) resume(found []*file) {
	c.files = found
	if len(c.Head) == 0 {
		c.FoundRotated = found[0].rotatedAt != ""
		return
	}
	at := slices.IndexFunc(found, func(f *file) bool { return bytes.HasPrefix(f.head(), c.Head) })
	if at < 0 && found[0].rotatedAt != "" {
		c.Lose(lossBetween)
		found[0].afterGap = true
		return
	}
	// A current file with another start has been truncated or replaced, as the next measure finds.
	at = max(at, 0)
	closeAll(found[:at]...)
	c.files = found[at:]
	c.offset = c.Offset
	c.files[0].seen = c.Seen
}
