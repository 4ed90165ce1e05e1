package archiver

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

var errSpoolFull = fmt.Errorf("%w: the archiver's spool is full", server.ErrBusy)

// storeDelivered reads one log of a delivery, and returns the better of it and old, which may be the zero Log.
func (a *Archiver) storeDelivered(
	ctx context.Context, to destination, log delivery.Log, old archive.Log, packed io.Reader,
) (archive.Log, error) {
	log.Digest = ""
	log.Cause = fmt.Sprintf("%.300s", log.Cause)
	log.Reason = archive.Clip(log.Reason)
	log.Message = archive.Clip(log.Message)
	oldIsWhole := old.State == archive.Saved && old.Size >= log.Size
	switch {
	case old.Stored() && (oldIsWhole || log.State == archive.Unavailable):
		_, err := io.Copy(io.Discard, packed)
		return old, err
	case log.State == archive.Unavailable:
		return log.Log, nil
	case log.State == archive.Saved:
		old = archive.Log{}
	}
	if old.Stored() || log.Size == 0 || log.Size > a.config.MaxLogBytes {
		return a.repack(ctx, to, log, old, packed)
	}
	buffer := a.config.Spool.NewBuffer(to.namespace)
	defer buffer.Close()
	if !buffer.Reserve(log.Packed) {
		return old, errSpoolFull
	}
	hash := sha256.New()
	var index logtext.Index
	if err := unpackDelivered(hash, io.TeeReader(packed, buffer), log.Size, &index); err != nil {
		return old, err
	}
	if err := index.Append(buffer); err != nil {
		return old, fmt.Errorf("write to the spool: %w", err)
	}
	log.Digest = digestOf(hash)
	return log.Log, a.config.Store.AddLog(ctx, to.folder, log.Log, buffer.Content())
}

// repack is for a log that has to be cut, or joined to another read of it.
func (a *Archiver) repack(
	ctx context.Context, to destination, log delivery.Log, old archive.Log, packed io.Reader,
) (archive.Log, error) {
	text := a.config.Spool.NewText(to.namespace, a.config.MaxLogBytes)
	c := &capture{best: reading{text: text, end: endUnchecked}}
	defer c.release()
	text.AddOmitted(log.Omitted)
	if log.Packed > 0 {
		if err := unpackDelivered(text, packed, log.Size, new(logtext.Index)); err != nil {
			return old, err
		}
	}
	if old.Stored() {
		if err := a.mergeStored(ctx, to, c, old); err != nil {
			return old, err
		}
	}
	switch {
	case c.best.text.Squeezed():
		return old, errSpoolFull
	case old.Stored() && c.best.text.Size() == old.Size+old.Omitted:
		return old, nil
	case c.best.text.IsCut() && log.State != archive.Partial:
		log.State = archive.Cut
	}
	return a.upload(ctx, to, log.Log, c.best.text)
}

var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// unpackDelivered fails unless packed is gzip from end to end, with a text of that size.
func unpackDelivered(to io.Writer, packed io.Reader, size int64, index *logtext.Index) error {
	source := &faultNoter{Reader: packed}
	unpacker, _ := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(unpacker)
	members := &memberReader{gzip: unpacker, source: source, buffered: bufio.NewReader(source), index: index}
	text := &faultNoter{Reader: io.LimitReader(members, size+1)}
	var n int64
	err := members.next()
	if err == nil {
		buffer, _ := largeBuffers.Get().(*[largeBuffer]byte)
		defer largeBuffers.Put(buffer)
		n, err = io.CopyBuffer(to, text, buffer[:])
		if text.fault == nil && err != nil {
			return fmt.Errorf("write to the spool: %w", err)
		}
	}
	switch {
	case source.fault != nil:
		return source.fault
	case err != nil:
		return fmt.Errorf("%w: %w", server.ErrDamaged, err)
	case n != size:
		return errors.Join(server.ErrDamaged, fmt.Errorf("a log does not have the %d bytes that were announced", size))
	}
	return nil
}

// memberReader unpacks one gzip member after another, and tells an index where each ends.
type memberReader struct {
	gzip     *gzip.Reader
	source   *faultNoter
	buffered *bufio.Reader
	index    *logtext.Index
}

func (m *memberReader) next() error {
	err := m.gzip.Reset(m.buffered)
	m.gzip.Multistream(false)
	return err
}

func (m *memberReader) Read(into []byte) (int, error) {
	n, err := m.gzip.Read(into)
	_, _ = m.index.Write(into[:n]) // It only counts.
	if errors.Is(err, io.EOF) {
		m.index.EndMember(m.source.read - int64(m.buffered.Buffered()))
		err = m.next()
	}
	return n, err
}
