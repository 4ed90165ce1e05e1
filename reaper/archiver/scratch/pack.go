package scratch

import (
	"fmt"
	"io"
	"time"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Packed describes a log that has been gzipped, as its record does.
type Packed struct {
	logtext.Summary
	Omitted int64
	// ResumesAt is zero unless it was cut here.
	ResumesAt time.Time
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
	return Packed{Summary: summary, Omitted: kept.Omitted(), ResumesAt: kept.resumesAt()}, nil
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

func (k Kept) resumesAt() time.Time {
	if k.tailStart == 0 {
		return time.Time{}
	}
	start, _ := k.text.bytes(k.tailStart, min(k.tailStart+sample, k.text.end)) // A fault of the disk has failed the packing.
	at, _ := logtext.CutTime(start)
	return at
}
