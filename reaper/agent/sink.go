package agent

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
)

// Begin starts a list.
func (a *Agent) Begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list++
}

// Put takes a pod that is new or has changed. One that is being copied is sent even if it gets a mark, which may be for a worse copy.
func (a *Agent) Put(object kube.Object) {
	live, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.checkFolder(live)
	p := a.pods[live.UID]
	switch {
	case p == nil && !podstate.IsMarked(live) && isWanted(live):
		p = a.newPod(podRef{Namespace: live.Namespace, Name: live.Name, UID: live.UID})
		p.sawAll = a.sawItsFolder && len(podstate.Statuses(live)) == 0 && live.Status.Phase == corev1.PodPending
		p.status.observe(live, time.Now())
		a.start(p)
	case p == nil:
		return
	case p.sent && podstate.IsMarked(live):
		a.forget(p)
	case !p.sent:
		p.status.observe(live, time.Now())
		p.notify()
	}
	p.list = a.list
}

func (a *Agent) checkFolder(live *corev1.Pod) {
	if a.sawItsFolder || live.Status.Phase != corev1.PodRunning {
		return
	}
	a.sawRunningPod = true
	a.sawItsFolder, _ = a.folder.Has(logfiles.PodDir(live.Namespace, live.Name, live.UID)) // Ready tells of it.
}

// Drop takes a pod that has gone.
func (a *Agent) Drop(object kube.Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.pods[object.GetUID()]
	if p == nil {
		return
	}
	if last, whole := object.(*corev1.Pod); whole && !p.sent {
		p.status.observe(last, time.Now())
	}
	a.leave(p)
}

// Synced ends a list. A pod that it lacked has gone.
func (a *Agent) Synced() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.synced = true
	for _, p := range a.pods {
		if p.list != a.list {
			a.leave(p)
		}
	}
}

// Stale only reports. The copying goes on.
func (a *Agent) Stale(cause error) {
	a.metrics.errors.WithLabelValues(opWatch).Inc()
	a.config.Log.Warn("lost the watch on the node's pods", "error", cause)
}

func (a *Agent) leave(p *pod) {
	if p.sent {
		a.forget(p)
		return
	}
	if p.status.Gone {
		return
	}
	p.status.leave(time.Now())
	a.gone.add(p.Namespace, 1)
	if a.gone.isOver(p.Namespace, maxGone) && !p.status.dropped {
		p.status.dropped = true
		a.metrics.lost.Inc()
		p.log.Error("a pod went unsaved, since too many wait for the archiver")
	}
	p.notify()
}

func (a *Agent) takeUp(restored []*pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range restored {
		if p.status.Gone {
			a.gone.add(p.Namespace, 1)
		}
		a.start(p)
	}
}

func (a *Agent) start(p *pod) {
	a.pods[p.UID] = p
	p.cameLate = a.stopping
	a.tasks.Go(func() {
		sent := p.run(a.lifetime)
		a.mu.Lock()
		defer a.mu.Unlock()
		// Until the watch shows the mark, an event would have the pod sent again.
		p.sent = sent
		if !sent || p.status.marked || p.status.Gone {
			a.forget(p)
			a.takeUpAgain(p)
		}
		p.status.Pod = nil
	})
}

// takeUpAgain is for a pod whose stamp asked for the archive again while its copy was being removed.
func (a *Agent) takeUpAgain(old *pod) {
	live, err := old.status.decode()
	if err != nil || old.status.Gone || old.status.marked || !isWanted(live) || a.lifetime.Err() != nil {
		return
	}
	p := a.newPod(old.podRef)
	p.list = old.list
	p.status.observe(live, time.Now())
	a.start(p)
}

func (a *Agent) forget(p *pod) {
	delete(a.pods, p.UID)
	if p.status.Gone {
		a.gone.add(p.Namespace, -1)
	}
}
