package archiver

import (
	"context"
	"math"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/alert"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/importer"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/runs"
)

// health is what the archiver says of itself, to readers and in its gauges.
type health struct {
	stages   *stages
	runs     *runs.Saver
	store    *store.Store
	writes   *commit.Health
	importer *importer.Importer
	// alerts is nil if they are off.
	alerts *alert.Alerter
	// agentNamespace is empty if there are no agents.
	agentNamespace string
}

// waitingPods counts those that have yet to be saved.
func (h health) waitingPods() (n int, oldest time.Duration) {
	h.stages.lock.Lock()
	defer h.stages.lock.Unlock()
	now := h.stages.clock.Now()
	for _, p := range h.stages.pods {
		if p.isWaiting() {
			n++
			oldest = max(oldest, now.Sub(p.SeenAt))
		}
	}
	return n, oldest
}

func (h health) overdueNodes() []string {
	h.stages.lock.Lock()
	defer h.stages.lock.Unlock()
	return h.stages.delegation.overdueNodes(h.stages.clock.Now())
}

// check tries the bucket, and also tells of the last write if that failed and pods still wait.
func (h health) check(ctx context.Context) api.Health {
	n, oldest := h.waitingPods()
	answer := api.Health{
		Waiting: n, OldestWaitingSeconds: int(oldest.Seconds()), AgentNamespace: h.agentNamespace, OverdueNodes: h.overdueNodes(),
	}
	answer.Cluster = h.store.Cluster()
	answer.Imports = h.importer.Imports()
	answer.ForeignFolders = h.importer.ForeignFolders()
	if h.alerts != nil {
		answer.Alerting = h.alerts.Health()
	}
	var err error
	answer.OtherClusters, err = h.store.OtherClusters(ctx)
	if err == nil {
		answer.Volume, err = h.store.Volume()
	}
	if err == nil && n > 0 {
		err = h.writes.Fault()
	}
	if err != nil {
		answer.BucketFault = err.Error()
	}
	return answer
}

func (h health) registerGauges(m *metrics.Metrics) {
	m.Gauge("waiting_pods", "Pods that have yet to be saved.", func() float64 {
		n, _ := h.waitingPods()
		return float64(n)
	})
	m.Gauge("waiting_runs", "Runs that have yet to be saved.", func() float64 {
		n, _ := h.runs.Waiting()
		return float64(n)
	})
	m.Gauge("oldest_waiting_seconds", "How long the longest-waiting pod or run has waited.", func() float64 {
		_, pod := h.waitingPods()
		_, run := h.runs.Waiting()
		return max(pod, run).Seconds()
	})
	volume, err := h.store.Volume()
	if volume == nil && err == nil {
		return
	}
	ofVolume := func(name, help string, value func(*api.Volume) int64) {
		m.Gauge(name, help, func() float64 {
			volume, err := h.store.Volume()
			if err != nil {
				return math.NaN()
			}
			return float64(value(volume))
		})
	}
	ofVolume("volume_size_bytes", "The size of the archive's volume.", func(v *api.Volume) int64 { return v.SizeBytes })
	ofVolume("volume_free_bytes", "What is free of it.", func(v *api.Volume) int64 { return v.FreeBytes })
	ofVolume("volume_inodes", "Its inodes, or 0 if it has no limit.", func(v *api.Volume) int64 { return v.Inodes })
	ofVolume("volume_free_inodes", "What is free of them.", func(v *api.Volume) int64 { return v.FreeInodes })
	ofVolume("namespaces_over_share", "Namespaces whose pods wait for room.", func(v *api.Volume) int64 { return int64(len(v.OverShare)) })
}
