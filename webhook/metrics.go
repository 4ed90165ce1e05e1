package webhook

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// result is how a request ended, as a metric label.
type result string

const (
	// resultStamped also counts a Job whose TTL was filled in, and a held pod that got its anchor.
	resultStamped result = "stamped"
	// resultInvalid is a pod whose stamp keeps it for a bad setting.
	resultInvalid   result = "invalid"
	resultUnstamped result = "unstamped"
	resultAllowed   result = "allowed"
	resultDenied    result = "denied"
	resultFault     result = "fault"
)

type metrics struct {
	admissions *prometheus.CounterVec
	latency    *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	return &metrics{
		admissions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "podlapse_admissions_total",
			Help: "Admission requests, by webhook entry and result.",
		}, []string{"entry", "result"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "podlapse_admission_duration_seconds",
			Help:    "Time to decide on an admission request, lookups included.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}, []string{"entry"}),
	}
}

// declare starts an entry's series at zero, so that a rate sees its first request.
func (m *metrics) declare(name entry) {
	for _, r := range []result{resultStamped, resultInvalid, resultUnstamped, resultAllowed, resultDenied, resultFault} {
		m.admissions.WithLabelValues(string(name), string(r))
	}
	m.latency.WithLabelValues(string(name))
}

func (m *metrics) observe(name entry, r result, took time.Duration) {
	m.admissions.WithLabelValues(string(name), string(r)).Inc()
	m.latency.WithLabelValues(string(name)).Observe(took.Seconds())
}
