package alert

import (
	"github.com/prometheus/client_golang/prometheus"

	"podlapse.io/podlapse/reaper/archive/api"
)

// Health is new at each call.
func (a *Alerter) Health() *api.Alerting {
	health := &api.Alerting{OverLimit: int(a.overLimit.Load())}
	if wanted := a.outlook.Load(); wanted != nil {
		health.Open = len(wanted.alerts)
	}
	for _, s := range a.senders {
		health.Alertmanagers = append(health.Alertmanagers, s.health())
	}
	return health
}

func (a *Alerter) registerMetrics() {
	all := a.config.Metrics
	all.Gauge("open_alerts", "Alerts on failed runs that are firing.", func() float64 { return float64(a.Health().Open) })
	all.Gauge("alerts_over_limit", "Failures that have no alert, since too many are firing.", func() float64 {
		return float64(a.overLimit.Load())
	})
	for _, s := range a.senders {
		own := all.With(prometheus.Labels{"alertmanager": shown(s.client.root)})
		s.sent = own.Counter("alerts_sent_total", "Alerts that an Alertmanager has taken, each as often as it was sent.")
		s.failures = own.Counter("alertmanager_errors_total", "Requests to an Alertmanager that failed.")
		own.Gauge("queued_alerts", "Alerts that an Alertmanager has yet to take.", func() float64 { return float64(s.health().Queued) })
		own.Gauge("alertmanager_up", "0 if the last request to an Alertmanager failed, and else 1.", func() float64 {
			if s.health().Fault != "" {
				return 0
			}
			return 1
		})
	}
}
