package scratch

import (
	"fmt"
	"io"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Packed describes a log that has been gzipped, as its record does.
type Packed struct {
	logtext.Summary
	Omitted int64
}

// Pack writes what the text holds as a stored log.
func (t *Text) Pack(to *Buffer) (Packed, error) {
	kept, err := t.Kept()
	if err != nil {
		return Packed{}, err
	}
	summary, err := logtext.Pack(to, kept.Reader, t.Size())
	if err != nil {
		return Packed{}, fmt.Errorf("compress a log in the scratch space: %w", err)
	}
	return Packed{Summary: summary, Omitted: kept.Omitted()}, nil
}

// CopyTo writes what the text holds to another.
func (t *Text) CopyTo(to *Text) error {
	kept, err := t.Kept()
	if err != nil {
		return err
	}
	to.AddOmitted(kept.Omitted())
	_, err = io.Copy(to, kept.Reader())
	return err
}
