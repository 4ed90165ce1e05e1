package archiver

import (
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// maxGone is how many pods that have gone may wait to be stored.
const maxGone = 10_000

var errTooManyGone = errors.New("too many pods went at once")

// watch follows all stamped pods, and passes those that have yet to be saved on to the stages. It belongs to their lock.
type watch struct {
	stages   *stages
	mirror   *kube.Mirror[types.UID, struct{}]
	listener podListener
	// listed is closed after the first list.
	listed chan struct{}
}

// podListener hears of all stamped pods, with the lock held.
type podListener struct {
	// Seen gets each state of each pod, and Gone its last.
	Seen, Gone func(*corev1.Pod)
	// ListBegan and ListEnded frame each list. A pod that is not Seen between them was not in it.
	ListBegan, ListEnded func()
}

func newWatch(s *stages, listener podListener) *watch {
	w := &watch{stages: s, listener: listener, listed: make(chan struct{})}
	setListed := sync.OnceFunc(func() { close(w.listed) })
	w.mirror = kube.NewMirror(kube.MirrorConfig[types.UID, struct{}]{
		Query: kube.Query{Kind: stamp.Pod, Form: kube.Whole, LabelSelector: stamp.ReapLabel},
		Lock:  s.lock,
		Key:   kube.Object.GetUID,
		Track: func(object kube.Object) (struct{}, bool) {
			if live, ok := object.(*corev1.Pod); ok {
				w.observe(live)
			}
			return struct{}{}, s.pods[object.GetUID()] != nil
		},
		Dropped: func(object kube.Object) {
			if last, ok := object.(*corev1.Pod); ok {
				listener.Gone(last)
				w.drop(last)
			}
		},
		Removed: func(uid types.UID, _ struct{}, last kube.Object) {
			if last == nil {
				w.miss(s.pods[uid])
			}
		},
		// Saving from an old view does no harm.
		Failed: func(cause error) {
			s.metrics.WatchErrors.Inc()
			s.log.Warn("lost the watch on pods", "error", cause)
		},
		ListBegan: listener.ListBegan, ListEnded: listener.ListEnded,
		StateChanged: func(state kube.MirrorState) {
			if state == kube.Current {
				setListed()
			}
		},
	})
	s.forgot = w.mirror.Forget
	return w
}

// observe takes a pod that is new or has changed.
func (w *watch) observe(live *corev1.Pod) {
	w.listener.Seen(live)
	isCovered, isMarked, isDeleted := podstate.Covers(live), podstate.IsMarked(live), live.DeletionTimestamp != nil
	p := w.stages.pods[live.UID]
	switch {
	case p == nil && isMarked && isDeleted:
	case p == nil && isCovered:
		w.stages.add(w.newPod(live), w.mirror.IsListing())
	case p == nil:
	case !isCovered && !isDeleted, isMarked && p.believesMark():
		w.stages.forget(p)
	case p.stage != done:
		p.observe(live, w.stages.clock.Now())
		w.stages.changed(p)
	}
}

func (w *watch) newPod(live *corev1.Pod) *pod {
	now := w.stages.clock.Now()
	p := &pod{Pod: kubelet.NewPod(live, now)}
	p.observe(live, now)
	return p
}

// drop takes a pod that has gone, or has lost its label.
func (w *watch) drop(last *corev1.Pod) {
	s := w.stages
	p := s.pods[last.UID]
	hasRoom := s.gone < maxGone
	switch {
	case p == nil:
		w.dropUnknown(last, hasRoom)
	case last.DeletionTimestamp == nil, p.stage == marking, p.stage == done:
		s.forget(p)
	case p.stage == delegated && podstate.IsMarked(last), p.stage != reading && !hasRoom:
		s.forget(p)
	case !hasRoom && !s.kubelet.HasBegun(p.UID):
		s.forget(p)
		s.tasks.committer.ReportLost(p.PodRef, errTooManyGone)
	default:
		s.leave(p)
		p.observe(last, s.clock.Now())
		s.changed(p)
	}
}

// dropUnknown may get the first sign of a pod's end, since one with no node is deleted at once.
func (w *watch) dropUnknown(last *corev1.Pod, hasRoom bool) {
	s := w.stages
	switch {
	case last.DeletionTimestamp == nil || podstate.IsMarked(last) || !podstate.Covers(last):
	case hasRoom:
		p := w.newPod(last)
		p.Keep(last)
		p.Leave(p.SeenAt)
		s.add(p, false)
	case s.delegation.fleet.readyAgents[last.Spec.NodeName] == 0:
		s.tasks.committer.ReportLost(cluster.RefOf(last), errTooManyGone)
	}
}

// miss takes a pod that a list lacked. One that may only have lost its label finds out by its own read.
func (w *watch) miss(p *pod) {
	switch {
	case p.stage == done:
		w.stages.forget(p)
		return
	case p.stage == delegated || p.IsLeaving():
		w.stages.leave(p)
	default:
		p.Presence = podstate.Unlisted
	}
	w.stages.changed(p)
}

// recheck has a pod's mark checked again. It takes the lock.
func (w *watch) recheck(live *corev1.Pod) {
	if !podstate.IsMarked(live) || live.DeletionTimestamp != nil || !podstate.Covers(live) {
		return
	}
	s := w.stages
	s.lock.Lock()
	defer s.lock.Unlock()
	if p := s.pods[live.UID]; p != nil && p.stage == done {
		s.forget(p)
	}
	if s.pods[live.UID] == nil {
		w.mirror.Expect(live.UID, struct{}{})
		s.add(w.newPod(live), false)
	}
}
