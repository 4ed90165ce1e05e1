package kubelet

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	smallBuffer = 512
	largeBuffer = 32 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// copyLog waits with a small buffer, and borrows a large one once data flows. A read that
// follows gives that back at each lull, since thousands of those wait at once.
func copyLog(to io.Writer, from io.Reader, follows bool, progressed func()) error {
	small := make([]byte, smallBuffer)
	for {
		filled, err := copyOnce(to, from, small)
		if filled && err == nil {
			large, _ := largeBuffers.Get().(*[largeBuffer]byte)
			for (filled || !follows) && err == nil {
				progressed()
				filled, err = copyOnce(to, from, large[:])
			}
			largeBuffers.Put(large)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		progressed()
	}
}

func copyOnce(to io.Writer, from io.Reader, buffer []byte) (filled bool, err error) {
	n, err := from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return false, fmt.Errorf("write to the scratch space: %w", err)
		}
	}
	return n == len(buffer), err
}

// watchdog calls expire after idleTimeout with no progress, unless the silence is excused.
type watchdog struct {
	mu    sync.Mutex
	timer *time.Timer
}

func newWatchdog(excused func() bool, expire func()) *watchdog {
	w := &watchdog{}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(idleTimeout, func() {
		if excused() {
			w.feed()
		} else {
			expire()
		}
	})
	return w
}

func (w *watchdog) feed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Reset(idleTimeout)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}
