package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The reaper's heap is mostly records that live for hours, and Go would let it
// double between collections. A fixed GOGC that is low enough for a large heap
// would make a small one collect all the time.
const (
	minHeadroom  = 1536 << 10
	minGCPercent = 25
)

// paceGC lets the heap grow by a quarter, or by minHeadroom if that is more.
// GOGC in the environment overrules it.
var paceGC = sync.OnceFunc(func() {
	runtime.MemProfileRate = 0 // Nothing serves the profile, and its table takes a MiB.
	if os.Getenv("GOGC") == "" {
		adjustGC(struct{}{})
	}
})

func adjustGC(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(minGCPercent, 100*minHeadroom/max(live[0].Value.Uint64(), minHeadroom))))
	// The next collection frees this object, and so calls us again.
	runtime.AddCleanup(new(*byte), adjustGC, struct{}{})
}
