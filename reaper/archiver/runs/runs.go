// Package runs saves the top-level runs that have ended, if their stamp or that of one of their pods asks for it.
// A run that failed with neither goes by the stamp that its pods would have had.
package runs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Cluster is the part of a cluster.Cluster that saving runs needs.
type Cluster interface {
	Run(ctx context.Context, namespace string, run stamp.Ref) (kube.Object, error)
	SetRunMark(ctx context.Context, namespace string, run stamp.Ref, mark, copyID string) error
}

// Witness hears of each state of each top-level run that has ended.
type Witness interface {
	// NoteSuccess gets a record that has what the run alone shows.
	NoteSuccess(run *archive.Record)
	NoteFailure()
}

// PodlessStamp returns the stamp that a run's pods would have got, if that asks for the archive, or else nil.
type PodlessStamp func(ctx context.Context, kind stamp.Kind, run *unstructured.Unstructured) (*stamp.Stamp, error)

// Config is what New needs.
type Config struct {
	Rules        *owners.Table
	Cluster      Cluster
	Namespaces   *cluster.Namespaces
	Committer    *commit.Committer
	PodlessStamp PodlessStamp
	// Mark says that podlapse deletes runs, which then wait for their marks.
	Mark bool
	// IsAnothers reports whether a run falls to another replica, to which it is left for ReplicaWait. It is called with no lock held.
	IsAnothers  func(types.UID) bool
	ReplicaWait time.Duration
	// Seen hears of each state of each top-level run.
	Seen func(kind stamp.Kind, run kube.Object, gone bool)
	// Witness may be nil.
	Witness Witness
	Clock   clock.Clock
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Saver is safe for concurrent use.
type Saver struct {
	// mu guards all below.
	mu      sync.Mutex
	queue   *queue
	watches []*watch
}

// New returns a Saver that does nothing until Run.
func New(config Config) *Saver {
	s := &Saver{}
	s.queue = newQueue(&config, &s.mu)
	for _, kind := range config.Rules.RunKinds() {
		s.watches = append(s.watches, newWatch(&config, &s.mu, kind, s.queue))
	}
	return s
}

// Run works until ctx ends. It is to start once the pods are listed, since those say which of the runs with no stamp are wanted.
func (s *Saver) Run(ctx context.Context, from kube.Follower) {
	var tasks sync.WaitGroup
	for _, w := range s.watches {
		tasks.Go(func() { w.mirror.Run(ctx, from) })
	}
	s.queue.scheduler.Run(ctx)
	tasks.Wait()
}

// NotePod takes each state of each stamped pod. It reads the stamp once at the pod's start, and again at its end.
func (s *Saver) NotePod(pod *corev1.Pod) {
	owner := stamp.RefTo(stamp.OwnerOf(pod.OwnerReferences))
	if !owner.Exists() {
		return
	}
	createdAt := pod.CreationTimestamp.Unix()
	if !podstate.HasFinished(pod) && s.isWanted(keyOf(pod.Namespace, owner.Kind, owner.Name), createdAt) {
		return
	}
	asking := podstate.AskingStamp(pod)
	if asking == nil {
		s.decline(pod, owner)
		return
	}
	setting := asking.Archive
	// Else a failed pod would stand for a run that passed on a retry.
	if !setting.Covers(true) && podstate.Covers(pod) {
		setting = stamp.ArchiveFinished
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, owner := range asking.Owners() {
		s.queue.want(keyOf(pod.Namespace, owner.Kind, owner.Name), setting, createdAt, asking.GroupBy)
	}
}

// decline takes a pod that asks for nothing, so that its run does not pass for one that had no pod.
func (s *Saver) decline(pod *corev1.Pod, owner stamp.Ref) {
	if !s.queue.config.Rules.Rule(owner.Kind).IsRun() {
		return
	}
	createdAt := pod.CreationTimestamp.Unix()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.demand.hasPod(keyOf(pod.Namespace, owner.Kind, owner.Name), owner.UID, createdAt) {
		return
	}
	for _, owner := range diagnose.OwnersOf(pod) {
		s.queue.demand.decline(keyOf(pod.Namespace, owner.Kind, owner.Name), createdAt)
	}
	own, err := stamp.Read(stamp.Pod, pod)
	if err == nil && own.Group != "" {
		s.queue.demand.decline(keyOfUID(own.Group), createdAt)
	}
}

func (s *Saver) isWanted(owner ownerKey, since int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.demand.get(owner, since) != ""
}

// IsRunning reports whether a top-level run is known not to have ended.
func (s *Saver) IsRunning(uid types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.watches, func(w *watch) bool {
		isRunning, _ := w.mirror.Get(uid)
		return isRunning
	})
}

// HasListed reports whether each kind of run has been listed, or has failed to be.
func (s *Saver) HasListed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.watches, func(w *watch) bool { return w.mirror.State() == kube.Syncing })
}

// Recheck has every run looked for again, in a bucket that may be a new one.
func (s *Saver) Recheck() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.queue.runs {
		r.stage = min(r.stage, unsaved)
		s.queue.settle(r, time.Time{})
	}
}

// Waiting counts the runs that have yet to be saved.
func (s *Saver) Waiting() (n int, oldest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.queue.runs {
		if r.needsWork() && r.mark != markPresent && r.stage != podless {
			n++
			oldest = max(oldest, s.queue.config.Clock.Since(r.seenAt))
		}
	}
	return n, oldest
}
