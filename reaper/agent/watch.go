package agent

import (
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

func (a *Agent) newWatch() *kube.Mirror[types.UID, struct{}] {
	onNode := fields.OneTermEqualSelector("spec.nodeName", a.config.Node).String()
	return kube.NewMirror(kube.MirrorConfig[types.UID, struct{}]{
		Query: kube.Query{Kind: stamp.Pod, Form: kube.Whole, FieldSelector: onNode},
		Lock:  &a.mu,
		Key:   kube.Object.GetUID,
		Track: func(object kube.Object) (struct{}, bool) {
			a.observe(object)
			return struct{}{}, a.pods[object.GetUID()] != nil
		},
		Removed: func(uid types.UID, _ struct{}, last kube.Object) { a.remove(uid, last) },
		// The copying goes on.
		Failed: func(cause error) {
			a.metrics.errors.WithLabelValues(opWatch).Inc()
			a.config.Log.Warn("lost the watch on the node's pods", "error", cause)
		},
		StateChanged: func(state kube.MirrorState) { a.synced = a.synced || state == kube.Current },
	})
}

// observe takes a pod that is new or has changed. One that is being copied is sent even if it gets a mark, which may be for a worse copy.
func (a *Agent) observe(object kube.Object) {
	live, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	a.checkFolder(live)
	p := a.pods[live.UID]
	switch {
	case p == nil && !podstate.IsMarked(live) && isWanted(live):
		p = a.newPod(podRef{Namespace: live.Namespace, Name: live.Name, UID: live.UID})
		p.sawAll = a.sawItsFolder && len(podstate.Statuses(live)) == 0 && live.Status.Phase == corev1.PodPending
		p.status.observe(live, time.Now())
		a.start(p)
	case p == nil:
	case p.sent && podstate.IsMarked(live):
		a.forget(p)
	case !p.sent:
		p.status.observe(live, time.Now())
		p.notify()
	}
}

func (a *Agent) checkFolder(live *corev1.Pod) {
	if a.sawItsFolder || live.Status.Phase != corev1.PodRunning {
		return
	}
	a.sawRunningPod = true
	a.sawItsFolder, _ = a.folder.Has(logfiles.PodDir(live.Namespace, live.Name, live.UID)) // Ready tells of it.
}

// remove takes a pod that has gone. last is nil if a list lacked it.
func (a *Agent) remove(uid types.UID, last kube.Object) {
	p := a.pods[uid]
	if p == nil {
		return
	}
	if whole, ok := last.(*corev1.Pod); ok && !p.sent {
		p.status.observe(whole, time.Now())
	}
	a.leave(p)
}

func (a *Agent) leave(p *pod) {
	if p.sent {
		a.forget(p)
		return
	}
	if p.status.IsGone() {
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
		if p.status.IsGone() {
			a.gone.add(p.Namespace, 1)
		}
		a.watch.Expect(p.UID, struct{}{})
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
		if !sent || p.status.marked || p.status.IsGone() {
			a.forget(p)
			a.takeUpAgain(p)
		}
		p.status.Kept = nil
	})
}

// takeUpAgain is for a pod whose stamp asked for the archive again while its copy was being removed.
func (a *Agent) takeUpAgain(old *pod) {
	live := old.status.KeptPod()
	if live == nil || old.status.IsGone() || old.status.marked || !isWanted(live) || a.lifetime.Err() != nil {
		return
	}
	p := a.newPod(old.podRef)
	p.status.observe(live, time.Now())
	a.start(p)
}

func (a *Agent) forget(p *pod) {
	delete(a.pods, p.UID)
	if p.status.IsGone() {
		a.gone.add(p.Namespace, -1)
	}
}
