package archiver

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// The values of the label "operation".
const (
	opBucket = "bucket"
	opRead   = "read"
	opWatch  = "watch"
)

type metrics struct {
	logs, errors, requests, deliveries *prometheus.CounterVec
	pods, runs, lost, bytes, overdue   prometheus.Counter
}

func newMetrics(a *Archiver) *metrics {
	factory := promauto.With(a.config.Metrics)
	opts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "podlapse_archive_" + name, Help: help}
	}
	m := &metrics{
		pods:     factory.NewCounter(opts("pods_total", "Pods whose record was written.")),
		runs:     factory.NewCounter(opts("runs_total", "Runs whose record was written.")),
		lost:     factory.NewCounter(opts("lost_pods_total", "Pods that went, and for which no record could be written.")),
		bytes:    factory.NewCounter(opts("bytes_total", "Bytes of logs saved, before gzip.")),
		logs:     factory.NewCounterVec(opts("logs_total", "Logs in the records that were written."), []string{"state"}),
		errors:   factory.NewCounterVec(opts("errors_total", "Failures of the archiver."), []string{"operation"}),
		requests: factory.NewCounterVec(opts("requests_total", "Requests to read the archive."), []string{"code"}),

		deliveries: factory.NewCounterVec(opts("deliveries_total", "Pods that agents have tried to hand over."), []string{"code"}),
		overdue:    factory.NewCounter(opts("undelivered_pods_total", "Pods that their node's agent, though ready, did not send in time.")),
	}
	// Series that start at zero let a rate see their first increase.
	for _, op := range []string{opBucket, opRead, opWatch} {
		m.errors.WithLabelValues(op)
	}
	for _, state := range archive.States() {
		m.logs.WithLabelValues(string(state))
	}
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), value)
	}
	gauge("waiting_pods", "Pods that have yet to be saved.", func() float64 {
		n, _ := a.waiting()
		return float64(n)
	})
	gauge("waiting_runs", "Runs that have yet to be saved.", func() float64 {
		n, _ := a.runs.waiting()
		return float64(n)
	})
	gauge("oldest_waiting_seconds", "How long the longest-waiting pod or run has waited.", func() float64 {
		_, pod := a.waiting()
		_, run := a.runs.waiting()
		return max(pod, run).Seconds()
	})
	gauge("followed_logs", "Logs of terminating pods that are being followed.", func() float64 { return float64(a.follows.Taken()) })
	gauge("spool_bytes", "Bytes that have been read and not yet stored.", func() float64 { return float64(a.config.Spool.Used()) })
	if volume, err := a.config.Store.Volume(); volume != nil || err != nil {
		ofVolume := func(name, help string, value func(*api.Volume) int64) {
			gauge(name, help, func() float64 {
				volume, err := a.config.Store.Volume()
				if err != nil {
					return math.NaN()
				}
				return float64(value(volume))
			})
		}
		ofVolume("volume_size_bytes", "The size of the archive's volume.", func(v *api.Volume) int64 { return v.SizeBytes })
		ofVolume("volume_free_bytes", "What is free of it.", func(v *api.Volume) int64 { return v.FreeBytes })
		ofVolume("namespaces_over_share", "Namespaces whose pods wait for room.",
			func(v *api.Volume) int64 { return int64(len(v.OverShare)) })
	}
	return m
}
