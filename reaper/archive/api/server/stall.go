package server

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// progressBytes is how much a client must take for that to count as progress.
const progressBytes = 32 << 10

// stallGuard breaks an answer off if its client has stopped reading while another request waits for its memory.
// With no one waiting, a reader may pause, as in a pager.
type stallGuard struct {
	http.ResponseWriter
	patience  time.Duration
	isAwaited func() bool
	// cancel ends the request's work.
	cancel context.CancelFunc

	mu    sync.Mutex
	timer *time.Timer
	// isWriting keeps a late timer from the connection, which may serve another request by then.
	isWriting bool
}

func (g *stallGuard) Write(data []byte) (written int, _ error) {
	for part := range slices.Chunk(data, progressBytes) {
		g.start()
		n, err := g.ResponseWriter.Write(part)
		g.stop()
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is for http.ResponseController, as is Unwrap.
func (g *stallGuard) FlushError() error {
	g.start()
	defer g.stop()
	return http.NewResponseController(g.ResponseWriter).Flush()
}

func (g *stallGuard) Unwrap() http.ResponseWriter { return g.ResponseWriter }

func (g *stallGuard) start() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isWriting = true
	if g.timer == nil {
		g.timer = time.AfterFunc(g.patience, g.check)
		return
	}
	g.timer.Reset(g.patience)
}

func (g *stallGuard) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isWriting = false
	g.timer.Stop()
}

func (g *stallGuard) check() {
	const looksPerPatience = 20
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !g.isWriting:
	case g.isAwaited():
		g.cancel()
		_ = http.NewResponseController(g.ResponseWriter).SetWriteDeadline(time.Now()) // Else the earlier deadline ends the write.
	default:
		g.timer.Reset(g.patience / looksPerPatience)
	}
}
