package intake

import (
	"errors"
	"fmt"
	"io"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

var errScratchFull = fmt.Errorf("%w: the archiver's scratch space is full", errBusy)

// stream is the gzipped texts of a delivery, one after the other.
type stream struct {
	reader      io.Reader
	scratch     *scratch.Space
	namespace   string
	maxLogBytes int64
	// announced is where the next log starts, and consumed how much has been read.
	announced, consumed int64
}

// next returns the body of the log that follows those so far.
func (s *stream) next(log delivery.Log) body {
	b := body{stream: s, log: log, offset: s.announced}
	s.announced += log.Packed
	return b
}

func (s *stream) Read(into []byte) (int, error) {
	n, err := s.reader.Read(into)
	s.consumed += int64(n)
	return n, err
}

func (s *stream) skipTo(offset int64) error {
	_, err := io.CopyN(io.Discard, s, offset-s.consumed)
	return err
}

// drain reads the texts that were not wanted, so that the agent gets to its answer.
func (s *stream) drain() error { return s.skipTo(s.announced) }

// body is a commit.Body.
type body struct {
	stream *stream
	log    delivery.Log
	offset int64
}

// Pack keeps the members as they came, unless the log has to be cut.
func (b body) Pack(to *scratch.Buffer) (scratch.Packed, error) {
	if b.log.Size == 0 || b.log.Size > b.stream.maxLogBytes {
		return b.repack(to)
	}
	if !to.Reserve(b.log.Packed) {
		return scratch.Packed{}, errScratchFull
	}
	summary, err := b.read(logtext.CopyPacked, to)
	return scratch.Packed{Summary: summary, Omitted: b.log.Omitted}, err
}

func (b body) repack(to *scratch.Buffer) (scratch.Packed, error) {
	text := b.stream.scratch.NewText(b.stream.namespace, b.stream.maxLogBytes)
	defer text.Close()
	if err := b.CopyTo(text); err != nil {
		return scratch.Packed{}, err
	}
	if text.Squeezed() {
		return scratch.Packed{}, errScratchFull
	}
	return text.Pack(to)
}

func (b body) CopyTo(to *scratch.Text) error {
	if b.log.Packed == 0 {
		return nil
	}
	to.AddOmitted(b.log.Omitted)
	_, err := b.read(logtext.Unpack, to)
	return err
}

// read fails unless the log is gzip from end to end, with a text of the size that was announced.
func (b body) read(unpack logtext.Unpacker, to io.Writer) (logtext.Summary, error) {
	if err := b.stream.skipTo(b.offset); err != nil {
		return logtext.Summary{}, err
	}
	summary, err := unpack(to, io.LimitReader(b.stream, b.log.Packed), b.log.Size+1)
	switch {
	case errors.Is(err, logtext.ErrDamaged):
		return summary, fmt.Errorf("%w: %w", errDamaged, err)
	case err == nil && summary.Size != b.log.Size:
		return summary, fmt.Errorf("%w: it does not have the %d bytes that were announced", errDamaged, b.log.Size)
	}
	return summary, err
}
