package archiver

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// agentRestart is how long an agent that is not ready is expected back.
const agentRestart = time.Minute

// fleet knows who else saves pods: the nodes' agents, and the other replicas. It belongs to lock.
type fleet struct {
	lock  sync.Locker
	clock clock.PassiveClock
	self  string
	// agents is nil if there are to be none, and replicas if the archiver does not know its own pod.
	agents   *kube.Mirror[types.UID, agentPod]
	replicas *kube.Mirror[string, replica]
	// readyAgents counts those of each node. An agent that is not ready is expected until expectedUntil.
	readyAgents map[string]int
	// allAgents counts those too that are not ready.
	allAgents     map[string]int
	expectedUntil map[string]time.Time
	// listing counts the mirrors that have neither listed nor failed yet.
	listing sync.WaitGroup
}

type agentPod struct {
	node  string
	ready bool
	// readyChangedAt is its creation if it has never been ready.
	readyChangedAt time.Time
}

type replica struct {
	ready bool
	ca    string
	// revision is that of its StatefulSet.
	revision string
}

// newFleet calls changed, with the lock held, when a pod may have to be saved by someone else than before.
func newFleet(config Config, lock sync.Locker, changed func()) *fleet {
	f := &fleet{
		lock: lock, clock: config.Clock, self: config.Pod.Name,
		readyAgents: map[string]int{}, allAgents: map[string]int{}, expectedUntil: map[string]time.Time{},
	}
	failed := func(cause error) { config.Log.Warn("lost the watch on podlapse's own pods", "error", cause) }
	if config.AgentNamespace != "" {
		f.agents = kube.NewMirror(kube.MirrorConfig[types.UID, agentPod]{
			Query: kube.Query{Kind: stamp.Pod, Form: kube.Whole, Namespace: config.AgentNamespace, LabelSelector: delivery.AgentSelector},
			Lock:  lock, Key: kube.Object.GetUID, Reduce: agentIn, Failed: failed, StateChanged: f.expectList(),
			Stored: func(_ types.UID, older, stored agentPod) {
				f.countAgent(older, -1)
				f.countAgent(stored, 1)
				f.replaceAgent(older, stored, changed)
			},
			Removed: func(_ types.UID, gone agentPod, _ kube.Object) {
				f.countAgent(gone, -1)
				f.replaceAgent(gone, agentPod{node: gone.node}, changed)
			},
		})
	}
	if f.self != "" {
		f.replicas = kube.NewMirror(kube.MirrorConfig[string, replica]{
			Query: kube.Query{Kind: stamp.Pod, Form: kube.Whole, Namespace: config.Pod.Namespace, LabelSelector: delivery.ArchiverSelector},
			Lock:  lock, Key: kube.Object.GetName, Reduce: replicaIn, Failed: failed, StateChanged: f.expectList(),
			Stored:  func(string, replica, replica) { changed() },
			Removed: func(string, replica, kube.Object) { changed() },
		})
	}
	return f
}

func (f *fleet) expectList() func(kube.MirrorState) {
	f.listing.Add(1)
	done := sync.OnceFunc(f.listing.Done)
	return func(kube.MirrorState) { done() }
}

func agentIn(object kube.Object) (agentPod, bool) {
	pod, ok := object.(*corev1.Pod)
	if !ok || pod.Spec.NodeName == "" {
		return agentPod{}, false
	}
	agent := agentPod{node: pod.Spec.NodeName, ready: delivery.IsServing(pod), readyChangedAt: pod.CreationTimestamp.Time}
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }); i >= 0 {
		agent.readyChangedAt = pod.Status.Conditions[i].LastTransitionTime.Time
	}
	return agent, true
}

func replicaIn(object kube.Object) (replica, bool) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return replica{}, false
	}
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	return replica{ready: delivery.IsServing(pod), ca: pod.Annotations[delivery.CAAnnotation], revision: revision}, true
}

// countAgent passes over the zero agentPod.
func (f *fleet) countAgent(agent agentPod, n int) {
	if agent.node == "" {
		return
	}
	f.allAgents[agent.node] += n
	if f.allAgents[agent.node] == 0 {
		delete(f.allAgents, agent.node)
	}
}

func (f *fleet) replaceAgent(older, newer agentPod, changed func()) {
	now := f.clock.Now()
	unreadySince := newer.readyChangedAt
	switch {
	case older.ready && newer.ready:
		return
	case newer.ready:
		f.readyAgents[newer.node]++
		return
	case older.ready:
		f.readyAgents[older.node]--
		unreadySince = now
	}
	if f.readyAgents[newer.node] == 0 {
		delete(f.readyAgents, newer.node)
	}
	if until := unreadySince.Add(agentRestart); until.After(f.expectedUntil[newer.node]) {
		f.expectedUntil[newer.node] = until
	}
	maps.DeleteFunc(f.expectedUntil, func(_ string, until time.Time) bool { return until.Before(now) })
	if older.ready {
		changed()
	}
}

// isAnothers reports whether a pod falls to another replica. Each reaches the same answer, and few pods move when one comes or goes.
func (f *fleet) isAnothers(pod types.UID) bool {
	if f.replicas == nil {
		return false
	}
	owner := f.self
	var highest uint64
	for name, r := range f.replicas.All() {
		digest := sha256.Sum256([]byte(name + string(pod)))
		if rank := binary.BigEndian.Uint64(digest[:]); r.ready && rank > highest {
			owner = name
			highest = rank
		}
	}
	return owner != f.self
}

// start returns once it is known who else there is, or that this cannot be known now. It is called without the lock.
func (f *fleet) start(ctx context.Context, from kube.Follower, tasks *sync.WaitGroup) {
	if f.agents != nil {
		tasks.Go(func() { f.agents.Run(ctx, from) })
	}
	if f.replicas != nil {
		tasks.Go(func() { f.replicas.Run(ctx, from) })
	}
	listed := make(chan struct{})
	go func() {
		f.listing.Wait()
		close(listed)
	}()
	select {
	case <-listed:
	case <-ctx.Done():
	}
}

// publishedCA is what the archiver's own pod says. It takes the lock, as does fallsToAnother.
func (f *fleet) publishedCA() string {
	f.lock.Lock()
	defer f.lock.Unlock()
	own, _ := f.replicas.Get(f.self)
	return own.ca
}

// mayHaveAnotherRevision is true during an upgrade or a rollback, and while the replicas cannot be watched. It takes the lock.
func (f *fleet) mayHaveAnotherRevision() bool {
	f.lock.Lock()
	defer f.lock.Unlock()
	if f.replicas == nil {
		return false
	}
	own, _ := f.replicas.Get(f.self)
	for _, other := range f.replicas.All() {
		if other.revision != own.revision {
			return true
		}
	}
	return f.replicas.State() != kube.Current
}

func (f *fleet) fallsToAnother(work types.UID) bool {
	f.lock.Lock()
	defer f.lock.Unlock()
	return f.isAnothers(work)
}

// isTender reports whether this replica tends the archive, which falls to one of them as a pod does. It takes the lock.
func (f *fleet) isTender() bool { return !f.fallsToAnother("tender") }
