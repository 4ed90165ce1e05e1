package archive

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// EndedBy says who or what ended a pod that did not succeed.
type EndedBy string

// The values of EndedBy.
const (
	// ByItself means that a container failed, or could not start.
	ByItself    EndedBy = "itself"
	ByOOMKiller EndedBy = "oom-killer"
	// ByDeadline is the pod's activeDeadlineSeconds, or its Job's.
	ByDeadline EndedBy = "deadline"
	// ByKubelet is an eviction, a rejection or a shutdown by the pod's node.
	ByKubelet    EndedBy = "kubelet"
	ByPreemption EndedBy = "preemption"
	// ByLostNode is a node that fell silent, a taint of it, or the collector of pods whose node has gone.
	ByLostNode EndedBy = "lost-node"
	// ByEviction is a request to the Eviction API that was not podlapse's, as in a drain.
	ByEviction EndedBy = "eviction"
	ByPodlapse EndedBy = "podlapse"
	// ByOwner is a delete by the pod's controller, and ByDelete any other.
	ByOwner  EndedBy = "owner"
	ByDelete EndedBy = "delete"
)

// Enders lists the values of EndedBy.
func Enders() []EndedBy {
	return []EndedBy{ByItself, ByOOMKiller, ByDeadline, ByKubelet, ByPreemption, ByLostNode, ByPodlapse, ByEviction, ByOwner, ByDelete}
}

// Waiting is why a container was not started. Container is empty for a pod that was not scheduled.
type Waiting struct {
	Container string `json:"container,omitempty"`
	Reason    string `json:"reason"`
	Message   string `json:"message,omitempty"`
}

// Condition is one of a run's.
type Condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

// Event is a Kubernetes Event of a pod or a run.
type Event struct {
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Source  string    `json:"source,omitempty"`
	Count   int32     `json:"count,omitempty"`
	FirstAt time.Time `json:"firstAt"`
	LastAt  time.Time `json:"lastAt"`
}

// MaxMessage is how many characters are kept of any message.
const MaxMessage = 1000

// Clip cuts a message to MaxMessage.
func Clip(message string) string { return Shorten(message, MaxMessage) }

// Shorten takes out the middle, since a message starts with its subject and a chain of errors ends with its reason.
func Shorten(text string, most int) string {
	const gap = " ... "
	if len(text) <= most {
		return text
	}
	characters := []rune(text)
	if len(characters) <= most {
		return text
	}
	end := most / 3
	return string(characters[:most-end-len(gap)]) + gap + string(characters[len(characters)-end:])
}

// EventOf reads the fields of both generations of the Event API.
func EventOf(e *corev1.Event) Event {
	event := Event{
		Type: e.Type, Reason: Clip(e.Reason), Message: Clip(e.Message), Count: e.Count,
		Source:  Clip(cmp.Or(e.Source.Component, e.ReportingController)),
		FirstAt: cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time).UTC(),
	}
	event.LastAt = cmp.Or(e.LastTimestamp.UTC(), event.FirstAt)
	if e.Series != nil {
		event.Count = e.Series.Count
		event.LastAt = e.Series.LastObservedTime.UTC()
	}
	return event
}
