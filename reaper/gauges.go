package reaper

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	trackedDesc = prometheus.NewDesc(
		"podlapse_tracked_pods",
		"Pods that the reaper watches, by the reason of their verdict.",
		[]string{"reason"},
		nil,
	)
	dueDesc         = prometheus.NewDesc("podlapse_due_pods", "Finished pods that are due and not yet deleted.", nil, nil)
	oldestDesc      = prometheus.NewDesc("podlapse_oldest_due_seconds", "How long the longest-waiting finished pod has been due.", nil, nil)
	trackedRunsDesc = prometheus.NewDesc(
		"podlapse_tracked_runs",
		"Runs that the reaper may delete or that are held, by the reason of their verdict.",
		[]string{"reason"},
		nil,
	)
	dueRunsDesc   = prometheus.NewDesc("podlapse_due_runs", "Runs that are due and not yet deleted.", nil, nil)
	oldestRunDesc = prometheus.NewDesc("podlapse_oldest_due_run_seconds", "How long the longest-waiting run has been due.", nil, nil)
	offsetDesc    = prometheus.NewDesc(
		"podlapse_clock_offset_seconds",
		"How far the reaper's clock is ahead of the API server's, to within a second.",
		nil,
		nil,
	)
	unconfirmedDesc = prometheus.NewDesc(
		"podlapse_oldest_unconfirmed_seconds",
		"How long the reaper has asked the archiver in vain for the copy of a pod or run.",
		nil,
		nil,
	)
	syncedDesc = prometheus.NewDesc(
		"podlapse_reaper_synced",
		"1 while this reaper is at work with an up-to-date view of the pods.",
		nil,
		nil,
	)
)

// tally counts records at a scrape.
type tally struct {
	byReason []float64
	overdue  float64
	oldest   time.Duration
}

func (t *tally) add(rec *record, now time.Time) {
	if rec.action != undecided {
		t.byReason[rec.reason]++
	}
	if rec.action == due && rec.object.CanBeOverdue() {
		t.overdue++
		t.oldest = max(t.oldest, time.Duration(now.UnixNano()-rec.dueSince))
	}
}

func (t *tally) send(out chan<- prometheus.Metric, tracked, due, oldest *prometheus.Desc) {
	for i, reason := range reasons {
		out <- prometheus.MustNewConstMetric(tracked, prometheus.GaugeValue, t.byReason[i], string(reason))
	}
	out <- prometheus.MustNewConstMetric(due, prometheus.GaugeValue, t.overdue)
	out <- prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, t.oldest.Seconds())
}

func (r *Reaper) count() (pods, runs *tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pods = &tally{byReason: make([]float64, len(reasons))}
	runs = &tally{byReason: make([]float64, len(reasons))}
	now := r.clock.Now()
	for rec := range r.records {
		if rec.object.IsRun() {
			runs.add(rec, now)
		} else {
			pods.add(rec, now)
		}
	}
	return pods, runs
}

func (r *Reaper) collectGauges(out chan<- prometheus.Metric) {
	pods, runs := r.count()
	pods.send(out, trackedDesc, dueDesc, oldestDesc)
	if r.config.Runs {
		runs.send(out, trackedRunsDesc, dueRunsDesc, oldestRunDesc)
	}
	out <- prometheus.MustNewConstMetric(unconfirmedDesc, prometheus.GaugeValue, r.longestUnconfirmed().Seconds())
	synced := 0.0
	if r.Synced() {
		synced = 1
	}
	out <- prometheus.MustNewConstMetric(syncedDesc, prometheus.GaugeValue, synced)
	out <- prometheus.MustNewConstMetric(offsetDesc, prometheus.GaugeValue, r.config.Cluster.ClockOffset().Seconds())
}
