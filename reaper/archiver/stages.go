package archiver

import (
	"context"
	"errors"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/internal/schedule"
)

var (
	errNothingLeft = errors.New("nothing is left of the pod")
	// errNoRoom is no failure. The pod waits on its node.
	errNoRoom = errors.New("its namespace has used its share of the room")
	// errHasCopy ends a job whose pod has a mark that this archive vouches for.
	errHasCopy = errors.New("the pod is saved already")
	// errAwaitsAgent keeps a pod, and so its files, for an agent that has yet to send them.
	errAwaitsAgent = errors.New("its node's agent may have more of it")
)

// isWait is true of the errors that are no failure.
func isWait(err error) bool {
	waits := []error{errNoRoom, errAwaitsAgent, errBeingWritten, errLeftToAnother, context.Canceled}
	return slices.ContainsFunc(waits, func(wait error) bool { return errors.Is(err, wait) })
}

func operationOf(err error) string {
	if errors.Is(err, store.ErrBucket) {
		return opBucket
	}
	return opRead
}

// yieldTime lets another archiver, which may have read more of a pod that has gone, write first.
// Both learn of the pod's end at the same moment, and the later write adds to the earlier.
const yieldTime = 2 * time.Second

// view is a job's status at one moment, for a task to work from.
type view struct {
	status
	dropped bool
	// unlisted says that the latest list lacked the pod, so no event will tell of its end.
	unlisted bool
	// isLeft says that someone else is expected to save the pod, and hasAgent that its node's agent is ready.
	isLeft, hasAgent bool
	// awaitsAgent says that its node's agent is expected back, and agentMayMend that it may come back later.
	awaitsAgent, agentMayMend bool
}

func (a *Archiver) viewOf(j *job) view {
	now := time.Now()
	return view{
		status: j.status, dropped: j.dropped, unlisted: !a.listing && j.list != a.list,
		isLeft:   a.leftUntil(j, now).After(now),
		hasAgent: j.hasCRILogs && a.fleet.readyAgents[j.node] > 0, awaitsAgent: a.agentExpectedUntil(j).After(now),
		agentMayMend: a.agentMayMend(j, now),
	}
}

func (a *Archiver) view(j *job) view {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.viewOf(j)
}

// queue has the job's task run, unless its stage has no scheduler.
func (a *Archiver) queue(j *job) {
	scheduler := a.schedulers[j.stage]
	switch {
	case scheduler == nil || j.dropped:
	case j.stage == delegated:
		a.queueDelegated(j)
	case j.stage == storing && time.Now().Before(j.work.yieldsUntil):
		scheduler.Set(j, j.work.yieldsUntil, false)
	default:
		scheduler.Set(j, time.Time{}, true)
	}
}

func (a *Archiver) hurry(j *job) {
	if scheduler := a.schedulers[j.stage]; scheduler != nil {
		scheduler.SkipBackoff(j)
		a.queue(j)
	}
}

// start is called by a scheduler, with the lock held.
func (a *Archiver) start(j *job, _ time.Time) schedule.Task {
	// A delivery can end a job that is in the queue.
	if j.dropped || j.stage == done {
		return nil
	}
	if j.work == nil {
		j.work = &work{}
	}
	step := a.read
	switch j.stage {
	case delegated:
		step = a.takeOver
	case storing:
		step = a.store
		a.setUntried(j, false)
	}
	v := a.viewOf(j)
	return func(ctx context.Context) {
		next, err := step(ctx, j, v)
		a.finish(j, next, err)
	}
}

// finish ends a task, which has named the job's next stage. After an error that is where it is tried again.
func (a *Archiver) finish(j *job, next stage, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.schedulers[j.stage].Finish(j, resultOf(err))
	if errors.Is(err, store.ErrBucket) {
		a.bucketFault = err
	} else if j.stage == storing && err == nil || errors.Is(err, errHasCopy) {
		a.bucketFault = nil
	}
	switch {
	case j.dropped:
		j.work.release()
		a.forget(j)
	case errors.Is(err, errNothingLeft):
		j.work.release()
		a.lose(j, err)
	case errors.Is(err, errHasCopy):
		j.work.release()
		a.forget(j)
	case next == done:
		j.work.release()
		a.end(j)
	default:
		a.reportFailure(j, err)
		a.move(j, next)
	}
}

// end keeps a job only for as long as an event without the mark may yet come.
func (a *Archiver) end(j *job) {
	if j.gone || j.marked || a.viewOf(j).unlisted {
		a.forget(j)
	} else {
		a.move(j, done)
	}
}

// noteBucket keeps the result of a delivery's writes.
func (a *Archiver) noteBucket(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if errors.Is(err, store.ErrBucket) {
		a.metrics.errors.WithLabelValues(opBucket).Inc()
	}
	if err == nil || errors.Is(err, store.ErrBucket) {
		a.bucketFault = err
	}
}

func resultOf(err error) schedule.Result {
	switch {
	case err == nil, errors.Is(err, errHasCopy):
		return schedule.Succeeded
	case errors.Is(err, store.ErrBucket), errors.Is(err, errNoRoom):
		return schedule.FlowFailed
	}
	return schedule.ItemFailed
}

func (a *Archiver) reportFailure(j *job, err error) {
	if err == nil || isWait(err) {
		return
	}
	a.metrics.errors.WithLabelValues(operationOf(err)).Inc()
	a.config.Log.Warn("could not save a pod; will retry", "namespace", j.namespace, "pod", j.name, "error", err)
}

func (a *Archiver) move(j *job, next stage) {
	if next != j.stage {
		a.unschedule(j)
		j.stage = next
		a.setUntried(j, next == storing && !j.leaving())
		if next == storing && j.leaving() && j.work.lacksSome() {
			j.work.yieldsUntil = time.Now().Add(yieldTime)
		}
		a.notify(j)
	}
	a.setHeld(j, next == storing && !j.leaving() && !j.work.recorded)
	if next == done {
		j.status = status{}
		j.work = nil
	}
	a.queue(j)
}

func (a *Archiver) unschedule(j *job) {
	if scheduler := a.schedulers[j.stage]; scheduler != nil {
		scheduler.Forget(j)
	}
}

func (a *Archiver) setHeld(j *job, held bool) {
	if held && !j.held {
		a.held.Take(j.namespace, 1)
	} else if !held && j.held {
		a.held.Release(j.namespace, 1)
	}
	j.held = held
}

func (a *Archiver) setUntried(j *job, untried bool) {
	if untried == j.untried {
		return
	}
	j.untried = untried
	if untried {
		a.untried++
	} else {
		a.untried--
	}
	a.schedulers[backlog].Suspend(a.untried >= maxUntried)
}

// forget may be called while the job's task runs, which then frees the spool when it ends.
func (a *Archiver) forget(j *job) {
	if !j.dropped {
		j.dropped = true
		delete(a.jobs, j.uid)
		if j.gone {
			a.gone--
		}
	}
	if j.work != nil && !j.Running() && j.stage != following {
		j.work.release()
	}
	a.setHeld(j, false)
	a.setUntried(j, false)
	a.unschedule(j)
	a.notify(j)
}

func (a *Archiver) lose(j *job, cause error) {
	if !j.marked {
		a.reportLost(j.podRef, cause)
	}
	a.forget(j)
}

func (a *Archiver) reportLost(pod podRef, cause error) {
	a.metrics.lost.Inc()
	a.config.Log.Error("a pod went unsaved", "namespace", pod.namespace, "pod", pod.name, "uid", pod.uid, "error", cause)
}
