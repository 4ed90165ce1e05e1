package reaper

import (
	"errors"
	"net/http"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The pause before a pod is tried again.
const (
	firstRetry = 500 * time.Millisecond
	maxRetry   = 30 * time.Second
)

// retry is what a record keeps of requests that failed.
type retry struct {
	// at is in Unix nanoseconds.
	at       int64
	failures uint8
	// unsure describes a delete whose reply was lost.
	unsure *deletion
}

// reply sorts the results of a request by what to do next.
type reply uint8

const (
	accepted reply = iota
	// absent: someone else, or an earlier request of ours, removed the pod.
	absent
	// changed: a precondition failed, and the watch is about to say why.
	changed
	// protected: a disruption budget refused, which concerns this pod alone.
	protected
	throttled
	refused
	// unknown: the request may have taken effect.
	unknown
)

func classify(err error) reply {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return accepted
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return absent
	case apierrors.IsConflict(err):
		return changed
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return protected
	case apierrors.IsTooManyRequests(err):
		return throttled
	case errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError:
		return refused
	}
	return unknown
}

// settle acts on the reply to a deletion.
func (r *Reaper) settle(d *deletion, err error) {
	result := classify(err)
	r.logFailure(d, result, err)
	if result == accepted {
		r.report(d, true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rec, now := d.rec, time.Now()
	rec.progress = idle
	switch result {
	case accepted, absent:
		if rec.pod == d.pod {
			rec.progress = done
		}
		if result == accepted {
			rec.retry = nil
		}
		rec.removed = true
		r.queue.succeeded(d.pod.Namespace())
	case changed:
		if rec.pod == d.pod {
			rec.retryLater(now)
		}
	case protected:
		rec.retryLater(now)
	case throttled, refused, unknown:
		rec.retryLater(now)
		r.slowDown(d, err, now)
		if result == unknown {
			rec.retry.unsure = d
		}
	}
	if rec.removed {
		r.sawRemoval(rec)
	}
	r.judge(rec, now)
}

func (rec *record) retryLater(now time.Time) {
	if rec.retry == nil {
		rec.retry = &retry{}
	}
	rec.retry.at = now.Add(wait.Jitter(backoff(&rec.retry.failures, firstRetry, maxRetry), 0.1)).UnixNano()
}

func (r *Reaper) slowDown(d *deletion, err error, now time.Time) {
	r.queue.failed(d.pod.Namespace(), now)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		if until := now.Add(min(time.Duration(seconds)*time.Second, time.Minute)); until.After(r.queue.pausedUntil) {
			r.queue.pausedUntil = until
		}
	}
}

// sawRemoval writes the log line of a pod that went after a lost reply. While a
// request is in flight, its reply decides.
func (r *Reaper) sawRemoval(rec *record) {
	rec.removed = true
	if rec.retry != nil && rec.retry.unsure != nil && rec.progress != inFlight {
		r.report(rec.retry.unsure, false)
		rec.retry.unsure = nil
	}
}

func (r *Reaper) logFailure(d *deletion, result reply, err error) {
	if result == accepted {
		return
	}
	log := r.config.Log.With("namespace", d.pod.Namespace(), "pod", d.pod.Name(), "error", err)
	switch result {
	case absent, changed:
		log.Debug("the pod changed before its " + d.verb())
	case protected:
		r.metrics.evictionsRefused.Inc()
		log.Info("a disruption budget refused the eviction; will retry")
	default:
		r.metrics.failed(operation(d.verb()))
		log.Warn("could not " + d.verb() + " the pod; will retry")
	}
}
