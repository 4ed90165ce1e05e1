package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/limiter"
)

// logWriter stores the texts of one pod, so that each key holds the log that Merge will name.
type logWriter struct {
	bucket      Bucket
	scratch     *scratch.Space
	maxLogBytes int64
	// joins bounds the texts that overdraw the scratch space. A join that waited for room could wait for its own pod.
	joins *limiter.Limiter
	pod   *archive.Record
}

// unwritten stands for the digest of an offered text until that has been written.
const unwritten = "unwritten"

// write returns the stored logs and the offered ones as they then are. Of the two for an attempt, only one has text.
func (w logWriter) write(ctx context.Context, stored []archive.Log, offered []Log) (kept, added []archive.Log, err error) {
	for _, log := range offered {
		added = append(added, log.describe())
	}
	kept, added = place(stored, added)
	if err := w.moveAll(ctx, stored, kept); err != nil {
		return nil, nil, err
	}
	for i, log := range added {
		if offered[i].Body == nil {
			continue
		}
		old := slices.IndexFunc(kept, func(other archive.Log) bool { return other.Stored() && attemptOf(other) == attemptOf(log) })
		if old < 0 {
			added[i], err = w.upload(ctx, log, offered[i].Body)
		} else {
			kept[old], added[i], err = w.writeOver(ctx, kept[old], log, offered[i].Body)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return kept, added, nil
}

func (w logWriter) writeOver(ctx context.Context, stored, offered archive.Log, body Body) (kept, added archive.Log, err error) {
	switch {
	case mayComplement(stored, offered):
		added, err = w.writeJoined(ctx, stored, offered, body)
	case replaces(offered, stored):
		added, err = w.upload(ctx, offered, body)
	}
	if added.Stored() {
		return withoutItsText(stored, ""), added, err
	}
	return stored, withoutItsText(offered, ""), err
}

func (w logWriter) upload(ctx context.Context, log archive.Log, body Body) (archive.Log, error) {
	buffer := w.scratch.NewBuffer(w.pod.Namespace)
	defer buffer.Close()
	packed, err := body.Pack(buffer)
	if err != nil {
		return log, err
	}
	log.Size = packed.Size
	log.Digest = packed.Digest
	log.Omitted = packed.Omitted
	if log.Omitted > 0 && log.State != archive.Partial {
		log.State = archive.Cut
	}
	return log, w.bucket.AddLog(ctx, w.pod.Folder(), log, buffer.Content())
}

// writeJoined returns the zero Log if the offered text adds nothing.
func (w logWriter) writeJoined(ctx context.Context, stored, offered archive.Log, body Body) (archive.Log, error) {
	if err := w.joins.Acquire(ctx, w.pod.Node); err != nil {
		return archive.Log{}, err
	}
	defer w.joins.Release(w.pod.Node)
	old, next := w.newPiece(stored), w.newPiece(offered)
	defer old.text.Close()
	defer next.text.Close()
	if err := body.CopyTo(next.text); err != nil {
		return archive.Log{}, err
	}
	old.text.AddOmitted(stored.Omitted)
	isIntact, err := w.read(ctx, stored, logtext.Unpack, old.text)
	if err != nil {
		return archive.Log{}, err
	}
	if !isIntact {
		old.State = archive.Partial
		old.Cause = "its stored copy was damaged"
	}
	best, err := join(old, next)
	if err != nil || (best == old && isIntact) {
		return archive.Log{}, err
	}
	return w.upload(ctx, best.Log, best.text)
}

func (w logWriter) newPiece(log archive.Log) *piece {
	text := w.scratch.NewText(w.pod.Namespace, w.maxLogBytes)
	text.Overdraw()
	return &piece{Log: log, text: text}
}

// read reports whether the object is the log that its record names. It keeps what it can of another, since no retry would mend that.
func (w logWriter) read(ctx context.Context, log archive.Log, unpack logtext.Unpacker, to io.Writer) (isIntact bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	object, err := w.bucket.Read(ctx, w.pod.Folder().Log(log))
	if store.IsAbsent(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer object.Close()
	summary, err := unpack(to, object, math.MaxInt64)
	if err != nil && !errors.Is(err, logtext.ErrDamaged) {
		return false, fmt.Errorf("%w: %w", store.ErrBucket, err)
	}
	return err == nil && summary.Digest == log.Digest, nil
}

// moveAll is for the logs that were taken for the last attempts', and were not, since a key says which a log is.
// It goes from the earliest, so that none is overwritten before it has moved.
func (w logWriter) moveAll(ctx context.Context, stored, placed []archive.Log) error {
	var moving []int
	for i, log := range stored {
		if log.Stored() && (log.Previous != placed[i].Previous || log.Earlier != placed[i].Earlier) {
			moving = append(moving, i)
		}
	}
	slices.SortFunc(moving, func(a, b int) int { return cmp.Compare(placed[a].Attempt, placed[b].Attempt) })
	for _, i := range moving {
		moved, err := w.move(ctx, stored[i], placed[i])
		if err == nil && !moved {
			// An earlier try has moved it, and has failed before it wrote the record.
			moved, err = w.read(ctx, placed[i], logtext.Unpack, io.Discard)
		}
		if err != nil {
			return err
		}
		if !moved {
			placed[i] = withoutItsText(placed[i], "its stored copy was damaged")
		}
	}
	return nil
}

func (w logWriter) move(ctx context.Context, from, to archive.Log) (moved bool, err error) {
	buffer := w.scratch.NewBuffer(w.pod.Namespace)
	defer buffer.Close()
	isIntact, err := w.read(ctx, from, logtext.CopyPacked, buffer)
	if !isIntact {
		return false, err
	}
	return true, w.bucket.AddLog(ctx, w.pod.Folder(), to, buffer.Content())
}
