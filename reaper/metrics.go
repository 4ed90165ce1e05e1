package reaper

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

// operation is a kind of request that can fail, as a metric label.
type operation string

const (
	opDelete          operation = "delete"
	opEvict           operation = "evict"
	opWatchPods       operation = "watch-pods"
	opWatchOwners     operation = "watch-owners"
	opWatchNamespaces operation = "watch-namespaces"
	opReadOwner       operation = "read-owner"
	opEvent           operation = "event"
	opWatchRuns       operation = "watch-runs"
	opWatchLease      operation = "watch-lease"
	opAskArchiver     operation = "ask-archiver"
)

type metrics struct {
	deletes, dryRunDeletes, runDeletes, dryRunRunDeletes, errors *prometheus.CounterVec
	evictionsRefused, unsaved                                    prometheus.Counter
	lag                                                          prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer, gauges prometheus.CollectorFunc) *metrics {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		deletes:          counter("podlapse_deletes_total", "Pods deleted or evicted.", "outcome", "reason"),
		dryRunDeletes:    counter("podlapse_dry_run_deletes_total", "Pods that fell due in a dry run.", "outcome", "reason"),
		runDeletes:       counter("podlapse_run_deletes_total", "Runs deleted.", "kind", "outcome"),
		dryRunRunDeletes: counter("podlapse_dry_run_run_deletes_total", "Runs that fell due in a dry run.", "kind", "outcome"),
		errors:           counter("podlapse_errors_total", "Failed requests of the reaper.", "operation"),
		evictionsRefused: factory.NewCounter(prometheus.CounterOpts{
			Name: "podlapse_evictions_refused_total", Help: "Evictions that a disruption budget refused.",
		}),
		unsaved: factory.NewCounter(prometheus.CounterOpts{
			Name: "podlapse_unsaved_deletes_total", Help: "Pods that were deleted before the archiver had saved them.",
		}),
		lag: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "podlapse_delete_lag_seconds", Help: "Time from a pod falling due to its delete.",
			Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800},
		}),
	}
	// Series that start at zero let a rate see their first increase.
	for _, op := range []operation{
		opDelete, opEvict, opWatchPods, opWatchOwners, opWatchNamespaces, opReadOwner, opEvent, opWatchRuns, opWatchLease, opAskArchiver,
	} {
		m.errors.WithLabelValues(string(op))
	}
	for _, outcome := range []verdict.Outcome{verdict.Succeeded, verdict.Failed, verdict.Disrupted} {
		m.deletes.WithLabelValues(outcome.String(), string(verdict.ReasonDelay))
		m.dryRunDeletes.WithLabelValues(outcome.String(), string(verdict.ReasonDelay))
	}
	for _, outcome := range []verdict.Outcome{verdict.Succeeded, verdict.Failed} {
		m.runDeletes.WithLabelValues(string(owners.Job), outcome.String())
	}
	if registry != nil {
		registry.MustRegister(gauges)
	}
	return m
}

func (m *metrics) failed(op operation) { m.errors.WithLabelValues(string(op)).Inc() }

func (m *metrics) deleted(d *deletion) {
	if d.Object.IsRun() {
		m.runDeletes.WithLabelValues(string(d.Object.Ref().Kind), d.Object.Outcome().String()).Inc()
		return
	}
	m.deletes.WithLabelValues(d.Object.Outcome().String(), string(d.Verdict.Reason)).Inc()
	if d.Object.Unarchived() {
		m.unsaved.Inc()
	}
	m.lag.Observe(d.lag.Seconds())
}

func (m *metrics) wouldDelete(d *deletion) {
	if d.Object.IsRun() {
		m.dryRunRunDeletes.WithLabelValues(string(d.Object.Ref().Kind), d.Object.Outcome().String()).Inc()
		return
	}
	m.dryRunDeletes.WithLabelValues(d.Object.Outcome().String(), string(d.Verdict.Reason)).Inc()
}
