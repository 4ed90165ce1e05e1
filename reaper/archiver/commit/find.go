package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
)

// laterCopy stands for the ID of a copy that a later release has written. It is no hint.
const laterCopy = "later"

// FindCopy returns the ID of a pod's copy, or "" if it has none. hint is the ID that it had last, or empty.
// If that is right, it takes one read and no list.
func (c *Committer) FindCopy(ctx context.Context, object archive.Object, hint string) (copyID string, err error) {
	copyID, err = c.findOrFetch(ctx, object, time.Time{}, hint)
	if err != nil {
		c.health.noteWrite(err)
	}
	c.health.noteCopy(object, copyID)
	return copyID, err
}

// FindRun is FindCopy for one finish of a run. A zero time stands for any.
func (c *Committer) FindRun(ctx context.Context, object archive.Object, finishedAt time.Time, hint string) (copyID string, err error) {
	copyID, err = c.findOrFetch(ctx, object, finishedAt, hint)
	c.health.noteCopy(object, copyID)
	if copyID != "" {
		err = c.mendIndex(ctx, object)
	}
	return copyID, err
}

// Adopt indexes a copy that was found with no mark, since its writer may have been killed, or have failed, before that.
func (c *Committer) Adopt(ctx context.Context, object archive.Object, copyID string) error {
	found, err := c.config.Store.Copy(ctx, object, copyID)
	if found == nil {
		// One that has gone meanwhile was replaced by a copy that the index has.
		return err
	}
	return c.config.Store.Index(ctx, found)
}

// findOrFetch keeps a pod that an import has yet to reach from losing its mark, and from being saved again with less.
func (c *Committer) findOrFetch(ctx context.Context, object archive.Object, finishedAt time.Time, hint string) (string, error) {
	copyID, err := findCopy(ctx, c.config.Store, object, finishedAt, hint)
	if copyID != "" || err != nil || c.config.Fetch == nil || !c.config.Fetch(ctx, object) {
		return copyID, err
	}
	return findCopy(ctx, c.config.Store, object, finishedAt, "")
}

// findCopy does not count a copy that is damaged.
func findCopy(ctx context.Context, s *store.Store, object archive.Object, finishedAt time.Time, hint string) (string, error) {
	hasFinish := func(c *store.Copy) bool {
		return finishedAt.IsZero() || c.Record.FinishedAt.Equal(finishedAt) || c.Key.IsTombstone()
	}
	hinted, err := s.Copy(ctx, object, hint)
	if hinted != nil && hasFinish(hinted) {
		return hint, nil
	}
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return "", err
	}
	saved, err := s.Find(ctx, object)
	switch {
	case errors.Is(err, archive.ErrLaterFormat):
		return laterCopy, nil
	case errors.Is(err, store.ErrUnreadable):
		return "", nil
	case saved == nil:
		return "", err
	}
	for _, c := range slices.Backward(saved.Copies) {
		if hasFinish(c) {
			return c.Key.ID, nil
		}
	}
	return "", nil
}
