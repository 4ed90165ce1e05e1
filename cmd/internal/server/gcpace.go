package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The heap of the reaper or the archiver is mostly records that live long, and Go would let it
// double between collections. A fixed GOGC that is low enough for a large heap
// would make a small one collect all the time.
const (
	minGCPercent = 25
	// Go's own least goal is 4 MiB times GOGC/100, which must stay within ours.
	maxGCPercent = 200
)

// HeapGoal is the size up to which a heap may grow by more than a quarter.
type HeapGoal uint64

const (
	// SmallHeap is for a process that makes little garbage.
	SmallHeap HeapGoal = 8 << 20
	// AgentHeap is for the agent, which makes some for each pod, and runs on every node.
	AgentHeap HeapGoal = 14 << 20
	// BusyHeap is for the archiver, which makes much for each pod, and would spend a good part of its time collecting.
	// It leaves room for the garbage of a report on thousands of namespaces.
	BusyHeap HeapGoal = 32 << 20
)

var pacing sync.Once

// PaceGC lets the heap grow by a quarter, or to a goal if that is more. Only the first call counts.
// GOGC in the environment overrules it.
func PaceGC(goal HeapGoal) {
	pacing.Do(func() {
		runtime.MemProfileRate = 0 // Nothing serves the profile, and its table takes a MiB.
		if os.Getenv("GOGC") == "" {
			adjustGC(goal)
		}
	})
}

func adjustGC(goal HeapGoal) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64(), goal))
	// The next collection frees this object, and so calls us again.
	runtime.AddCleanup(new(*byte), adjustGC, goal)
}

func gcPercent(live uint64, goal HeapGoal) int {
	return min(max(int(100*uint64(goal)/max(live, 1))-100, minGCPercent), maxGCPercent)
}
