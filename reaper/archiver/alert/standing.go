package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/store"
)

// lifetime is how long a failure stays open that no success follows.
const lifetime = 7 * 24 * time.Hour

// The limits on open alerts. Once the cluster has its most, each namespace may still have its least.
const (
	maxOfWorkload    = 20
	maxOfNamespace   = 500
	maxOfCluster     = 5000
	leastOfNamespace = 10
)

// failureKey is what the failures of one alert have in common.
type failureKey struct{ workload, signature string }

// failure stands for the like failures of a workload since its last success.
type failure struct {
	workload workloadID
	firstAt  time.Time
	// run and end are those of the latest.
	run  runName
	end  store.End
	text *description
}

// description is of one of those runs. It is never changed.
type description struct {
	run         types.UID
	at          time.Time
	annotations map[string]string
}

// with joins two of one key.
func (f failure) with(other failure) failure {
	joined := f
	if other.end.After(f.end) {
		joined = other
	}
	joined.firstAt = slices.MinFunc([]time.Time{f.firstAt, other.firstAt}, time.Time.Compare)
	joined.text = cmp.Or(f.text, other.text)
	return joined
}

// standing is what is open in one namespace.
type standing struct {
	failures map[failureKey]failure
	// awaited has the runs that have not succeeded, and have pods that are yet to be saved.
	awaited map[runName]awaitedRun
	// overLimit counts the failures that were left out.
	overLimit int
}

type awaitedRun struct {
	workload string
	end      store.End
}

func newStanding() *standing {
	return &standing{failures: map[failureKey]failure{}, awaited: map[runName]awaitedRun{}}
}

func (s *standing) clone() *standing {
	return &standing{failures: maps.Clone(s.failures), awaited: maps.Clone(s.awaited), overLimit: s.overLimit}
}

func (s *standing) add(key failureKey, f failure) {
	if known, isKnown := s.failures[key]; isKnown {
		f = known.with(f)
	}
	s.failures[key] = f
}

// dropEnded removes the failures that a success has followed, or that are too old. It reports whether there were any.
func (s *standing) dropEnded(passed *successes, now time.Time) bool {
	before := len(s.failures)
	maps.DeleteFunc(s.failures, func(_ failureKey, f failure) bool {
		return f.end.FinishedAt < now.Add(-lifetime).Unix() || passed.follow(f.workload, f.end)
	})
	return len(s.failures) < before
}

// limit keeps those that began first, since Alertmanager would announce one that is dropped as resolved.
func (s *standing) limit(most int) (dropped []failureKey) {
	keys := slices.SortedFunc(maps.Keys(s.failures), func(a, b failureKey) int {
		return cmp.Or(
			s.failures[a].firstAt.Compare(s.failures[b].firstAt), cmp.Compare(a.workload, b.workload), cmp.Compare(a.signature, b.signature),
		)
	})
	kept := 0
	keptOf := map[string]int{}
	for _, key := range keys {
		if kept < most && keptOf[key.workload] < maxOfWorkload {
			kept++
			keptOf[key.workload]++
			continue
		}
		delete(s.failures, key)
		dropped = append(dropped, key)
	}
	return dropped
}

// roomBeside is how many alerts a namespace may have, which has some already, while the others have so many.
func roomBeside(own, others int) int {
	return max(min(maxOfCluster-others, maxOfNamespace), own, leastOfNamespace)
}
