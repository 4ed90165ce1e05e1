// Package metrics has the archiver's counters, which its parts share.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
)

// Metrics are named podlapse_archive_*.
type Metrics struct {
	Logs, Requests, Deliveries, Updates   *prometheus.CounterVec
	Pods, Runs, Lost, Bytes, Overdue      prometheus.Counter
	BucketErrors, ReadErrors, WatchErrors prometheus.Counter

	Registry
}

// Registry takes the metrics that only one part has.
type Registry struct{ registerer prometheus.Registerer }

func opts(name, help string) prometheus.CounterOpts {
	return prometheus.CounterOpts{Name: "podlapse_archive_" + name, Help: help}
}

// New registers the counters. Series that start at zero let a rate see their first increase.
func New(registry prometheus.Registerer) *Metrics {
	factory := promauto.With(registry)
	failures := factory.NewCounterVec(opts("errors_total", "Failures of the archiver."), []string{"operation"})
	m := &Metrics{
		Pods:     factory.NewCounter(opts("pods_total", "Pods whose record was written.")),
		Runs:     factory.NewCounter(opts("runs_total", "Runs whose record was written.")),
		Lost:     factory.NewCounter(opts("lost_pods_total", "Pods that went, and for which no record could be written.")),
		Bytes:    factory.NewCounter(opts("bytes_total", "Bytes of logs saved, before gzip.")),
		Logs:     factory.NewCounterVec(opts("logs_total", "Logs in the records that were written."), []string{"state"}),
		Requests: factory.NewCounterVec(opts("requests_total", "Requests to read the archive."), []string{"code"}),

		Deliveries: factory.NewCounterVec(opts("deliveries_total", "Pods that agents have tried to hand over."), []string{"code"}),
		Updates:    factory.NewCounterVec(opts("updates_total", "Updates of running tasks that agents have tried to send."), []string{"code"}),
		Overdue:    factory.NewCounter(opts("undelivered_pods_total", "Pods that their node's agent, though ready, did not send in time.")),

		BucketErrors: failures.WithLabelValues("bucket"),
		ReadErrors:   failures.WithLabelValues("read"),
		WatchErrors:  failures.WithLabelValues("watch"),

		Registry: Registry{registry},
	}
	for _, state := range archive.States() {
		m.Logs.WithLabelValues(string(state))
	}
	return m
}

// CountFailure counts an error as the bucket's, or else as a read's.
func (m *Metrics) CountFailure(err error) {
	if errors.Is(err, store.ErrBucket) {
		m.BucketErrors.Inc()
	} else {
		m.ReadErrors.Inc()
	}
}

// Gauge registers one whose value is asked for at each scrape.
func (r Registry) Gauge(name, help string, value func() float64) {
	promauto.With(r.registerer).NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), value)
}

// Counter registers one.
func (r Registry) Counter(name, help string) prometheus.Counter {
	return promauto.With(r.registerer).NewCounter(opts(name, help))
}

// With returns one whose metrics all have some labels.
func (r Registry) With(labels prometheus.Labels) Registry {
	return Registry{prometheus.WrapRegistererWith(labels, r.registerer)}
}
