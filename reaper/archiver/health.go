package archiver

import (
	"context"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// waiting counts the pods that have yet to be saved. One that is still running has not begun to wait.
func (a *Archiver) waiting() (n int, oldest time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, j := range a.jobs {
		if j.stage != done && j.stage != following && (j.finished || j.gone) && !j.marked {
			n++
			oldest = max(oldest, time.Since(j.seenAt))
		}
	}
	return n, oldest
}

// health tries the bucket, and also tells of the last write if that failed and pods still wait.
func (a *Archiver) health(ctx context.Context) api.Health {
	n, oldest := a.waiting()
	h := api.Health{Waiting: n, OldestWaitingSeconds: int(oldest.Seconds()), AgentNamespace: a.config.AgentNamespace}
	_, err := a.config.Store.Folders(ctx, archive.Root)
	if err == nil {
		h.Volume, err = a.config.Store.Volume()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	h.OverdueNodes = a.conduct.overdueNodes(time.Now())
	if err == nil && n > 0 {
		err = a.bucketFault
	}
	if err != nil {
		h.BucketFault = err.Error()
	}
	return h
}
