package alert

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive/api"
)

const (
	sendPeriod   = time.Second
	resendPeriod = time.Minute
	// lease is how long Alertmanager keeps an alert that is not sent again. It is long, since its end is announced as a recovery.
	lease        = time.Hour
	batchSize    = 100
	longestPause = 15 * time.Second
	// clockSlack dates a resolved alert's end back. Alertmanager would take an end that is in its future for no end.
	clockSlack = time.Minute
)

// outlook is what each Alertmanager should have. It is never changed.
type outlook struct {
	// alerts are by their fingerprints. One that has not changed is the same pointer as in the outlook before.
	alerts map[string]*alert
	// unknown has the workloads whose failures have yet to be judged. Their alerts are left as they are.
	unknown sets.Set[scope]
}

// scope is all of a namespace if it has no workload.
type scope struct{ namespace, workload string }

func (o *outlook) hasEnded(fingerprint string, a *alert) bool {
	namespace := a.Labels[namespaceLabel]
	return o.alerts[fingerprint] == nil && !o.unknown.HasAny(scope{namespace: namespace}, scope{namespace, a.Labels[workloadLabel]})
}

// sender brings one Alertmanager in line with the outlook. Its queue is the difference, and so no longer than both together.
type sender struct {
	client  client
	cluster string
	// outlook returns nil while another replica sends the alerts.
	outlook func() *outlook
	// now is the API server's time.
	now            func() time.Time
	log            *slog.Logger
	sent, failures prometheus.Counter

	// told has the alerts that the Alertmanager may have. isSure says that it has no others of ours.
	told   map[string]*toldAlert
	isSure bool
	// calledAt is the last success. After a failure there is a pause until retryAt.
	calledAt, retryAt time.Time
	pause             time.Duration

	// mu guards all below.
	mu          sync.Mutex
	fault       string
	queued      int
	behindSince time.Time
}

// toldAlert has a zero time unless the Alertmanager has said that it took it.
type toldAlert struct {
	*alert
	at time.Time
	// hasFired says that it has had this alert, if not this version of it.
	hasFired bool
}

// change is one alert of the queue.
type change struct {
	fingerprint string
	*alert
	isResolved bool
}

