package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
)

var errDiffers = errors.New("the copy that was read back differs from its source")

// saysTheSame compares the record and the header.
func saysTheSame(stored *store.Copy, o *original) bool {
	record := *o.Record
	record.EventCount = len(o.Events)
	return stored.Header.SavedAt.Equal(o.SavedAt) && stored.Header.End == o.End && haveSameJSON(stored.Record, &record)
}

func haveSameJSON(a, b any) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// compare reads all of a copy. sums are those of the original's logs.
func compare(ctx context.Context, stored *store.Copy, o *original, sums []sum) error {
	manifest, err := stored.Manifest(ctx)
	if err != nil {
		return ofReadBack(err)
	}
	events, err := stored.Events(ctx)
	if err != nil {
		return ofReadBack(err)
	}
	hasSameEvents := len(events)+len(o.Events) == 0 || haveSameJSON(events, o.Events)
	if !saysTheSame(stored, o) || !bytes.Equal(manifest, o.Manifest) || !hasSameEvents {
		return errDiffers
	}
	for i, log := range storedLogs(o.Record) {
		got, err := readLog(ctx, io.Discard, log, openerOf(stored))
		if err != nil {
			return ofReadBack(err)
		}
		if got != sums[i] {
			return errDiffers
		}
	}
	return nil
}

func openerOf(c *store.Copy) opener {
	return func(ctx context.Context, log archive.Log) (io.ReadCloser, int64, error) {
		object, err := c.OpenLog(ctx, log)
		if err != nil {
			return nil, 0, err
		}
		return object, object.Size, nil
	}
}

// ofReadBack keeps what is wrong with a copy from passing for damage to its source.
func ofReadBack(err error) error {
	if errors.Is(err, store.ErrUnreadable) || store.IsAbsent(err) {
		return fmt.Errorf("%w: %s", errDiffers, err.Error())
	}
	return err
}
