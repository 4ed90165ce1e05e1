package commit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/limiter"
)

// source is one text of an attempt: a stored one, an offered one, or a join.
type source struct {
	archive.Log
	body Body
	// isStored says that a copy has just this text.
	isStored bool
}

// storedBody is a Body in the bucket.
type storedBody struct {
	ctx  context.Context
	copy *store.Copy
	log  archive.Log
}

// errNotIntact means that a stored text is not the one that its record names. No retry would mend that.
var errNotIntact = errors.New("its stored copy was damaged")

func (b storedBody) Pack(to *scratch.Buffer) (scratch.Packed, error) {
	summary, err := b.read(logtext.CopyPacked, to)
	return scratch.Packed{Summary: summary, Omitted: b.log.Omitted}, err
}

// CopyTo writes what it can of a text that is not intact.
func (b storedBody) CopyTo(to *scratch.Text) error {
	to.AddOmitted(b.log.Omitted)
	_, err := b.read(logtext.Unpack, to)
	return err
}

func (b storedBody) read(unpack logtext.Unpacker, to io.Writer) (logtext.Summary, error) {
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Minute)
	defer cancel()
	object, err := b.copy.OpenLog(ctx, b.log)
	if store.IsAbsent(err) || errors.Is(err, store.ErrUnreadable) {
		return logtext.Summary{}, b.whyAbsent(ctx)
	}
	if err != nil {
		return logtext.Summary{}, err
	}
	defer object.Close()
	summary, err := unpack(to, object, math.MaxInt64)
	if errors.Is(err, logtext.ErrDamaged) || (err == nil && summary.Digest != b.log.Digest) {
		return summary, errNotIntact
	}
	return summary, err
}

// whyAbsent tells a copy that lacks a log from one that another replica has just replaced.
func (b storedBody) whyAbsent(ctx context.Context) error {
	exists, err := b.copy.Exists(ctx)
	switch {
	case err != nil:
		return err
	case exists:
		return errNotIntact
	}
	return ErrBeingWritten
}

// logWriter puts the best text of each of a pod's attempts into a draft.
type logWriter struct {
	draft       *store.Draft
	scratch     *scratch.Space
	maxLogBytes int64
	// joins bounds the texts that overdraw the scratch space. A join that waited for room could wait for its own pod.
	joins           *limiter.Limiter
	namespace, node string
	quoter          quoter

	// written has the logs that the draft has, and kept those that it will need from the stored copies.
	written map[merge.Attempt]archive.Log
	kept    []source
}

// take gets all the texts of one attempt, of which an offered one is the last. That is read now or never.
func (w *logWriter) take(ctx context.Context, sources []source) error {
	best := sources[0]
	for i, next := range sources[1:] {
		if merge.MayComplement(best.Log, next.Log) {
			return w.takeJoined(ctx, best, sources[1+i:])
		}
		if merge.Replaces(next.Log, best.Log) {
			best = next
		}
	}
	if !best.isStored {
		return w.write(ctx, best.Log, best.body)
	}
	// A text must be intact to stand in for others.
	if stored, ok := best.body.(storedBody); ok && len(sources) > 1 {
		_, err := stored.read(logtext.Unpack, io.Discard)
		if errors.Is(err, errNotIntact) {
			return w.takeJoined(ctx, sources[0], sources[1:])
		}
		if err != nil {
			return err
		}
	}
	w.kept = append(w.kept, best)
	return nil
}

func (w *logWriter) takeJoined(ctx context.Context, first source, others []source) error {
	if err := w.joins.Acquire(ctx, w.node); err != nil {
		return err
	}
	defer w.joins.Release(w.node)
	best, err := w.load(first)
	defer func() { best.text.Close() }()
	for _, other := range others {
		if err == nil {
			best, err = w.joinWith(best, other)
		}
	}
	switch {
	case err != nil:
		return err
	case best.isStored:
		w.kept = append(w.kept, best.source)
		return nil
	}
	return w.write(ctx, best.Log, best.text)
}

// joinWith closes the text that it does not return.
func (w *logWriter) joinWith(best *piece, other source) (*piece, error) {
	next, err := w.load(other)
	joined := best
	if err == nil {
		joined, err = join(best, next)
	}
	for _, p := range []*piece{best, next} {
		if p.text != joined.text {
			p.text.Close()
		}
	}
	return joined, err
}

// load returns a piece, to be closed, also if it fails.
func (w *logWriter) load(s source) (*piece, error) {
	p := &piece{source: s, text: w.scratch.NewText(w.namespace, w.maxLogBytes)}
	p.text.Overdraw()
	err := s.body.CopyTo(p.text)
	if errors.Is(err, errNotIntact) {
		p.State = archive.Partial
		p.Cause = err.Error()
		p.isStored = false
		return p, nil
	}
	return p, err
}

func (w *logWriter) write(ctx context.Context, log archive.Log, body Body) error {
	buffer := w.scratch.NewBuffer(w.namespace)
	defer buffer.Close()
	packed, err := body.Pack(buffer)
	if err != nil {
		return err
	}
	log.Size = packed.Size
	log.Digest = packed.Digest
	log.Omitted = packed.Omitted
	log.ResumesAt = cmp.Or(packed.ResumesAt, log.ResumesAt)
	if log.Omitted > 0 && log.State != archive.Partial {
		log.State = archive.Cut
	}
	w.written[merge.AttemptOf(log)] = log
	w.quoter.read(log, buffer.Content())
	return w.draft.AddLog(ctx, log, buffer.Content())
}

// writeKept is for a draft that turns out to be needed.
func (w *logWriter) writeKept(ctx context.Context) error {
	for _, s := range w.kept {
		err := w.write(ctx, s.Log, s.body)
		if errors.Is(err, errNotIntact) {
			err = w.takeJoined(ctx, s, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describe gives a record's logs the texts that were chosen for them.
func (w *logWriter) describe(record *archive.Record) {
	chosen := map[merge.Attempt]archive.Log{}
	for _, s := range w.kept {
		chosen[merge.AttemptOf(s.Log)] = s.Log
	}
	maps.Copy(chosen, w.written)
	for _, logs := range [][]archive.Log{record.Logs, record.EarlierLogs} {
		for i, log := range logs {
			if text, found := chosen[merge.AttemptOf(log)]; found {
				logs[i].State = text.State
				logs[i].Cause = text.Cause
				logs[i].Size = text.Size
				logs[i].Omitted = text.Omitted
				logs[i].Digest = text.Digest
				logs[i].Until = text.Until
				logs[i].OtherLoss = text.OtherLoss
				logs[i].ResumesAt = text.ResumesAt
			}
		}
	}
}
