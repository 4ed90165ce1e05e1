package archiver

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/stamp"
)

// stage is where a pod stands. It starts at the first that fits.
//
//	checking ─► delegated ◄─► reading ─► marking ─► done ─► forgotten
//
// A delivery takes it straight to done, and a copy that someone else has made to forgotten.
type stage uint8

const (
	// checking is for a pod that has a mark, which this archive may have no copy for.
	checking stage = iota
	// delegated is for a pod that its node's agent, or another replica, is expected to save.
	delegated
	// reading is for a pod whose logs come from its kubelet.
	reading
	// marking is for a pod that has a record. It may wait there for an agent that has more of it.
	marking
	// done lasts until the watch shows the mark, or an earlier event would have the pod saved again.
	done
	forgotten
)

// agentState is what its node's agent can do for a pod, and has done.
type agentState uint8

const (
	// noAgentFits is for a pod whose runtime writes no files that an agent reads.
	noAgentFits agentState = iota
	undelivered
	// deliveredInPart lacks a log that the kubelet may yet serve.
	deliveredInPart
	deliveredWhole
)

// pod is one that has yet to be saved.
type pod struct {
	schedule.Entry
	kubelet.Pod
	stage stage
	agent agentState
	// read is how the stage reading has ended.
	read kubelet.Outcome
	// hasMark says that the watch shows it as saved.
	hasMark bool
	// hasInterimCopy says that a copy of it may be from before its end.
	hasInterimCopy bool
	// copyID is that of the stage reading, or else what came with its mark.
	copyID string
	// namespaceUID is empty until a task has needed it.
	namespaceUID types.UID
}

// Flow makes the namespaces take turns.
func (p *pod) Flow() string { return p.Namespace }

func (p *pod) observe(live *corev1.Pod, now time.Time) {
	p.Observe(live, now)
	p.hasMark = podstate.IsMarked(live)
	p.hasInterimCopy = podstate.HasInterimCopy(live)
	if p.hasMark {
		p.copyID = live.Annotations[stamp.CopyAnnotation]
	}
	switch {
	case p.agent > undelivered:
	case podstate.HasCRILogs(live):
		p.agent = undelivered
	default:
		p.agent = noAgentFits
	}
}

// believesMark is true in the stages in which a mark is expected, from this archiver or another.
func (p *pod) believesMark() bool {
	return p.stage == delegated || p.stage == marking || p.stage == done
}

// isWaiting is false of a pod that is still running, which has not begun to wait.
func (p *pod) isWaiting() bool { return p.stage != done && p.HasEnded() && !p.hasMark }
