package server

import (
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

const (
	// GrepWorkers is the most logs that one search reads at once.
	GrepWorkers = 12
	// minGrepWorkers are the log that is passed on next, and the one that waits to be queued.
	minGrepWorkers = 2
	// namedGrepWorkers are enough for the logs of one pod.
	namedGrepWorkers = 6
	// maxWorkersBytes gives a pattern or a context that takes much memory fewer workers.
	maxWorkersBytes = 9 << 20
	// foundAhead is how much may be found in a log before those ahead of it have been passed on.
	foundAhead = 64 << 10
	// sendingBytes are for a line of the longest kind on its way to the client.
	sendingBytes = 1 << 20
)

// grepPlan is what a search through the logs reserves, beside the memory for reading listings.
type grepPlan struct{ workers, bytes int }

// planGrep takes what the caller keeps of the lines.
func planGrep(q api.Query, matcher *logtext.Matcher, kept int) grepPlan {
	each := matcher.Bytes() + foundAhead + downloadBytes
	workers := min(max(maxWorkersBytes/each, minGrepWorkers), GrepWorkers)
	finding := recentPodsBytes
	if q.Name != "" {
		workers = min(workers, namedGrepWorkers)
		finding = namesakesRoom(q)
	}
	return grepPlan{workers: workers, bytes: finding + workers*each + logtext.MaxFoundBytes + sendingBytes + kept}
}

// namesakesRoom is for the records of a search that names a pod.
func namesakesRoom(q api.Query) int {
	if q.UID != "" {
		return smallRoom
	}
	return 8 << 20
}
