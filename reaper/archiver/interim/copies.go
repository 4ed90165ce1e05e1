// Package interim holds what the agents have sent of the tasks that still run, in case a node vanishes.
// It writes nothing to the bucket, and only says when that is due.
package interim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// Config is what New needs.
type Config struct {
	Scratch *scratch.Space
	// Replica names the folder, since replicas may share one scratch volume.
	Replica string
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	Clock       clock.PassiveClock
}

// Copies has those of one replica. It is safe for concurrent use.
type Copies struct {
	config Config
	dir    string
	spool  *spool.Spool
	// opened numbers the texts.
	opened atomic.Int64

	mu   sync.Mutex
	pods map[types.UID]*pod
}

// New touches no file until Reset.
func New(config Config) *Copies {
	return &Copies{
		config: config, dir: filepath.Join(config.Scratch.Dir(), "podlapse-interim-"+config.Replica),
		spool: spool.New(config.Scratch.Spare(0)), pods: map[types.UID]*pod{},
	}
}

// Reset comes before the first update. It removes the files of a process that was killed.
func (c *Copies) Reset() error { return errors.Join(c.RemoveFiles(), os.Mkdir(c.dir, 0o700)) }

// RemoveFiles is for a process that ends.
func (c *Copies) RemoveFiles() error { return os.RemoveAll(c.dir) }

func (c *Copies) openText(namespace string) *spool.Log {
	prefix := filepath.Join(c.dir, fmt.Sprint(c.opened.Add(1)))
	return c.spool.Open(namespace, prefix, spool.Halves(c.config.MaxLogBytes), spool.Index{})
}

// Yield cuts the copies to the room that finished pods leave in the scratch space.
func (c *Copies) Yield() { c.spool.SetLimit(c.config.Scratch.Spare(c.spool.Used())) }

// Bytes returns how much is held, gzipped.
func (c *Copies) Bytes() int64 { return c.spool.Used() }

// Len counts the pods.
func (c *Copies) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pods)
}

// Observe takes the state of any pod, from a watch.
func (c *Copies) Observe(live *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pods[live.UID]; p != nil {
		p.observe(live, c.config.Clock.Now())
	}
}

// Leave takes any pod that the watch has dropped: one that has gone, or has lost its label.
func (c *Copies) Leave(last *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[last.UID]
	switch now := c.config.Clock.Now(); {
	case p == nil:
	case last.DeletionTimestamp == nil:
		p.unwanted = true
	default:
		p.observe(last, now)
		p.leave(now)
	}
}

// BeginList says that the watch lists the pods again.
func (c *Copies) BeginList() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		p.awaitsList = true
	}
}

// EndList has the pods read that were not observed since BeginList.
func (c *Copies) EndList() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if p.Presence == podstate.Present && p.awaitsList {
			p.Presence = podstate.Unlisted
		}
	}
}

// The refusals of a Claim.
var (
	ErrClaimed     = errors.New("the pod's interim copy is in use")
	ErrAnotherNode = errors.New("the pod runs on another node")
)

// Claim takes a pod for a request of a node's agent. Unless it fails, Release must follow.
func (c *Copies) Claim(ref cluster.PodRef, node string) (*Claim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[ref.UID]
	switch {
	case p == nil:
		p = &pod{Pod: Pod{PodRef: ref, Node: node}}
		c.pods[ref.UID] = p
	case p.PodRef != ref || p.Node != node:
		return nil, ErrAnotherNode
	case p.claimed:
		return nil, ErrClaimed
	}
	return c.claim(p), nil
}

func (c *Copies) claim(p *pod) *Claim {
	p.claimed = true
	return &Claim{all: c, pod: p}
}

// ClaimDue takes the pods that need a look: their copies are to be stored or removed, a list lacked them, or their node is back.
func (c *Copies) ClaimDue(isLost func(node string) bool) (due []*Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.config.Clock.Now()
	for _, p := range c.pods {
		if p.claimed || now.Before(p.retryAt) {
			continue
		}
		nodeIsLost := isLost(p.Node)
		if p.unwanted || p.Presence == podstate.Unlisted || p.isDue(nodeIsLost, now) || p.hasReturned(nodeIsLost) {
			due = append(due, c.claim(p))
		}
	}
	return due
}

// StopWaiting is for an archiver that stops. It makes every pod due at once that would be later, and returns the nodes of all.
func (c *Copies) StopWaiting() (nodes sets.Set[string]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes = sets.New[string]()
	for _, p := range c.pods {
		nodes.Insert(p.Node)
		p.retryAt = time.Time{}
		p.updatedAt = time.Time{}
		if !p.orphanedAt.IsZero() {
			p.orphan(c.config.Clock.Now())
		}
	}
	return nodes
}

// IsAwaited reports whether any pod is due, or would be if it were not claimed.
func (c *Copies) IsAwaited(isLost func(node string) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if p.isDue(isLost(p.Node), c.config.Clock.Now()) {
			return true
		}
	}
	return false
}
