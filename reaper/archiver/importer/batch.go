package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/importer/format1"
)

// workers is how many pods and runs of a batch are copied, or removed, at once.
const workers = 32

// outcome is what has become of an entry. It holds no more than the index and the removal need.
type outcome struct {
	entry
	// copy is nil unless the archive has it, and it is no tombstone that was there before.
	copy *store.Copy
	// isHandled is false if the entry is still to come.
	isHandled bool
	// spare is the folder if nothing in it is needed any more, and record what that has.
	spare  *format1.Folder
	record *archive.Record
}

// importBatch removes no source before all the copies are in the index, for which they share a write.
func (p *pass) importBatch(ctx context.Context, entries []entry) error {
	outcomes := make([]*outcome, len(entries))
	for i, e := range entries {
		outcomes[i] = &outcome{entry: e}
	}
	p.each(ctx, outcomes, p.importOne)
	var copies []*store.Copy
	for _, o := range outcomes {
		if o.copy != nil {
			copies = append(copies, o.copy)
		}
	}
	if err := p.config.Store.Index(ctx, copies...); err != nil {
		return err
	}
	for _, o := range outcomes {
		p.count(o)
	}
	if !p.moves() {
		return ctx.Err()
	}
	// A rollback may have begun.
	if p.config.MayHaveEarlierReplica() {
		return errEarlierReplica
	}
	p.each(ctx, outcomes, p.removeSource)
	return ctx.Err()
}

func (p *pass) each(ctx context.Context, outcomes []*outcome, work func(context.Context, *outcome) error) {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, o := range outcomes {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := work(ctx, o); err != nil {
				p.fail(fmt.Errorf("%s: %w", o.Key, err))
			}
			return nil
		})
	}
	_ = group.Wait() // The pass has the failures, and the caller has ctx.
}

func (p *pass) count(o *outcome) {
	if !o.Counts || !o.isHandled {
		return
	}
	p.progress.addRemaining(-1)
	if o.copy != nil {
		p.progress.addImported()
		p.hasImported.Store(true)
	}
}

func (p *pass) importOne(ctx context.Context, o *outcome) error {
	source, err := p.read(ctx, o.entry)
	if err == nil {
		err = p.take(ctx, source, o)
	}
	if errors.Is(err, store.ErrUnreadable) || store.IsAbsent(err) {
		err = p.noteDamage(ctx, source, o.Key, err)
	}
	o.isHandled = err == nil
	return err
}

func (p *pass) read(ctx context.Context, e entry) (*original, error) {
	if strings.HasPrefix(e.Key, format1.Root) {
		return readFormat1(ctx, p.source.Bucket, e.Key)
	}
	key, _ := archive.ParseCopyKey(e.Key)
	return readFormat2(ctx, p.from, key, e.SavedAt)
}

func (p *pass) take(ctx context.Context, source *original, o *outcome) error {
	if source.Record == nil {
		return p.judgeLeftover(ctx, source.folder, o)
	}
	hasExpired, err := p.expiry.hasExpired(ctx, source.Record, source.SavedAt)
	if err == nil && !hasExpired {
		o.copy, err = p.copier.copy(ctx, source)
	}
	if err != nil {
		return err
	}
	o.spare = source.folder
	o.record = source.Record
	return nil
}

// judgeLeftover keeps what an interrupted save has left for as long as format 1 did. What an interrupted move has left goes at once.
func (p *pass) judgeLeftover(ctx context.Context, folder *format1.Folder, o *outcome) error {
	if folder.IsEmpty() || !p.moves() {
		return nil
	}
	object, _ := format1.ObjectOf(folder.Key)
	if p.expiry.isOld(object.In(), folder.WrittenAt()) {
		o.spare = folder
		return nil
	}
	saved, err := p.config.Store.Find(ctx, object)
	if saved != nil {
		o.spare = folder
	}
	if errors.Is(err, store.ErrUnreadable) {
		return nil
	}
	return err
}

func (p *pass) noteDamage(ctx context.Context, source *original, key string, damage error) error {
	isUnchanged, err := source.isUnchanged(ctx)
	switch {
	case err != nil:
		return err
	case !isUnchanged:
		p.hasMore.Store(true)
		return nil
	}
	p.progress.addDamaged(key)
	p.log.Warn("cannot import a pod or run, which is left where it is", "key", key, "error", damage)
	return nil
}

func (p *pass) removeSource(ctx context.Context, o *outcome) error {
	if o.spare == nil {
		p.keep(o.Key)
		return nil
	}
	isUnchanged, err := o.spare.IsUnchanged(ctx, p.source.Bucket)
	if err != nil {
		return err
	}
	if !isUnchanged || p.now.Sub(o.spare.WrittenAt()) < quietTime {
		p.keep(o.Key)
		p.hasMore.Store(true)
		return nil
	}
	if err := o.spare.Remove(ctx, p.source.Bucket, o.record); err != nil {
		return err
	}
	if o.Counts && o.copy != nil {
		p.progress.addMoved()
	}
	return nil
}
