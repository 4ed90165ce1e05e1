package commit

import (
	"cmp"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// attempt names one start of a container.
type attempt struct {
	container string
	number    int32
}

// attemptOf takes a log that has been placed. One that still has no number has no text, and stands for the first.
func attemptOf(log archive.Log) attempt { return attempt{log.Container, max(log.Attempt, 1)} }

// place says of each log whether it is the last attempt's, the previous one's or an earlier one's, by either account.
// It returns new slices in the same order.
func place(stored, offered []archive.Log) (placedStored, placedOffered []archive.Log) {
	all := slices.Concat(stored, offered)
	numberUnnumbered(all)
	last := lastAttempts(all)
	for i, log := range all {
		behind := last[log.Container] - attemptOf(log).number
		all[i].Previous = behind == 1
		all[i].Earlier = behind > 1
		all[i].MissingAttempts = 0
	}
	return all[:len(stored)], all[len(stored):]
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
		last[log.Container] = max(last[log.Container], attemptOf(log).number)
	}
	return last
}

// mergeLogs takes two logs of one attempt.
func mergeLogs(stored, offered archive.Log) archive.Log {
	better, worse := stored, offered
	if replaces(offered, stored) {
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

// replaces reports whether an offered log is to be kept in place of a stored one. Of two equal texts the stored one stays,
// which saves a write. Of two equal reasons for having none, the newer counts.
func replaces(offered, stored archive.Log) bool {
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

// mayComplement reports whether each of two texts may have lines that the other lacks, which only reading them can show.
func mayComplement(a, b archive.Log) bool {
	return !outdoes(a, b) && !outdoes(b, a)
}

// outdoes needs more than the state, since a kubelet can serve what passes for a whole log, and is not.
func outdoes(whole, other archive.Log) bool {
	return whole.State == archive.Saved && whole.Size >= uncutSize(other)
}

// withoutItsText keeps what a log says of its attempt.
func withoutItsText(log archive.Log, cause string) archive.Log {
	log.State = archive.Unavailable
	log.Cause = cause
	log.Size = 0
	log.Omitted = 0
	log.Digest = ""
	return log
}
