package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/kube"
)

// Nodes knows which nodes are lost. It is safe for concurrent use.
type Nodes struct {
	client *kube.Client
	mu     sync.Mutex
	// silent says of each node whether its kubelet has stopped reporting.
	silent *kube.Mirror[string, bool]
}

// NewNodes returns Nodes of which none is lost until Run.
func NewNodes(client *kube.Client, failed func(cause error)) *Nodes {
	n := &Nodes{client: client}
	n.silent = kube.NewMirror(kube.MirrorConfig[string, bool]{
		Query: kube.Query{Kind: kube.Node, Form: kube.Whole}, Lock: &n.mu, Key: kube.Object.GetName, Failed: failed,
		Reduce: func(object kube.Object) (silent, wanted bool) {
			node, ok := object.(*corev1.Node)
			return ok && readinessOf(node) == corev1.ConditionUnknown, ok
		},
	})
	return n
}

func readinessOf(node *corev1.Node) corev1.ConditionStatus {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return ""
	}
	return node.Status.Conditions[i].Status
}

// Run watches until ctx ends.
func (n *Nodes) Run(ctx context.Context) { n.silent.Run(ctx, n.client) }

// IsLost reports whether a node has been deleted, or Kubernetes has given up waiting for its kubelet.
func (n *Nodes) IsLost(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	isSilent, exists := n.silent.Get(name)
	if exists {
		return isSilent
	}
	return name != "" && n.silent.State() == kube.Current
}

const (
	// heartbeatWait is the ten seconds between two renewals of a kubelet's Lease, and some slack.
	heartbeatWait  = 13 * time.Second
	heartbeatPoll  = time.Second
	usualLeaseTime = 40
)

// AwaitHeartbeats returns those of some nodes whose kubelet misses the next renewal of its Lease. That shows a loss
// most of a minute before IsLost does. It leaves out the nodes that have no Lease, or renew it too seldom.
func (n *Nodes) AwaitHeartbeats(ctx context.Context, names sets.Set[string]) (missed sets.Set[string], err error) {
	awaited, err := n.heartbeats(ctx, names)
	deadline := time.Now().Add(heartbeatWait)
	for err == nil && len(awaited) > 0 && time.Now().Before(deadline) {
		time.Sleep(heartbeatPoll)
		var latest map[string]time.Time
		latest, err = n.heartbeats(ctx, names)
		maps.DeleteFunc(awaited, func(name string, at time.Time) bool { return latest[name].After(at) })
	}
	if err != nil {
		return nil, err
	}
	return sets.KeySet(awaited), nil
}

func (n *Nodes) heartbeats(ctx context.Context, names sets.Set[string]) (map[string]time.Time, error) {
	renewals := map[string]time.Time{}
	q := kube.Query{Kind: kube.Lease, Form: kube.Whole, Namespace: corev1.NamespaceNodeLease}
	err := kube.Each(ctx, n.client, q, func(lease *coordinationv1.Lease) error {
		isFrequent := ptr.Deref(lease.Spec.LeaseDurationSeconds, usualLeaseTime) <= usualLeaseTime
		if names.Has(lease.Name) && isFrequent && lease.Spec.RenewTime != nil {
			renewals[lease.Name] = lease.Spec.RenewTime.Time
		}
		return nil
	})
	return renewals, err
}
