// Package kubelet reads pods' logs through pods/log, for the nodes that have no agent, and hands them to commit.
// A log is first read to the scratch space, and then stored, so that neither step waits for the other.
package kubelet

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/internal/schedule"
)

// Workers is how many finished pods are read at once, and how many are stored.
const Workers = 16

// yieldTime lets another archiver, which may have read more of a pod that has gone, write first.
// Both learn of the pod's end at the same moment, and the later write adds to the earlier.
const yieldTime = 2 * time.Second

// Cluster is the part of a cluster.Cluster that reading logs needs.
type Cluster interface {
	Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	OpenLog(ctx context.Context, pod cluster.PodRef, options *corev1.PodLogOptions) (io.ReadCloser, error)
	NodeIsReady(ctx context.Context, name string) (bool, error)
}

// Config is what New needs.
type Config struct {
	// Lock is the caller's own, and guards each Pod. It must be held to call any method but Run and Flush,
	// and is held during Rival and Done.
	Lock       sync.Locker
	Cluster    Cluster
	Namespaces *cluster.Namespaces
	Committer  *commit.Committer
	Scratch    *scratch.Space
	// MaxLogBytes is the most that is kept of a log.
	MaxLogBytes int64
	// RetryFor is how long a pod's reads may fail before what they have brought so far is stored.
	RetryFor time.Duration
	// NodeIsLost needs no lock.
	NodeIsLost func(node string) bool
	// Rival is asked before each read of a finished pod.
	Rival func(pod types.UID) Rival
	// Done ends each save that is not cancelled. copyID is empty if it has made no last commit.
	Done    func(pod types.UID, outcome Outcome, copyID string)
	Clock   clock.Clock
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Rival says whether someone else saves a pod.
type Rival uint8

// The values of Rival.
const (
	NoRival Rival = iota
	// RivalExpected takes a pod of which no read has been tried, and RivalDone one of which no text is held.
	RivalExpected
	RivalDone
)

// Outcome is how a save has ended.
type Outcome uint8

// The outcomes.
const (
	// Whole means that no log in the pod's record could be better, and Lacking that one could, from another source.
	Whole Outcome = iota
	Lacking
	LeftToRival
	// Lost means that too little is left of the pod for a record.
	Lost
)

// Request starts a save.
type Request struct {
	Pod *Pod
	// NamespaceUID may be empty.
	NamespaceUID types.UID
	// IsBacklog is for a pod that can wait for those that have just finished.
	IsBacklog bool
	// AgentFailed says that the node's agent was waited for in vain.
	AgentFailed bool
}

// Saver takes each pod through its stages.
type Saver struct {
	config     Config
	saves      map[types.UID]*save
	schedulers map[stage]*schedule.Scheduler[*save]
	followers  *followers
	collector  *collector
	storer     *storer
	readAhead  *readAhead
}

// New returns a Saver that does nothing until Run.
func New(config Config) *Saver {
	s := &Saver{config: config, saves: map[types.UID]*save{}}
	scheduler := func(reserve int) *schedule.Scheduler[*save] {
		return schedule.New(schedule.Config[*save]{
			Clock: config.Clock, Lock: config.Lock, Workers: Workers, Reserve: reserve, Start: s.startTask,
			Wake: func(v *save, _ time.Time) { s.queue(v) },
		})
	}
	s.schedulers = map[stage]*schedule.Scheduler[*save]{urgent: scheduler(4), backlog: scheduler(1), storing: scheduler(1)}
	s.readAhead = newReadAhead(s.schedulers[backlog].Suspend)
	logs := &reader{cluster: config.Cluster, scratch: config.Scratch, follows: scratch.NewBudget(maxFollows), maxLogBytes: config.MaxLogBytes}
	s.followers = newFollowers(config, logs, s.move)
	s.collector = &collector{config: &s.config, reader: logs, held: s.readAhead.held}
	s.storer = &storer{config: &s.config}
	return s
}

// Run works until ctx ends.
func (s *Saver) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, scheduler := range s.schedulers {
		tasks.Go(func() { scheduler.Run(ctx) })
	}
	s.followers.run(ctx)
	tasks.Wait()
}

// Followed counts the logs that are being followed. It needs no lock.
func (s *Saver) Followed() int64 { return s.followers.reader.follows.Taken() }

// Start takes a pod that has ended, or is being deleted.
func (s *Saver) Start(r Request) {
	v := &save{pod: r.Pod, namespace: r.NamespaceUID, agentFailed: r.AgentFailed, stage: urgent}
	switch {
	case !r.Pod.HasEnded():
		v.stage = following
	case r.IsBacklog && !r.Pod.IsLeaving():
		v.stage = backlog
	}
	s.saves[r.Pod.UID] = v
	s.notify(v)
	s.queue(v)
}

