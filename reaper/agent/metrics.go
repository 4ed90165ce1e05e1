package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The values of the label "operation".
const (
	opRead   = "read"
	opSpool  = "spool"
	opSend   = "send"
	opUpdate = "update"
	opWatch  = "watch"
)

type metrics struct {
	errors           *prometheus.CounterVec
	read, sent, lost prometheus.Counter
}

func newMetrics(a *Agent) *metrics {
	factory := promauto.With(a.config.Metrics)
	opts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "podlapse_agent_" + name, Help: help}
	}
	m := &metrics{
		read:   factory.NewCounter(opts("read_bytes_total", "Bytes of the node's log files that were copied.")),
		sent:   factory.NewCounter(opts("sent_pods_total", "Pods that the archiver has taken.")),
		lost:   factory.NewCounter(opts("lost_pods_total", "Pods that went, and for which the agent had no room.")),
		errors: factory.NewCounterVec(opts("errors_total", "Failures of the agent."), []string{"operation"}),
	}
	// Series that start at zero let a rate see their first increase.
	for _, op := range []string{opRead, opSpool, opSend, opUpdate, opWatch} {
		m.errors.WithLabelValues(op)
	}
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), value)
	}
	gauge("pods", "Pods whose logs are being copied, or wait to be sent.", func() float64 { return float64(a.census().all) })
	gauge("waiting_pods", "Pods that have ended, and wait to be sent.", func() float64 { return float64(a.census().waiting) })
	gauge("oldest_waiting_seconds", "How long the longest-waiting pod has waited.",
		func() float64 { return a.census().oldestWaiting.Seconds() })
	gauge("spool_bytes", "Bytes of gzipped logs in the spool.", func() float64 { return float64(a.spool.Used()) })
	return m
}
