// Package podstate follows a pod to its ending, and numbers its attempts, for the agent and the archiver alike.
// It has no client, no I/O and no clock.
package podstate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// Progress is how far a pod has come. It remembers a delete before the finish, which a pod's last state may not show.
//
//	Running ─► Finished
//	   └─► Stopping ─► Stopped
type Progress uint8

// The values of Progress.
const (
	Running Progress = iota
	Finished
	// Stopping means that the pod was deleted before it finished, and Stopped that it has finished since.
	Stopping
	Stopped
)

// Presence says whether the API server still has a pod.
type Presence uint8

// The values of Presence.
const (
	Present Presence = iota
	// Unlisted means that a list by label lacked the pod, which has gone or has lost the label. No event will tell which.
	Unlisted
	Gone
	// Vanished means that it was running when last seen, and went while the watch was down.
	Vanished
)

// Tracker is what a watch has said of one pod. Its slices are replaced, and never changed, so a copy stays as it is.
type Tracker struct {
	Progress Progress `json:"progress,omitempty"`
	Presence Presence `json:"presence,omitempty"`
	// EndedAt is when the pod was first seen to have finished or gone.
	EndedAt time.Time         `json:"endedAt,omitzero"`
	Waiting []archive.Waiting `json:"waiting,omitempty"`
	// Kept is the pod that Keep was last given, in protobuf, which takes a fifth of the memory.
	Kept []byte `json:"pod"`
}

// HasFinished reports whether the pod's phase is final.
func (t *Tracker) HasFinished() bool { return t.Progress == Finished || t.Progress == Stopped }

// WasInterrupted reports whether the pod was deleted before it finished.
func (t *Tracker) WasInterrupted() bool { return t.Progress == Stopping || t.Progress == Stopped }

// IsGone reports whether the pod is known to have been removed.
func (t *Tracker) IsGone() bool { return t.Presence == Gone || t.Presence == Vanished }

// HasEnded reports whether the pod has finished or gone.
func (t *Tracker) HasEnded() bool { return t.HasFinished() || t.IsGone() }

// IsLeaving reports whether the pod will go whether or not it is saved.
func (t *Tracker) IsLeaving() bool { return t.IsGone() || t.WasInterrupted() }

// Observe takes the pod's next state.
func (t *Tracker) Observe(pod *corev1.Pod, now time.Time) {
	// A node's clock that is ahead can make a delete after the finish look like one before it.
	interrupted := t.WasInterrupted() || (t.Progress == Running && WasInterrupted(pod))
	switch finished := HasFinished(pod); {
	case interrupted && finished:
		t.Progress = Stopped
	case interrupted:
		t.Progress = Stopping
	case finished:
		t.Progress = Finished
	default:
		t.Progress = Running
	}
	if t.Presence == Unlisted {
		t.Presence = Present
	}
	t.Waiting = LastWaits(t.Waiting, pod)
	t.noteEnd(now)
}

// Keep holds on to a state of the pod, for when it can no longer be read. It slims the pod.
func (t *Tracker) Keep(pod *corev1.Pod) {
	t.Kept, _ = Slim(pod).Marshal() // A pod always encodes.
}

// KeptPod returns nil if there is none.
func (t *Tracker) KeptPod() *corev1.Pod {
	pod := &corev1.Pod{}
	if len(t.Kept) == 0 || pod.Unmarshal(t.Kept) != nil {
		return nil
	}
	return pod
}

// Leave takes a pod that has gone. It returns the kept state, as that of a deleted pod, or nil.
func (t *Tracker) Leave(now time.Time) *corev1.Pod {
	if !t.IsGone() {
		t.Presence = Gone
	}
	t.noteEnd(now)
	last := t.KeptPod()
	if last == nil || last.DeletionTimestamp != nil {
		return last
	}
	if !t.HasFinished() {
		t.Presence = Vanished
	}
	last.DeletionTimestamp = new(metav1.NewTime(now))
	t.Observe(last, now)
	t.Keep(last)
	return last
}

func (t *Tracker) noteEnd(now time.Time) {
	if t.HasEnded() && t.EndedAt.IsZero() {
		t.EndedAt = now
	}
}

// Ending is the tracker's account, with a state of the pod.
func (t *Tracker) Ending(pod *corev1.Pod, seenAt time.Time) Ending {
	return Ending{Pod: pod, Waiting: t.Waiting, Interrupted: t.WasInterrupted(), Unseen: t.Presence == Vanished, SeenAt: seenAt}
}
