package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// lingerTime fits in the grace that the chart gives the agent's pod. An upgrade replaces the archiver
	// at the same time, which can take an image's pull and a volume's move to another node.
	lingerTime = 590 * time.Second
	// serviceTime is how long an agent stays for a service's pod, which ends only if its node is shutting down too.
	serviceTime = 30 * time.Second
	// uninstallTime is more than a StatefulSet takes to replace a pod.
	uninstallTime = 15 * time.Second
)

// linger outstays the pods that are on the node, since the spool may go with the agent. Nothing shows that
// a node is shutting down: its kubelet only signals the pods, and fails each once it has stopped.
func (a *Agent) linger() {
	a.mu.Lock()
	a.stopping = true
	a.mu.Unlock()
	signalledAt := time.Now()
	archiverSeenAt := signalledAt
	if c := a.census(); c.all > 0 {
		a.config.Log.Info("stopping once the node's pods have ended and been sent", "pods", c.all, "limit", lingerTime.String())
	}
	err := wait.PollUntilContextTimeout(a.lifetime, 100*time.Millisecond, lingerTime, true, func(context.Context) (bool, error) {
		if a.archivers.exist() {
			archiverSeenAt = time.Now()
		}
		return a.census().letsStop(time.Since(signalledAt), time.Since(archiverSeenAt)), nil
	})
	if c := a.census(); err != nil && c.ending > 0 {
		a.config.Log.Error("stopping with pods that the archiver has not taken", "pods", c.ending)
	}
}

// census counts the pods that have yet to be sent.
type census struct {
	all int
	// ending are those that are terminating or waiting, and waiting those that have finished or gone.
	ending, waiting int
	oldestWaiting   time.Duration
	// tasks and services are the others, without those that came after the agent was told to stop.
	tasks, services int
}

func (a *Agent) census() (c census) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.pods {
		if p.sent {
			continue
		}
		c.all++
		switch {
		case p.status.Covered:
			c.ending++
		case p.cameLate:
		case p.status.IsService:
			c.services++
		default:
			c.tasks++
		}
		if p.status.Covered && p.status.HasEnded() {
			c.waiting++
			c.oldestWaiting = max(c.oldestWaiting, time.Since(p.status.EndedAt))
		}
	}
	return c
}

// letsStop reports whether an agent may stop that has lingered for so long, and for so long has seen no archiver's pod.
func (c census) letsStop(lingered, withoutArchiver time.Duration) bool {
	switch {
	case c.ending > 0:
		return false
	case withoutArchiver > uninstallTime:
		return true
	case c.tasks > 0:
		return false
	}
	return c.services == 0 || lingered > serviceTime
}
