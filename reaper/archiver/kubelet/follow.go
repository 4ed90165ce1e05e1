package kubelet

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archiver/cluster"
)

// The pause between two reads of a container that still runs. An event of its pod cuts it short.
const (
	firstFollowPause = 100 * time.Millisecond
	maxFollowPause   = 2 * time.Second
	// maxFailedPause is for a node that serves nothing.
	maxFailedPause = 30 * time.Second
)

// followers runs the stage following. A terminating pod's log goes when it stops, so it can wait for no worker.
type followers struct {
	lock       sync.Locker
	clock      clock.Clock
	namespaces *cluster.Namespaces
	reader     *reader
	pacer      pacer
	// passOn is called with the lock held, when a save leaves the stage.
	passOn func(*save, stage)
	tasks  sync.WaitGroup

	// changed belongs to the lock, and woken says that it has grown.
	changed []*save
	woken   chan struct{}
}

func newFollowers(config Config, logs *reader, passOn func(*save, stage)) *followers {
	return &followers{
		lock: config.Lock, clock: config.Clock, namespaces: config.Namespaces, reader: logs, pacer: newPacer(), passOn: passOn,
		woken: make(chan struct{}, 1),
	}
}

func (fs *followers) run(ctx context.Context) {
	defer fs.tasks.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-fs.woken:
		}
		fs.lock.Lock()
		changed := fs.changed
		fs.changed = nil
		for _, v := range changed {
			fs.tend(ctx, v)
		}
		fs.lock.Unlock()
	}
}

func (fs *followers) wake(v *save) {
	fs.changed = append(fs.changed, v)
	select {
	case fs.woken <- struct{}{}:
	default:
	}
}

// tend gives each attempt that the status names a follower. It ends the stage once they are through, and the pod has ended.
func (fs *followers) tend(ctx context.Context, v *save) {
	if v.stage != following {
		return
	}
	pod := targetOf(v, fs.lock)
	if v.work == nil {
		v.work = &work{}
		// The namespace may be going too. After a failure, storing asks again.
		fs.start(v, func() { fs.pacer.do(pod.Namespace, func() { _ = v.findNamespace(ctx, fs.namespaces) }) })
	}
	for _, c := range v.work.adopt(v.pod.sources) {
		if c.id != 0 {
			f := &follower{reader: fs.reader, pacer: fs.pacer, clock: fs.clock, pod: pod, capture: c, pause: firstFollowPause}
			fs.start(v, func() { f.follow(ctx) })
		}
	}
	switch {
	case v.followers > 0:
	case v.cancelled:
		v.work.release()
	case v.pod.HasEnded():
		fs.end(v)
	}
}

func (fs *followers) start(v *save, task func()) {
	v.followers++
	fs.tasks.Go(func() {
		task()
		fs.lock.Lock()
		defer fs.lock.Unlock()
		v.followers--
		fs.wake(v)
	})
}

func (fs *followers) end(v *save) {
	v.update(v.status())
	if v.work.areSettled() {
		fs.passOn(v, storing)
	} else {
		fs.passOn(v, urgent)
	}
}

// follower reads one attempt until it is settled, or its pod has ended.
type follower struct {
	reader  *reader
	pacer   pacer
	clock   clock.Clock
	pod     target
	capture *capture
	// read is nil if there is nothing to read.
	read *logRead
	// isLast says that the pod had finished when the read began. changed is closed at its next event.
	isLast  bool
	changed <-chan struct{}
	pause   time.Duration
}

func (f *follower) follow(ctx context.Context) {
	for ctx.Err() == nil {
		f.pacer.do(f.pod.Namespace, func() { f.begin(ctx) })
		if f.read == nil {
			return
		}
		f.read.copy()
		f.pacer.do(f.pod.Namespace, func() { f.end(ctx) })
		if f.capture.isSettled() || f.isLast {
			return
		}
		f.rest(ctx)
	}
}

func (f *follower) begin(ctx context.Context) {
	now, changed := f.pod.watch()
	f.changed = changed
	f.isLast = now.HasFinished()
	f.capture.update(now.sources)
	if !f.capture.isSettled() && !now.IsGone() && !now.cancelled {
		f.read = f.reader.beginRead(ctx, f.pod, f.capture.source)
	}
}

func (f *follower) end(ctx context.Context) {
	c := f.capture
	r, _ := f.reader.endRead(ctx, f.pod, f.read)
	f.read = nil
	if r.text != nil {
		f.pause = min(f.pause, maxFollowPause)
	}
	if err := c.absorb(r); err != nil {
		c.fault = err.Error()
	}
	if c.refusal == saidRemoved && !c.running {
		c.giveUp(c.fault)
	}
}

func (f *follower) rest(ctx context.Context) {
	select {
	case <-f.changed:
	case <-f.clock.After(f.pause):
	case <-ctx.Done():
	}
	f.pause = min(2*f.pause, maxFailedPause)
}
