package archiver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/internal/schedule"
)

// workers is how many pods of each stage have their task run at once.
const workers = 16

// logReader is the part of a kubelet.Saver that the stage reading needs.
type logReader interface {
	Start(kubelet.Request)
	Changed(pod types.UID)
	Hurry(pod types.UID)
	HasBegun(pod types.UID) bool
	Cancel(pod types.UID)
}

// stages takes each pod that has yet to be saved from one stage to the next. It belongs to lock, apart from its tasks.
type stages struct {
	lock       sync.Locker
	clock      clock.Clock
	log        *slog.Logger
	metrics    *metrics.Metrics
	tasks      *tasks
	delegation *delegation
	kubelet    logReader
	// forgot hears of each pod that reaches the last stage.
	forgot func(types.UID)

	pods       map[types.UID]*pod
	schedulers map[stage]*schedule.Scheduler[*pod]
	// gone counts the pods that are.
	gone int
}

// newStages leaves kubelet and forgot to be set by the two parts that need the stages first.
func newStages(config Config, lock sync.Locker, m *metrics.Metrics, ts *tasks) *stages {
	s := &stages{
		lock: lock, clock: config.Clock, log: config.Log, metrics: m, tasks: ts,
		pods: map[types.UID]*pod{}, schedulers: map[stage]*schedule.Scheduler[*pod]{},
	}
	s.delegation = newDelegation(newFleet(config, lock, s.reconsider), config.AgentWait)
	for _, queued := range []stage{checking, delegated, marking} {
		s.schedulers[queued] = schedule.New(schedule.Config[*pod]{
			Clock: s.clock, Lock: s.lock, Workers: workers, Reserve: 1, Start: s.startTask,
			Wake: func(p *pod, _ time.Time) { s.queue(p) },
		})
	}
	return s
}

func (s *stages) run(ctx context.Context) {
	var all sync.WaitGroup
	for _, scheduler := range s.schedulers {
		all.Go(func() { scheduler.Run(ctx) })
	}
	all.Wait()
}

// add takes a pod that has been observed. isListed says that a list found it.
func (s *stages) add(p *pod, isListed bool) {
	s.pods[p.UID] = p
	if p.IsGone() {
		s.gone++
	}
	switch {
	case p.hasMark:
		s.move(p, checking)
	case s.delegation.isLeft(p, s.clock.Now()):
		s.move(p, delegated)
	default:
		s.read(p, kubelet.Request{IsBacklog: isListed})
	}
}

func (s *stages) read(p *pod, request kubelet.Request) {
	s.move(p, reading)
	request.Pod = &p.Pod
	request.NamespaceUID = p.namespaceUID
	s.kubelet.Start(request)
}

// leave takes a pod that has gone. Its record is still written, with whatever logs were read in time.
func (s *stages) leave(p *pod) {
	if !p.IsGone() {
		s.gone++
	}
	p.Leave(s.clock.Now())
}

// changed follows each change of a pod.
func (s *stages) changed(p *pod) {
	switch {
	case p.stage == reading:
		s.kubelet.Changed(p.UID)
	case p.IsGone():
		s.hurry(p)
	case p.stage == delegated:
		s.queue(p)
	}
}

// reconsider follows a change in the fleet.
func (s *stages) reconsider() {
	for _, p := range s.pods {
		if p.stage == delegated {
			s.queue(p)
		}
	}
}

// delivered ends the wait for a pod that an agent has handed over.
func (s *stages) delivered(p *pod, how agentState) {
	p.agent = max(p.agent, how)
	switch {
	case p.stage == reading:
		s.kubelet.Hurry(p.UID)
	case p.stage == delegated && p.agent == deliveredWhole && !p.Running():
		s.move(p, done)
	default:
		s.hurry(p)
	}
}

// rival is for kubelet.Config, as is finishReading.
func (s *stages) rival(uid types.UID) kubelet.Rival {
	switch p := s.pods[uid]; {
	case p.agent == deliveredWhole, p.hasMark:
		return kubelet.RivalDone
	case s.delegation.isLeft(p, s.clock.Now()):
		// Its node's agent has started since the pod was found.
		return kubelet.RivalExpected
	}
	return kubelet.NoRival
}

var errNothingLeft = errors.New("nothing is left of the pod, or of its namespace")

func (s *stages) finishReading(uid types.UID, outcome kubelet.Outcome, copyID string) {
	p := s.pods[uid]
	p.read = outcome
	p.copyID = cmp.Or(copyID, p.copyID)
	switch {
	case outcome == kubelet.Lost:
		s.move(p, forgotten)
		if !p.hasMark {
			s.tasks.committer.ReportLost(p.PodRef, errNothingLeft)
		}
	case p.agent == deliveredWhole:
		s.move(p, done)
	case outcome == kubelet.LeftToRival && p.hasMark:
		s.move(p, checking)
	case outcome == kubelet.LeftToRival:
		s.move(p, delegated)
	case p.IsGone():
		s.move(p, done)
	default:
		s.move(p, marking)
	}
}

