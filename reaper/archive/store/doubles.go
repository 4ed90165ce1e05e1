package store

import (
	"context"
	"path"

	"podlapse.io/podlapse/reaper/archive"
)

// doubles finds, during a walk, the pods and runs that have more than one copy. If those differ in their finish,
// their rows are apart, and a scan would show the pod or run twice.
type doubles struct {
	folder string
	// copies counts those in the folder, by their prefix.
	copies map[string]int
	// found has prefixes. Any beyond maxCompared wait for the next walk.
	found []string
}

func (d *doubles) note(key archive.CopyKey) {
	if folder := path.Dir(key.Prefix); folder != d.folder {
		d.folder = folder
		d.copies = map[string]int{}
	}
	d.copies[key.Prefix]++
	if d.copies[key.Prefix] == 2 && len(d.found) < maxCompared {
		d.found = append(d.found, key.Prefix)
	}
}

// sortOutDoubles returns the pods and runs that need a join. It indexes a copy again whose predecessor is still there,
// so that the next fold removes that.
func (s *Store) sortOutDoubles(ctx context.Context, prefixes []string) ([]archive.Object, error) {
	return Gather(ctx, prefixes, func(ctx context.Context, prefix string) ([]archive.Object, error) {
		keys, err := s.keysUnder(ctx, prefix)
		if err != nil {
			return nil, err
		}
		found, err := s.read(ctx, keys)
		switch {
		case found.saved == nil:
			return nil, err
		case found.saved.Erased != nil:
			_, err := s.buryUnder(ctx, prefix, nil)
			return nil, err
		case len(found.saved.Copies) > 1:
			return []archive.Object{found.saved.Object()}, nil
		case len(found.saved.Replaced) > 0:
			return nil, s.Index(ctx, found.saved.Newest())
		}
		return nil, nil
	})
}
