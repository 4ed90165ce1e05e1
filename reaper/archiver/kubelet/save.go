package kubelet

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/internal/schedule"
)

// stage is where a save stands. It changes only when the save starts, when its task ends, or by a Cancel.
//
//	following ─► urgent ─► backlog ◄─► storing
//
// A save starts at the first that fits, and goes to storing from any other once its logs are settled.
type stage uint8

const (
	// following is for a pod that is being deleted while it runs. Its reads start at once.
	following stage = iota
	// urgent is the first read of a pod that has just finished, which something else may soon delete.
	urgent
	// backlog is for the pods that a list found, and for retries.
	backlog
	storing
	// stored is what the last task returns. No save stays there.
	stored
)

// save is the reading and the storing of one pod.
type save struct {
	schedule.Entry

	// These belong to the lock.
	pod     *Pod
	stage   stage
	holding holding
	// cancelled means that the Saver has forgotten the save.
	cancelled bool
	// followers counts the tasks of the stage following.
	followers int32
	// changed is closed at the pod's next event. It is nil unless a task waits for that.
	changed chan struct{}

	// These belong to the running task. work is nil until the first.
	namespace   types.UID
	agentFailed bool
	work        *work
}

// work is what the tasks of a save pass on to each other.
type work struct {
	captures
	// live is the latest state of the pod that a read of ours found.
	live *corev1.Pod
	// unstoredSince is when the captures first had text that is not in the bucket.
	unstoredSince time.Time
	// removedSince is since when a ready node has said that it no longer has a log.
	removedSince time.Time
	// storeAt is when storing may begin. It belongs to the lock.
	storeAt time.Time
	// record is nil until the last commit, which copyID names.
	record *archive.Record
	copyID string
}

func (w *work) release() {
	w.captures.release()
	w.live = nil
	w.unstoredSince = time.Time{}
}

// Flow makes the namespaces take turns. Reads also do by node, so that a silent one holds up no other.
func (s *save) Flow() string {
	if s.stage == storing {
		return s.pod.Namespace
	}
	return s.pod.Node + "/" + s.pod.Namespace
}

// isBusy reports whether a task may be using the captures.
func (s *save) isBusy() bool { return s.Running() || s.stage == following }

// update brings the captures in line with a status.
func (s *save) update(now status) {
	s.work.update(now.sources)
	switch {
	case now.IsGone() && s.agentFailed:
		s.work.giveUp("the pod was deleted, and its node's agent has sent nothing; the node may have vanished")
	case now.IsGone():
		s.work.giveUp(podDeleted)
	}
}

// findNamespace asks only once.
func (s *save) findNamespace(ctx context.Context, namespaces *cluster.Namespaces) (err error) {
	if s.namespace == "" {
		s.namespace, err = namespaces.UID(ctx, s.pod.Namespace, s.pod.CreatedAt, s.pod.SeenAt)
	}
	return err
}

// status is what the watch had said of a pod at one moment, for a task to work from.
type status struct {
	Pod
	cancelled bool
}

func (s *save) status() status { return status{Pod: *s.pod, cancelled: s.cancelled} }

// target lets a task, which runs without the lock, hear of its pod.
type target struct {
	cluster.PodRef
	seenAt time.Time
	save   *save
	lock   sync.Locker
}

func targetOf(s *save, lock sync.Locker) target {
	return target{PodRef: s.pod.PodRef, seenAt: s.pod.SeenAt, save: s, lock: lock}
}

// watch returns the pod's status, and a channel that is closed when that changes.
func (t target) watch() (status, <-chan struct{}) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.save.changed == nil {
		t.save.changed = make(chan struct{})
	}
	return t.save.status(), t.save.changed
}

func (t target) hasGone() bool {
	t.lock.Lock()
	defer t.lock.Unlock()
	return t.save.pod.IsGone()
}

func (t target) isRunning(container string) bool {
	t.lock.Lock()
	defer t.lock.Unlock()
	isRunning := slices.ContainsFunc(t.save.pod.sources, func(s source) bool { return s.container == container && s.running })
	return isRunning && !t.save.pod.IsGone() && !t.save.cancelled
}
