package merge

import (
	"cmp"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// Attempt names one start of a container.
type Attempt struct {
	Container string
	Number    int32
}

// AttemptOf takes a log that has been placed. One that still has no number has no text, and stands for the first.
func AttemptOf(log archive.Log) Attempt { return Attempt{log.Container, max(log.Attempt, 1)} }

// Place says of each log whether it is the last attempt's, the previous one's or an earlier one's, by all of them together.
// It returns a new slice in the same order.
func Place(logs []archive.Log) []archive.Log {
	placed := slices.Clone(logs)
	numberUnnumbered(placed)
	last := lastAttempts(placed)
	for i, log := range placed {
		behind := last[log.Container] - AttemptOf(log).Number
		placed[i].Previous = behind == 1
		placed[i].Earlier = behind > 1
		placed[i].MissingAttempts = 0
	}
	return placed
}

// numberUnnumbered is for the logs of earlier releases, and for those of a container that has no status.
func numberUnnumbered(logs []archive.Log) {
	last := lastAttempts(logs)
	for _, log := range logs {
		if log.Attempt == 0 && log.Previous {
			last[log.Container] = max(last[log.Container], 2)
		}
	}
	for i, log := range logs {
		switch {
		case log.Attempt > 0:
		case log.Previous:
			logs[i].Attempt = last[log.Container] - 1
		case log.Stored():
			logs[i].Attempt = last[log.Container]
		}
	}
}

func lastAttempts(logs []archive.Log) map[string]int32 {
	last := map[string]int32{}
	for _, log := range logs {
		last[log.Container] = max(last[log.Container], AttemptOf(log).Number)
	}
	return last
}

// mergeLogs takes two logs of one attempt.
func mergeLogs(stored, offered archive.Log) archive.Log {
	better, worse := stored, offered
	if Replaces(offered, stored) {
		better = offered
		worse = stored
	}
	if knowledgeOfEnd(worse) > knowledgeOfEnd(better) {
		better.ExitCode = worse.ExitCode
		better.Reason = worse.Reason
		better.Message = worse.Message
		better.StartedAt = worse.StartedAt
		better.FinishedAt = worse.FinishedAt
	}
	return better
}

// Replaces reports whether an offered log is to be kept in place of a stored one. Of two equal texts the stored one stays,
// which saves a write. Of two equal reasons for having none, the newer counts.
func Replaces(offered, stored archive.Log) bool {
	order := compareLogs(offered, stored)
	return order > 0 || (order == 0 && !stored.Stored())
}

// The states of a log with text, and of one with none, from the worst to the best.
var (
	withText    = []archive.State{archive.Partial, archive.Cut, archive.Unverified, archive.Saved}
	withoutText = []archive.State{archive.Partial, archive.Unavailable, archive.NeverStarted}
)

// compareLogs is positive if a is the better. Any text beats none, a whole one beats any other, and then the longer wins.
func compareLogs(a, b archive.Log) int {
	if a.Stored() && b.Stored() {
		return cmp.Or(
			compareBools(a.State == archive.Saved, b.State == archive.Saved),
			cmp.Compare(uncutSize(a), uncutSize(b)),
			cmp.Compare(slices.Index(withText, a.State), slices.Index(withText, b.State)),
			cmp.Compare(a.Size, b.Size),
		)
	}
	return cmp.Or(
		compareBools(a.Stored(), b.Stored()),
		compareBools(knowledgeOfEnd(a) == realEnd, knowledgeOfEnd(b) == realEnd),
		cmp.Compare(slices.Index(withoutText, a.State), slices.Index(withoutText, b.State)),
	)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func uncutSize(log archive.Log) int64 { return log.Size + log.Omitted }

// What a log says of its attempt's end, from the worst to the best.
const (
	noEnd = iota
	madeUpEnd
	realEnd
)

func knowledgeOfEnd(log archive.Log) int {
	switch {
	case log.ExitCode == nil:
		return noEnd
	case log.Reason == podstate.UnknownEnd:
		return madeUpEnd
	}
	return realEnd
}

// MayComplement reports whether each of two texts may have lines that the other lacks, which only reading them can show.
func MayComplement(a, b archive.Log) bool {
	return !outdoes(a, b) && !outdoes(b, a)
}

// outdoes needs more than the state, since a kubelet can serve what passes for a whole log, and is not.
func outdoes(whole, other archive.Log) bool {
	return whole.State == archive.Saved && whole.Size >= uncutSize(other)
}
