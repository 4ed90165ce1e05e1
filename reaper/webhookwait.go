package reaper

import (
	"time"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// webhookWait holds back what is due until the restamp loop has applied the edits that could keep it.
type webhookWait struct {
	r *Reaper
	// lease is nil if the progress comes by SetProgress, or is not waited for.
	lease *kube.Mirror[string, *stamp.Progress]
	// progress is nil while there is none, which keeps everything.
	progress *stamp.Progress
	waiting  map[*record]struct{}
}

func newWebhookWait(r *Reaper) *webhookWait {
	w := &webhookWait{r: r, waiting: map[*record]struct{}{}}
	if !r.config.WaitForWebhook || r.config.LeaseNamespace == "" {
		return w
	}
	w.lease = kube.NewMirror(kube.MirrorConfig[string, *stamp.Progress]{
		Query:   kube.Query{Kind: kube.Lease, Namespace: r.config.LeaseNamespace}.Named(stamp.WebhookLease),
		Lock:    &r.mu,
		Key:     kube.Object.GetName,
		Reduce:  func(lease kube.Object) (*stamp.Progress, bool) { return stamp.ProgressOn(lease), true },
		Stored:  func(_ string, _, progress *stamp.Progress) { w.set(progress) },
		Removed: func(string, *stamp.Progress, kube.Object) { w.set(nil) },
		Failed:  r.watchFailed(opWatchLease, "cannot watch the webhook's lease; deleting only by max-delay until it can"),
	})
	return w
}

// SetProgress is for a restamp loop in the same process.
func (r *Reaper) SetProgress(progress *stamp.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.webhook.set(progress)
}

func (w *webhookWait) set(progress *stamp.Progress) {
	w.progress = progress
	now := w.r.clock.Now()
	for rec := range w.waiting {
		if !w.isBehind(rec, now) {
			w.r.reconcile(rec, now)
		}
	}
}

func (w *webhookWait) isBehind(rec *record, now time.Time) bool {
	return w.r.config.WaitForWebhook && !w.progress.Covers(rec.object.Namespace(), rec.object.Ref(), now)
}

// note remembers the records that only new progress will change.
func (w *webhookWait) note(rec *record, waits bool) {
	if !waits {
		delete(w.waiting, rec)
		return
	}
	if len(w.waiting) == 0 {
		w.r.config.Log.Info("deletes wait until the webhook has applied the latest edits", "lease", stamp.WebhookLease)
	}
	w.waiting[rec] = struct{}{}
}
