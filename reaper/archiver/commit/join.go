package commit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// piece is one copy of an attempt's log, in the scratch space.
type piece struct {
	source
	text *scratch.Text
}

// join returns one log in place of two. That is one of the two itself if the other adds nothing. It may change either's text.
func join(stored, offered *piece) (*piece, error) {
	for _, pair := range [][2]*piece{{stored, offered}, {offered, stored}} {
		isWhole, err := pair[0].isWholeBeside(pair[1])
		if isWhole || err != nil {
			return pair[0], err
		}
	}
	earlier, later := stored, offered
	if offered.text.FirstAt().Before(stored.text.FirstAt()) {
		earlier = offered
		later = stored
	}
	if earlier.text.FirstAt().IsZero() || earlier.text.FirstAt().Equal(later.text.FirstAt()) {
		return longer(stored, offered), nil
	}
	size := earlier.text.Size()
	overlapped, err := earlier.text.Join(later.text)
	if err != nil || earlier.text.Size() == size {
		return earlier, err
	}
	joined := describeJoined(offered.Log, stored.Log)
	if !earlier.Until.IsZero() {
		joined = describeContinued(earlier.Log, later.Log, overlapped)
	}
	joined.Until = later.Until
	joined.OtherLoss = ""
	if !joined.Until.IsZero() {
		joined.OtherLoss = cmp.Or(earlier.OtherLoss, later.OtherLoss)
	}
	joined.ResumesAt = cmp.Or(earlier.ResumesAt, later.ResumesAt)
	return &piece{source: source{Log: joined}, text: earlier.text}, nil
}

// isWholeBeside is true of a saved log unless another copy has a line from before its start, or after its end.
// What else that has more of is an error text, or lines that show twice.
func (p *piece) isWholeBeside(other *piece) (bool, error) {
	if p.State != archive.Saved {
		return false, nil
	}
	last, err := p.text.LastLine()
	if err != nil {
		return false, err
	}
	othersLast, err := other.text.LastLine()
	othersFirst := other.text.FirstAt()
	startsEarlier := !othersFirst.IsZero() && othersFirst.Before(p.text.FirstAt())
	return !startsEarlier && !othersLast.At.After(last.At), err
}

// longer chooses between two copies that start at the same line, or have no times to tell by.
func longer(stored, offered *piece) *piece {
	extra := offered.text.Size() - stored.text.Size()
	if extra > 0 || (extra == 0 && merge.Replaces(offered.Log, stored.Log)) {
		return offered
	}
	return stored
}

// describeJoined cannot tell whether one copy has made up for what the other was known to lack.
func describeJoined(offered, stored archive.Log) archive.Log {
	joined := offered
	switch {
	case offered.State == archive.Partial:
		joined.Cause = joinedCause(offered)
	case stored.State == archive.Partial:
		joined.State = archive.Partial
		joined.Cause = joinedCause(stored)
	default:
		joined.State = archive.Unverified
		joined.Cause = "the node rotated it between two reads, so lines may be missing from its middle"
	}
	return joined
}

// describeContinued is for an interim copy whose end has come from elsewhere.
func describeContinued(interim, later archive.Log, overlapped bool) archive.Log {
	joined := later
	switch {
	case later.State == archive.Partial:
		joined.Cause = joinedCause(later)
	case interim.Omitted > 0:
		joined.State = archive.Partial
		joined.Cause = fmt.Sprintf("it was joined from two copies, and %d bytes are missing from the first", interim.Omitted)
	case interim.OtherLoss != "":
		joined.State = archive.Partial
		joined.Cause = joinedCause(archive.Log{Cause: interim.OtherLoss})
	case overlapped:
		joined.State = archive.Unverified
		joined.Cause = "it was joined from two copies that overlap"
	default:
		joined.State = archive.Unverified
		joined.Cause = "it was joined from two copies, so lines from after " + interim.Until.UTC().Format(time.RFC3339) + " may be missing"
	}
	return joined
}

func joinedCause(partial archive.Log) string {
	const prefix = "it was joined from two copies, and of one, "
	return clipCause(prefix + strings.TrimPrefix(partial.Cause, prefix))
}

func clipCause(cause string) string { return fmt.Sprintf("%.300s", cause) }