func (s *sender) run(ctx context.Context) {
	ticks := time.NewTicker(sendPeriod)
	defer ticks.Stop()
	for {
		s.step(ctx)
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *sender) step(ctx context.Context) {
	s.noteQueue(len(s.queue(s.outlook())))
	if time.Now().Before(s.retryAt) {
		return
	}
	err := s.send(ctx)
	if ctx.Err() != nil {
		return
	}
	s.noteResult(err)
	if err == nil {
		s.pause = 0
		return
	}
	s.isSure = false
	s.calledAt = time.Time{}
	s.pause = min(max(2*s.pause, sendPeriod), longestPause)
	s.retryAt = time.Now().Add(s.pause)
}

func (s *sender) send(ctx context.Context) error {
	if s.outlook() == nil {
		clear(s.told)
		s.isSure = false
	} else if err := s.adopt(ctx); err != nil {
		return err
	}
	for {
		// Each batch goes by the latest outlook, so that a slow Alertmanager hears of no failure that is over.
		queue := s.queue(s.outlook())
		s.noteQueue(len(queue))
		// With nothing to send, an empty request shows that an alert would get through.
		if len(queue) == 0 && time.Since(s.calledAt) < resendPeriod {
			return nil
		}
		if err := s.post(ctx, queue[:min(len(queue), batchSize)]); err != nil {
			return err
		}
		s.noteResult(nil)
	}
}

// adopt asks which of our alerts are firing: those of the replica before this one, and of a request that had no answer.
func (s *sender) adopt(ctx context.Context) error {
	if s.isSure {
		return nil
	}
	firing := map[string]*toldAlert{}
	err := s.client.list(ctx, func(found *alert) {
		if found.Annotations[clusterAnnotation] == s.cluster {
			firing[fingerprintOf(found.Labels)] = &toldAlert{alert: ended(found), hasFired: true}
		}
	})
	switch {
	case errors.Is(err, errNoList):
	case err != nil:
		return err
	default:
		// One that has restarted lacks its alerts, but remembers what it has announced. So it must still hear of their ends.
		maps.DeleteFunc(s.told, func(_ string, told *toldAlert) bool { return !told.hasFired })
		maps.Copy(s.told, firing)
	}
	for _, told := range s.told {
		told.at = time.Time{}
	}
	s.isSure = true
	return nil
}

// queue has the resolved alerts first, so that told does not grow while requests fail. Those that are only sent again come last.
func (s *sender) queue(wanted *outlook) []change {
	if wanted == nil {
		return nil
	}
	var queue, again []change
	for fingerprint, told := range s.told {
		if wanted.hasEnded(fingerprint, told.alert) {
			queue = append(queue, change{fingerprint: fingerprint, alert: ended(told.alert), isResolved: true})
		}
	}
	// Rounding keeps the alerts that are sent again together.
	minute := time.Now().Truncate(resendPeriod)
	for fingerprint, firing := range wanted.alerts {
		told := s.told[fingerprint]
		switch {
		case told == nil || told.alert != firing:
			queue = append(queue, change{fingerprint: fingerprint, alert: firing})
		case told.at.Before(minute):
			again = append(again, change{fingerprint: fingerprint, alert: firing})
		}
	}
	return append(queue, again...)
}

// ended keeps what it takes to resolve an alert.
func ended(firing *alert) *alert {
	annotations := map[string]string{Summary: firing.Annotations[Summary], clusterAnnotation: firing.Annotations[clusterAnnotation]}
	return &alert{Labels: firing.Labels, Annotations: annotations, StartsAt: firing.StartsAt, GeneratorURL: firing.GeneratorURL}
}

func (s *sender) post(ctx context.Context, batch []change) error {
	var alerts []alert
	for _, c := range batch {
		alerts = append(alerts, c.dated(s.now()))
		earlier := s.told[c.fingerprint]
		s.told[c.fingerprint] = &toldAlert{alert: c.alert, hasFired: earlier != nil && earlier.hasFired}
	}
	if err := s.client.post(ctx, alerts); err != nil {
		return err
	}
	s.calledAt = time.Now()
	s.sent.Add(float64(len(batch)))
	for _, c := range batch {
		s.told[c.fingerprint] = &toldAlert{alert: c.alert, at: s.calledAt, hasFired: true}
		if c.isResolved {
			delete(s.told, c.fingerprint)
		}
	}
	return nil
}

// dated allows for a node whose clock is ahead, since an alert that ends before its start spoils its whole batch.
func (c change) dated(now time.Time) alert {
	dated := *c.alert
	dated.EndsAt = now.Add(lease)
	if c.isResolved {
		dated.EndsAt = now.Add(-clockSlack)
	}
	dated.StartsAt = slices.MinFunc([]time.Time{c.StartsAt, now, dated.EndsAt}, time.Time.Compare)
	return dated
}

func (s *sender) noteQueue(length int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued == 0 {
		s.behindSince = time.Now()
	}
	s.queued = length
}

// noteResult logs only a change.
func (s *sender) noteResult(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hadFault := s.fault != ""
	s.fault = ""
	if err != nil {
		s.fault = err.Error()
		s.failures.Inc()
	}
	switch {
	case err != nil && !hadFault:
		s.log.Warn("could not send alerts; will retry", "alertmanager", shown(s.client.root), "error", err)
	case err == nil && hadFault:
		s.log.Info("alerts are sent again", "alertmanager", shown(s.client.root))
	}
}

func (s *sender) health() api.Alertmanager {
	s.mu.Lock()
	defer s.mu.Unlock()
	health := api.Alertmanager{URL: shown(s.client.root), Fault: s.fault, Queued: s.queued}
	if s.queued > 0 {
		health.BehindSeconds = int(time.Since(s.behindSince).Seconds())
	}
	return health
}
