package restamp

import (
	"context"
	"errors"
	"time"

	"podlapse.io/podlapse/reaper/kube"
)

// outagePause slows all the workers while the API server, or its way to the webhook, is down.
const outagePause = time.Second

var errNoEffect = errors.New("the webhook's answer was not the expected one; a replica may be behind, or have other defaults or profiles")

func (t *term) work(ctx context.Context) {
	for {
		rec, shutDown := t.queue.Get()
		if shutDown {
			return
		}
		err := t.serve(ctx, rec)
		t.queue.Done(rec)
		failure := kube.Classify(err)
		if failure == kube.Throttled || failure == kube.Unread && !errors.Is(err, errNoEffect) {
			sleep(ctx, max(outagePause, kube.RetryAfter(err)))
		}
	}
}

// serve makes one request for a record, and schedules what is left to do.
func (t *term) serve(ctx context.Context, rec *record) error {
	target, step := t.nextStep(rec)
	var found review
	var err error
	if step.any() {
		found, err = t.send(ctx, rec, target, step)
		t.metrics.count(step, err)
	}
	gone := kube.Classify(err) == kube.Absent
	if err != nil && !gone && ctx.Err() == nil {
		t.logFailure(rec, target, err)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	rec.inFlight = false
	switch {
	case found.reviewed():
		t.apply(rec, found)
	case step.holdPatch != nil && err != nil && !gone:
		rec.todo.read = true // The patch may be out of date.
	case err != nil && !gone:
		rec.todo.add(step)
	}
	if err == nil && !rec.todo.any() || gone {
		t.queue.Forget(rec)
	}
	t.schedule(rec, err != nil)
	return err
}

// nextStep takes one request off a record's work. A refresh comes last, since it alone
// needs the webhook, and its failures must not hold up a hold.
func (t *term) nextStep(rec *record) (target kube.Stamped, step todo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rec.holdEnds != 0 && t.config.Client.Now().Unix() >= rec.holdEnds {
		rec.holdEnds = 0
		rec.todo.read = true
	}
	switch {
	case rec.forgotten:
		rec.todo = todo{}
	case rec.todo.holdPatch != nil:
		step.holdPatch = rec.todo.holdPatch
		rec.todo.holdPatch = nil
	case rec.todo.read:
		step.read = true
		rec.todo.read = false
	default:
		step.refresh = rec.todo.refresh
		rec.todo.refresh = false
	}
	rec.inFlight = step.read || step.refresh
	return rec.Stamped, step
}

// send returns the review of the reply, which is zero if there is none.
func (t *term) send(ctx context.Context, rec *record, target kube.Stamped, step todo) (review, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var object kube.Object
	var err error
	switch client := t.config.Client; {
	case step.holdPatch != nil:
		object, err = client.PatchPodMetadata(ctx, target.Namespace, target.Name, step.holdPatch)
	case step.refresh:
		object, err = t.refresh(ctx, target)
	default:
		object, err = client.Owner(ctx, target.Namespace, target.Ref, "", kube.Metadata)
	}
	if err != nil || object == nil || object.GetDeletionTimestamp() != nil {
		return review{}, err
	}
	found, err := t.review(ctx, rec, object)
	if err == nil && (step.refresh && found.todo.refresh || step.holdPatch != nil && found.todo.holdPatch != nil) {
		err = errNoEffect
	}
	return found, err
}

// refresh tries a dry run first until the webhook has answered. Without one, the label would stay at "refresh".
func (t *term) refresh(ctx context.Context, target kube.Stamped) (kube.Object, error) {
	if !t.answered.Load() {
		if object, err := t.config.Client.Refresh(ctx, target, true); object == nil {
			return nil, err
		}
	}
	object, err := t.config.Client.Refresh(ctx, target, false)
	t.answered.Store(!errors.Is(err, kube.ErrNoWebhook))
	return object, err
}

// logFailure passes over the first tries, which often fail by a cache that is a moment behind.
func (t *term) logFailure(rec *record, target kube.Stamped, err error) {
	const quietTries = 3
	if t.queue.NumRequeues(rec) >= quietTries {
		t.config.Log.Warn("could not bring a stamp or hold up to date; will retry",
			"namespace", target.Namespace, "object", target.String(), "error", err)
	}
}