// forget may be called in any stage, also while the pod's task runs.
func (s *stages) forget(p *pod) {
	if p.stage == reading {
		s.kubelet.Cancel(p.UID)
	}
	s.move(p, forgotten)
}

func (s *stages) move(p *pod, next stage) {
	// A pod stays only for as long as an event without the mark may yet come.
	if next == done && (p.Presence != podstate.Present || p.hasMark) {
		next = forgotten
	}
	if scheduler := s.schedulers[p.stage]; scheduler != nil && next != p.stage {
		scheduler.Forget(p)
	}
	p.stage = next
	if next != forgotten {
		s.queue(p)
		return
	}
	delete(s.pods, p.UID)
	s.forgot(p.UID)
	if p.IsGone() {
		s.gone--
	}
}

// queue has the pod's task run, unless its stage has none. A delegated pod's runs when the wait is over,
// and for one that is leaving once before, since its namespace may go too.
func (s *stages) queue(p *pod) {
	scheduler := s.schedulers[p.stage]
	if scheduler == nil {
		return
	}
	now := s.clock.Now()
	if until := s.delegation.leftUntil(p, now); p.stage == delegated && until.After(now) {
		scheduler.Set(p, until, p.IsLeaving() && p.namespaceUID == "")
		return
	}
	scheduler.Set(p, time.Time{}, true)
}

func (s *stages) hurry(p *pod) {
	if scheduler := s.schedulers[p.stage]; scheduler != nil {
		scheduler.SkipBackoff(p)
		s.queue(p)
	}
}

// startTask is called by a scheduler, with the lock held.
func (s *stages) startTask(p *pod, now time.Time) schedule.Task {
	switch {
	case p.stage == done || p.stage == forgotten:
		// That has happened while the pod was in the queue.
		return nil
	case p.stage == delegated && p.agent == deliveredWhole:
		s.move(p, done)
		return nil
	}
	t := s.turnOf(p, now)
	return func(ctx context.Context) {
		next, err := s.tasks.run(ctx, t)
		s.lock.Lock()
		defer s.lock.Unlock()
		s.finishTask(p, t, next, err)
	}
}

func (s *stages) turnOf(p *pod, now time.Time) *turn {
	return &turn{
		Pod: p.Pod, stage: p.stage, namespaceUID: p.namespaceUID, hasMark: p.hasMark, hasInterimCopy: p.hasInterimCopy, copyID: p.copyID,
		isLeft: s.delegation.isLeft(p, now), agentMayAdd: s.delegation.agentMayAdd(p, now),
	}
}

// finishTask takes the stage that a task has named. After an error, that is where the pod is tried again.
func (s *stages) finishTask(p *pod, t *turn, next stage, err error) {
	s.schedulers[t.stage].Finish(p, retry.Result(err))
	if p.stage == forgotten {
		s.schedulers[t.stage].Forget(p)
		return
	}
	if retry.IsFailure(err) {
		s.metrics.CountFailure(err)
		s.log.Warn("could not save a pod; will retry", "namespace", p.Namespace, "pod", p.Name, "error", err)
	}
	p.namespaceUID = t.namespaceUID
	if t.stage == checking && next == delegated {
		p.hasMark = false
	}
	if next == reading {
		s.read(p, kubelet.Request{AgentFailed: s.noteIfOverdue(p)})
		return
	}
	s.move(p, next)
}

// noteIfOverdue reports whether a pod that is taken over has a ready agent, which has then sent nothing in time.
func (s *stages) noteIfOverdue(p *pod) bool {
	now := s.clock.Now()
	if !s.delegation.hasReadyAgent(p) || s.delegation.isLeft(p, now) {
		return false
	}
	s.delegation.noteOverdue(p.Node, now)
	s.metrics.Overdue.Inc()
	s.log.Warn("a node's agent has not sent a pod in time", "node", p.Node, "namespace", p.Namespace, "pod", p.Name)
	return true
}

// flushMarks is for a shutdown, once the schedulers have stopped. It spares the next archiver reading these pods again.
func (s *stages) flushMarks(ctx context.Context) {
	var turns []*turn
	s.lock.Lock()
	for _, p := range s.pods {
		if p.stage == marking {
			turns = append(turns, s.turnOf(p, s.clock.Now()))
		}
	}
	s.lock.Unlock()
	workqueue.ParallelizeUntil(ctx, workers, len(turns), func(i int) {
		_, _ = s.tasks.mark(ctx, turns[i]) // A pod with no mark is saved again.
	})
}
