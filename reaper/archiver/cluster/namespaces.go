package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Namespaces finds the UID under which a pod is filed.
type Namespaces struct {
	clock clock.PassiveClock
	// read returns nil for a namespace that is gone.
	read func(ctx context.Context, name string) (*corev1.Namespace, error)

	// mu guards known, and is not held during a read, so that one which hangs holds up no other.
	mu    sync.Mutex
	known map[string]namespace
}

// NewNamespaces takes Cluster.Namespace.
func NewNamespaces(clock clock.PassiveClock, read func(context.Context, string) (*corev1.Namespace, error)) *Namespaces {
	return &Namespaces{clock: clock, read: read, known: map[string]namespace{}}
}

type namespace struct {
	uid               types.UID
	createdAt, readAt time.Time
}

// maxNamespaces bounds the memory of a cluster whose namespaces come and go.
const maxNamespaces = 4096

// ErrNamespaceGone means that a pod or run cannot be filed.
var ErrNamespaceGone = errors.New("nothing is left of the pod, nor of its namespace")

// UID never gives a namespace that was made again the pods of the old one. A read
// serves all the pods that were seen before it began.
func (n *Namespaces) UID(ctx context.Context, name string, createdAt, seenAt time.Time) (types.UID, error) {
	known := n.get(name)
	if !known.readAt.After(seenAt) {
		readAt := n.clock.Now()
		live, err := n.read(ctx, name)
		if err != nil {
			return "", err
		}
		if live != nil && !live.CreationTimestamp.After(createdAt) {
			known = namespace{live.UID, live.CreationTimestamp.Time, readAt}
			n.put(name, known)
		}
	}
	if known.uid == "" || known.createdAt.After(createdAt) {
		return "", ErrNamespaceGone
	}
	return known.uid, nil
}

func (n *Namespaces) get(name string) namespace {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.known[name]
}

// put keeps the read that began last.
func (n *Namespaces) put(name string, read namespace) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.known) >= maxNamespaces {
		clear(n.known)
	}
	if read.readAt.After(n.known[name].readAt) {
		n.known[name] = read
	}
}
