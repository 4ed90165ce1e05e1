package logfiles

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/types"
)

// An event for each write would cost more than the copying, and fsnotify cannot leave those out.
// So a folder with more than busyWrites in a second is not watched for busyTime, and has to be polled.
const (
	busyWrites = 50
	busyTime   = 5 * time.Second
)

// Listener hears of changes. Its methods must not block.
type Listener interface {
	// Changed says that files have come or gone, or that a folder of the pod is no longer watched.
	Changed(pod types.UID)
	Written(pod types.UID, container string)
	// Missed says that events were lost.
	Missed(cause error)
}

// Watcher is the agent's one inotify instance.
type Watcher struct {
	root string
	// events is nil if nothing can be watched.
	events *fsnotify.Watcher

	mu   sync.Mutex
	dirs map[Dir]*watch
}

type watch struct {
	// writes counts those since countedFrom.
	writes      int
	countedFrom time.Time
	// busyUntil is zero while the folder is watched.
	busyUntil time.Time
}

// Watch watches the Folder itself. After an error the Watcher hears nothing, and every folder has to be polled.
// SELinux forbids the watch on OpenShift, and a node may have used up its inotify instances.
func (f *Folder) Watch() (*Watcher, error) {
	w := &Watcher{root: f.root.Name(), dirs: map[Dir]*watch{}}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return w, err
	}
	if err := events.Add(w.root); err != nil {
		return w, errors.Join(err, events.Close())
	}
	w.events = events
	return w, nil
}

// Hears reports whether a pod's folder will be heard of when it is made.
func (w *Watcher) Hears() bool { return w.events != nil }

func (w *Watcher) path(dir Dir) string { return filepath.Join(w.root, string(dir)) }

// Add reports whether changes in a folder will be heard of. If not, poll it, and call Add again each time.
func (w *Watcher) Add(dir Dir) (watched bool) {
	if !w.Hears() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.dirs[dir]
	if known != nil && known.busyUntil.IsZero() {
		return true
	}
	if known != nil && time.Now().Before(known.busyUntil) {
		return false
	}
	// The kernel's limit on watches may have been reached.
	if err := w.events.Add(w.path(dir)); err != nil {
		return false
	}
	w.dirs[dir] = &watch{}
	return true
}

// Remove ends the watch on a folder, if there is one.
func (w *Watcher) Remove(dir Dir) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs[dir] != nil {
		_ = w.events.Remove(w.path(dir)) // The watch goes by itself with its folder.
		delete(w.dirs, dir)
	}
}

// Run tells listener until ctx ends.
func (w *Watcher) Run(ctx context.Context, listener Listener) {
	if !w.Hears() {
		return
	}
	defer w.events.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-w.events.Errors:
			w.forgetAll()
			listener.Missed(err)
		case event := <-w.events.Events:
			w.tell(event, listener)
		}
	}
}

// forgetAll has each folder added again, since it may have been replaced unseen.
func (w *Watcher) forgetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, known := range w.dirs {
		known.busyUntil = time.Now()
	}
}

func (w *Watcher) tell(event fsnotify.Event, listener Listener) {
	name := Dir(strings.TrimPrefix(event.Name, w.root+"/"))
	dir := filepath.Dir(string(name))
	switch {
	case event.Op == fsnotify.Write && !w.turnsBusy(Dir(dir)):
		listener.Written(name.Pod(), filepath.Base(dir))
	case event.Has(fsnotify.Remove | fsnotify.Rename):
		w.Remove(name)
		listener.Changed(name.Pod())
	default:
		listener.Changed(name.Pod())
	}
}

func (w *Watcher) turnsBusy(dir Dir) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.dirs[dir]
	if known == nil || !known.busyUntil.IsZero() {
		return false
	}
	now := time.Now()
	if now.Sub(known.countedFrom) > time.Second {
		*known = watch{countedFrom: now}
	}
	known.writes++
	if known.writes <= busyWrites {
		return false
	}
	_ = w.events.Remove(w.path(dir)) // The watch goes by itself with its folder.
	known.busyUntil = now.Add(busyTime)
	return true
}