// Changed follows each change of a Pod. One that has gone is tried at once.
func (s *Saver) Changed(pod types.UID) {
	v := s.saves[pod]
	s.notify(v)
	if v.pod.IsGone() {
		s.Hurry(pod)
	}
}

// Hurry ends the pause of a save that waits for a retry.
func (s *Saver) Hurry(pod types.UID) {
	v := s.saves[pod]
	if scheduler := s.schedulers[v.stage]; scheduler != nil {
		scheduler.SkipBackoff(v)
		s.queue(v)
	}
}

// HasBegun is false of a save that only waits for its first turn.
func (s *Saver) HasBegun(pod types.UID) bool {
	v := s.saves[pod]
	return v.isBusy() || v.work != nil
}

// Cancel may be called while the save's task runs, which then frees the scratch space when it ends.
func (s *Saver) Cancel(pod types.UID) {
	v := s.saves[pod]
	delete(s.saves, pod)
	v.cancelled = true
	if v.work != nil && !v.isBusy() {
		v.work.release()
	}
	s.readAhead.set(v, holdsNothing)
	s.unschedule(v)
	s.notify(v)
}

func (s *Saver) notify(v *save) {
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
	if v.stage == following {
		s.followers.wake(v)
	}
}

// queue has the save's task run, unless its stage has no scheduler.
func (s *Saver) queue(v *save) {
	scheduler := s.schedulers[v.stage]
	switch {
	case scheduler == nil || v.cancelled:
	case v.stage == storing && s.config.Clock.Now().Before(v.work.storeAt):
		scheduler.Set(v, v.work.storeAt, false)
	default:
		scheduler.Set(v, time.Time{}, true)
	}
}

func (s *Saver) unschedule(v *save) {
	if scheduler := s.schedulers[v.stage]; scheduler != nil {
		scheduler.Forget(v)
	}
}

// startTask is called by a scheduler, with the lock held.
func (s *Saver) startTask(v *save, _ time.Time) schedule.Task {
	if v.cancelled {
		return nil
	}
	if v.work == nil {
		v.work = &work{}
	}
	step := s.collector.collect
	switch {
	case v.stage == storing:
		step = s.storer.store
		s.readAhead.noteTry(v)
	case s.yieldsToRival(v):
		s.end(v, LeftToRival)
		return nil
	}
	pod, now := targetOf(v, s.config.Lock), v.status()
	return func(ctx context.Context) {
		next, err := step(ctx, pod, now)
		s.config.Lock.Lock()
		defer s.config.Lock.Unlock()
		s.finishTask(v, next, err)
	}
}

func (s *Saver) yieldsToRival(v *save) bool {
	switch s.config.Rival(v.pod.UID) {
	case RivalDone:
		return !v.work.hasText()
	case RivalExpected:
		return len(v.work.all) == 0
	}
	return false
}

// finishTask takes the stage that a task has named. After an error, that is where the save is tried again.
func (s *Saver) finishTask(v *save, next stage, err error) {
	s.schedulers[v.stage].Finish(v, retry.Result(err))
	switch {
	case v.cancelled:
		v.work.release()
		s.unschedule(v)
	case errors.Is(err, errNothingLeft), errors.Is(err, cluster.ErrNamespaceGone):
		s.end(v, Lost)
	case next == stored:
		s.end(v, outcomeOf(v.work.record))
	default:
		if retry.IsFailure(err) {
			s.config.Metrics.CountFailure(err)
			s.config.Log.Warn("could not save a pod; will retry", "namespace", v.pod.Namespace, "pod", v.pod.Name, "error", err)
		}
		s.move(v, next)
	}
}

func (s *Saver) end(v *save, outcome Outcome) {
	s.Cancel(v.pod.UID)
	s.config.Done(v.pod.UID, outcome, v.work.copyID)
}

func (s *Saver) move(v *save, next stage) {
	if next != v.stage {
		s.unschedule(v)
		v.stage = next
		if next == storing {
			s.beginStoring(v)
		}
	}
	if next != storing || v.pod.IsLeaving() {
		s.readAhead.set(v, holdsNothing)
	}
	s.queue(v)
}

func (s *Saver) beginStoring(v *save) {
	switch {
	case !v.pod.IsLeaving():
		s.readAhead.set(v, untried)
	case v.work.lacksSome():
		v.work.storeAt = s.config.Clock.Now().Add(yieldTime)
	}
}
