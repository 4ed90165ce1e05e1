package importer

import (
	"context"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/importer/format1"
)

// chooseNamespaces returns the folders of format 1 that the pass is to take.
func (p *pass) chooseNamespaces(ctx context.Context) ([]archive.Namespace, error) {
	all, err := format1.Namespaces(ctx, p.source.Bucket)
	if err != nil || (!p.moves() && !p.source.IsOwnPlace) {
		return all, err
	}
	var own, foreign []archive.Namespace
	for _, namespace := range all {
		isOwn, err := p.isOwn(ctx, namespace)
		switch {
		case err != nil:
			return nil, err
		case isOwn:
			own = append(own, namespace)
		default:
			foreign = append(foreign, namespace)
		}
	}
	if !p.moves() {
		return foreign, nil
	}
	p.foreignFolders.Store(int64(len(foreign)))
	return own, nil
}

// isOwn goes by the UID on a bucket, which other clusters may use too. A volume serves only one.
func (p *pass) isOwn(ctx context.Context, namespace archive.Namespace) (bool, error) {
	if p.isOnVolume {
		return true, nil
	}
	live, err := p.config.Cluster.Namespace(ctx, namespace.Name)
	return live != nil && live.UID == namespace.UID, err
}

func (p *pass) surveyFormat1(ctx context.Context, namespaces []archive.Namespace) error {
	for _, namespace := range namespaces {
		err := format1.EachFolder(ctx, p.source.Bucket, namespace, func(folder *format1.Folder) {
			if folder.HasRecord() || p.moves() {
				p.enqueue(entry{Key: folder.Key, At: folder.WrittenAt(), Size: folder.Size(), Counts: folder.HasRecord()})
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) surveyFormat2(ctx context.Context, from *store.Store) error {
	if from == nil {
		return nil
	}
	namespaces, err := from.Namespaces(ctx, "")
	if err != nil {
		return err
	}
	if err := p.config.Store.ImportLedgers(ctx, from); err != nil {
		return err
	}
	if err := p.expiry.readTerms(ctx, namespaces, false); err != nil {
		return err
	}
	for _, namespace := range namespaces {
		prolonged, err := from.Prolonged(ctx, namespace, p.expiry.terms[namespace].Applied())
		if err != nil {
			return err
		}
		err = from.EachCopy(ctx, namespace, func(key archive.CopyKey, size int64) {
			p.enqueue(entry{Key: key.String(), At: key.FinishedAt, Size: size, SavedAt: prolonged[key.String()], Counts: true})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) enqueue(e entry) {
	e.Counts = e.Counts && (p.countedUntil.IsZero() || e.At.After(p.countedUntil))
	if e.Counts {
		p.progress.addRemaining(1)
	}
	p.queue.add(e)
}
