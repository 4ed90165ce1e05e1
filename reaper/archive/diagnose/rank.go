package diagnose

import (
	"cmp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// firstToBlame is negative if no pod is.
func (t trial) firstToBlame() int {
	first := -1
	var best int
	for i, p := range t.pods {
		rank, isSuspect := t.rankOf(p)
		if isSuspect && (first < 0 || cmp.Or(rank-best, earlierFirst(p, t.pods[first])) < 0) {
			first = i
			best = rank
		}
	}
	return first
}

func earlierFirst(a, b Suspect) int {
	indexA := a.Failure.Value().index
	indexB := b.Failure.Value().index
	return cmp.Or(
		cmp.Compare(a.endedAt, b.endedAt), cmp.Compare(len(indexA), len(indexB)), cmp.Compare(indexA, indexB),
		cmp.Compare(a.createdAt, b.createdAt), cmp.Compare(a.name, b.name),
	)
}

// A pod of a lower rank is blamed before any of a higher. A result that a table lacks is not blamed.
var (
	ranksInFailure = map[result]int{failed: 0, crashing: 0, timedOut: 0, waiting: 1, deleted: 2, signalled: lastRank}
	ranksInTimeout = map[result]int{
		crashing: 0, waiting: 1, timedOut: 2, dismissed: 2, cancelled: 2, deleted: 2, running: 2, signalled: 3, failed: 4,
	}
	// ranksSoFar is for a run that has not finished, or was deleted first.
	ranksSoFar = map[result]int{crashing: 0, waiting: 1, failed: 2}
)

const (
	toleratedRank = 10
	handlerRank   = 20
	lastRank      = 40
)

func rankIf(applies bool, rank int) int {
	if applies {
		return rank
	}
	return 0
}

func (t trial) rankOf(p Suspect) (rank int, isSuspect bool) {
	ranks := ranksInFailure
	isCutShort := t.run.isRunning || t.run.Outcome == archive.Disrupted
	switch {
	case isCutShort:
		ranks = ranksSoFar
	case t.run.timedOut:
		ranks = ranksInTimeout
	case p.is(ofUnknownEngine) && p.result == signalled:
		return 0, true
	case p.result == dismissed && t.run.cause == "":
		return lastRank, true
	}
	rank, isSuspect = ranks[p.result]
	wasStuck := (isCutShort || t.run.timedOut) && p.wasStuck()
	isPast := t.run.isRunning && wasStuck && !p.is(unfinished)
	if !isSuspect || isPast || (t.run.isDecisive && !wasStuck) {
		return 0, false
	}
	// Of an engine that is not known, no pod is known to be another's retry.
	if (isCutShort || !p.is(ofUnknownEngine)) && t.retries.replaced(p, isCutShort || t.run.timedOut) {
		// Each failure counts toward a Job's limit, and the pod that seems to have replaced this one may have had other work.
		return lastRank, p.result == failed && t.run.reason == batchv1.JobReasonBackoffLimitExceeded
	}
	mayBeTolerated := slices.Contains(strings.Fields(t.run.tolerated), ownName(p.Failure.Value().task))
	if mayBeTolerated && t.run.isDecisive {
		return 0, false
	}
	return rank + rankIf(mayBeTolerated, toleratedRank) + rankIf(p.is(handler), handlerRank), true
}
