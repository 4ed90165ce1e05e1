package archiver

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// namespaces finds the UID under which a pod is filed.
type namespaces struct {
	// read returns nil for a namespace that is gone.
	read func(ctx context.Context, name string) (*corev1.Namespace, error)

	// mu guards known, and is not held during a read, so that one which hangs holds up no other.
	mu    sync.Mutex
	known map[string]namespace
}

func newNamespaces(read func(context.Context, string) (*corev1.Namespace, error)) *namespaces {
	return &namespaces{read: read, known: map[string]namespace{}}
}

type namespace struct {
	uid               types.UID
	createdAt, readAt time.Time
}

// maxNamespaces bounds the memory of a cluster whose namespaces come and go.
const maxNamespaces = 4096

// of never gives a namespace that was made again the pods of the old one. A read
// serves all the pods that were seen before it began.
func (n *namespaces) of(ctx context.Context, name string, createdAt, seenAt time.Time) (types.UID, error) {
	known := n.get(name)
	if !known.readAt.After(seenAt) {
		readAt := time.Now()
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
		return "", fmt.Errorf("%w, nor of its namespace", errNothingLeft)
	}
	return known.uid, nil
}

func (n *namespaces) get(name string) namespace {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.known[name]
}

// put keeps the read that began last.
func (n *namespaces) put(name string, read namespace) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.known) >= maxNamespaces {
		clear(n.known)
	}
	if read.readAt.After(n.known[name].readAt) {
		n.known[name] = read
	}
}
