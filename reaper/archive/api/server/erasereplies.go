package server

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive/api"
)

// eraseReplies sends an erasure's items, and between them how far it has come. It is safe for concurrent use.
type eraseReplies struct {
	// tombstones counts those that have been written, which is the longest step.
	tombstones atomic.Int64

	mu sync.Mutex
	// visit is not called again once it has failed.
	visit     func(api.EraseReply) error
	hasFailed bool
	// searched is nil until there is a search.
	searched              func() int64
	selected, erasedSoFar int
}

func (r *eraseReplies) send(item *api.EraseItem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if item.Result == api.Erased {
		r.erasedSoFar++
	}
	r.pass(api.EraseReply{Item: item})
}

func (r *eraseReplies) pass(reply api.EraseReply) {
	if !r.hasFailed {
		r.hasFailed = r.visit(reply) != nil
	}
}

func (r *eraseReplies) erased() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.erasedSoFar
}

func (r *eraseReplies) setSearched(count func() int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.searched = count
}

func (r *eraseReplies) setSelected(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.selected = n
}

// keepTelling also keeps the connection from seeming idle.
func (r *eraseReplies) keepTelling(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { wait.UntilWithContext(ctx, func(context.Context) { r.tell() }, progressPeriod) })
	return func() {
		cancel()
		telling.Wait()
	}
}

func (r *eraseReplies) tell() {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := api.EraseReply{Selected: r.selected, Erased: int(r.tombstones.Load())}
	if r.searched != nil {
		reply.Searched = int(r.searched())
	}
	r.pass(reply)
}
