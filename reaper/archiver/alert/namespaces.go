package alert

import (
	"log/slog"
	"maps"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// namespaces follows those that have opted in, with the labels that their alerts share. It is safe for concurrent use.
type namespaces struct {
	mu       sync.Mutex
	mirror   *kube.Mirror[archive.Namespace, map[string]string]
	isListed bool
}

func newNamespaces(labels *Labels, log *slog.Logger) *namespaces {
	n := &namespaces{}
	n.mirror = kube.NewMirror(kube.MirrorConfig[archive.Namespace, map[string]string]{
		Query: kube.Query{Kind: kube.Namespace, LabelSelector: stamp.EnabledLabel},
		Lock:  &n.mu,
		Key: func(object kube.Object) archive.Namespace {
			return archive.Namespace{Name: object.GetName(), UID: object.GetUID()}
		},
		Reduce: func(object kube.Object) (map[string]string, bool) {
			mode, _ := stamp.ModeOf(object.GetLabels())
			return labels.of(object.GetName(), object.GetLabels()), mode != stamp.ModeOff && object.GetDeletionTimestamp() == nil
		},
		Failed: func(cause error) {
			if n.mirror.State() != kube.Failing {
				log.Warn("lost the watch on the namespaces that have alerts", "error", cause)
			}
		},
		StateChanged: func(state kube.MirrorState) { n.isListed = n.isListed || state == kube.Current },
	})
	return n
}

func (n *namespaces) hasListed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.isListed
}

// optedIn shares the labels, which are never changed.
func (n *namespaces) optedIn() map[archive.Namespace]map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Collect(n.mirror.All())
}
