package agent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"

	"podlapse.io/podlapse/reaper/agent/cri"
	"podlapse.io/podlapse/reaper/agent/logfiles"
)

const (
	// chunkBytes of records become one gzip member, so that no log needs a compressor of its own.
	chunkBytes = 2 * cri.LongRecord
	// turnBytes is how much of one log is copied before the next has its turn.
	turnBytes = 4 << 20
)

// copier is the memory that copying takes. There are few, and the attempts take turns.
type copier struct {
	records *bufio.Reader
	text    []byte
	member  bytes.Buffer
	gzip    *gzip.Writer
	read    prometheus.Counter
}

func newCopier(read prometheus.Counter) *copier {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return &copier{records: bufio.NewReaderSize(nil, chunkBytes), gzip: compressor, read: read}
}

// stage says how far an attempt has come.
type stage uint8

const (
	running stage = iota
	// stopped means that the runtime writes no more.
	stopped
	// closing means that the attempt is to be closed once all has been copied.
	closing
)

// turn copies some of an attempt, and reports whether more is ready. An error is the spool's, and loses nothing.
func (c *copier) turn(a *attempt, s stage) (more bool, err error) {
	budget := turnBytes
	if a.chain.IsFleeting() {
		budget = 1 // The next look comes after one chunk.
	}
	for budget > 0 {
		part, err := a.chain.Part(s != running)
		if err != nil {
			a.chain.Skip(unreadable(err))
			continue
		}
		if part == nil {
			return false, c.finish(a, s)
		}
		isLast := !a.chain.HasSuccessor()
		part.Complete = part.Complete || isLast && s == closing
		atEnd, err := c.copyPart(a, part, &budget)
		fault, unread := errors.AsType[readFault](err)
		switch {
		case unread && errors.Is(fault.error, logfiles.ErrTruncated):
		case unread:
			a.chain.Skip(unreadable(fault))
		case err != nil:
			return false, err
		case atEnd && isLast:
			return false, c.finish(a, s)
		case atEnd && part.Complete:
			a.chain.Next()
		case atEnd:
			return false, nil
		}
	}
	return true, nil
}

// readFault is an error of the node's file.
type readFault struct{ error }

func unreadable(err error) string {
	return fmt.Sprintf("a file on the node could not be read: %v", err)
}

func (c *copier) copyPart(a *attempt, part *logfiles.Part, budget *int) (atEnd bool, err error) {
	c.records.Reset(part)
	for first := true; !atEnd && (*budget > 0 || part.Gzipped); first = false {
		records, readErr := c.records.Peek(chunkBytes)
		atEnd = readErr != nil
		broken := atEnd && !errors.Is(readErr, io.EOF)
		joiner := a.Joiner
		text := c.text[:0]
		if first && part.AfterGap {
			text = joiner.Break(text)
		}
		text, used := joiner.Append(text, records)
		if broken || atEnd && part.Complete {
			text = joiner.EndFile(text, records[used:])
			used = len(records)
		}
		if err := c.commit(a, joiner, text); err != nil {
			return false, err
		}
		a.chain.Advance(used)
		_, _ = c.records.Discard(used) // They have been peeked at.
		c.read.Add(float64(used))
		a.read += int64(used)
		*budget -= used
		if broken {
			return true, readFault{readErr}
		}
	}
	return atEnd, nil
}

// finish follows the copying of all that there is.
func (c *copier) finish(a *attempt, s stage) error {
	a.chain.Drained = a.chain.Drained || s != running && a.chain.HoldsFile()
	if s != closing {
		return nil
	}
	joiner := a.Joiner
	text := joiner.Flush(c.text[:0])
	if err := c.commit(a, joiner, text); err != nil {
		return err
	}
	a.close()
	return nil
}

// commit adds text to the spool, and only then lets the joiner that made it take the place of the attempt's.
func (c *copier) commit(a *attempt, joiner cri.Joiner, text []byte) error {
	c.text = text
	skipped := min(a.skip, int64(len(text)))
	text = text[skipped:]
	if len(text) > 0 {
		if err := a.text.Append(c.pack(text), int64(len(text)), text[len(text)-1] == '\n'); err != nil {
			return err
		}
	}
	a.Joiner = joiner
	a.skip -= skipped
	return nil
}

// pack returns a gzip member that is valid until the next call.
func (c *copier) pack(text []byte) []byte {
	c.member.Reset()
	c.gzip.Reset(&c.member)
	_, _ = c.gzip.Write(text) // A buffer takes all.
	_ = c.gzip.Close()
	return c.member.Bytes()
}
