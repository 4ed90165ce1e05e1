package server

import (
	"time"

	"podlapse.io/podlapse/reaper/internal/limiter"
)

// The readers' memory, in bytes. It has three parts, so that a request for one pod waits for no report and no download.
const (
	smallBudget    = 16 << 20
	largeBudget    = 64 << 20
	downloadBudget = 16 << 20
)

// What a request reserves, beside the records or lines that it finds.
const (
	// lookupBytes are for finding a pod or run by its name, and scanBytes for reading listings.
	lookupBytes = 512 << 10
	scanBytes   = 2 << 20
	// namesakesBytes are for reading many copies of one name at once.
	namesakesBytes = 3 << 20
	// downloadBytes are for opening a log, which may come whole with its copy. One that is longer than that takes only streamBytes.
	downloadBytes = 256 << 10
	streamBytes   = 96 << 10
	// partBytes are for a manifest, an excerpt or the Events.
	partBytes = 2 << 20
	// failureBytes are for finding the failing line of a log.
	failureBytes = 3 << 20
	// tendingBytes are for reading whole listings, and erasingBytes for a search and a batch of tombstones too.
	tendingBytes = 12 << 20
	erasingBytes = 28 << 20
)

const (
	// turnWait is how long a request may wait for its memory.
	turnWait = 30 * time.Second
	// maxWaiting keeps one user's waiting requests from taking all of the server's connections.
	maxWaiting = 48
	// stallTime is how long an answer may go unread before it gives way to a request that waits.
	stallTime = 5 * time.Second
)

// class is a kind of request, with its bounds.
type class struct {
	budget *limiter.Limiter
	bytes  int
	// timeout counts from the end of the wait.
	timeout time.Duration
}

// plus is the class of a request that needs more.
func (c class) plus(bytes int) class {
	c.bytes += bytes
	return c
}

// limits are shared by all callers, whichever way they come.
type limits struct {
	// lookup, owned and part share the small budget, and listing, scan and summary the large one.
	lookup, owned, part    class
	listing, scan, summary class
	// wholeLog shares the small one, and has the time to read a long log.
	wholeLog class
	// tending and erasing share the large one too.
	tending, erasing class
	download         class
	// maxListed bounds the records of one search, and maxSummed what a report keeps of its own.
	maxListed, maxSummed int
	stallTime            time.Duration
	// pageRoom and siftTime bound a search of runs by their traits.
	pageRoom int
	siftTime time.Duration
}

func newBudget(total, perUser int) *limiter.Limiter {
	return limiter.New(limiter.Limits{Total: total, PerKey: perUser, MaxWaiting: maxWaiting})
}

func newLimits() *limits {
	const (
		searchTime   = 30 * time.Second
		downloadTime = 10 * time.Minute
		// margin lets a scan that has run out of time say so.
		margin       = 10 * time.Second
		largePerUser = largeBudget / 2
	)
	small := newBudget(smallBudget, smallBudget/2)
	large := newBudget(largeBudget, largePerUser)
	return &limits{
		lookup:    class{small, lookupBytes, searchTime},
		owned:     class{small, scanBytes, searchTime},
		part:      class{small, partBytes, searchTime},
		wholeLog:  class{small, failureBytes, grepTime},
		listing:   class{large, scanBytes, searchTime},
		scan:      class{large, scanBytes, grepTime + margin},
		summary:   class{large, scanBytes, reportTime + margin},
		tending:   class{large, tendingBytes, reportTime + margin},
		erasing:   class{large, erasingBytes, eraseTime + margin},
		download:  class{newBudget(downloadBudget, downloadBudget/4), downloadBytes, downloadTime},
		maxListed: largePerUser - scanBytes - 1<<20,
		maxSummed: largePerUser - scanBytes,
		stallTime: stallTime,
		pageRoom:  pageRoom,
		siftTime:  siftTime,
	}
}
