// Package delivery is what an agent sends to an archiver, and how the two find each other. It has no client, no I/O and no clock.
package delivery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// How agents and archivers find each other.
const (
	// ArchiverSelector and AgentSelector select the pods of each.
	ArchiverSelector = "app.kubernetes.io/name=podlapse,app.kubernetes.io/component=archiver"
	AgentSelector    = "app.kubernetes.io/name=podlapse,app.kubernetes.io/component=agent"
	// AgentAccount is the name of the agents' service account.
	AgentAccount = "podlapse-agent"
	// AgentPort names the port of an archiver's pod that takes deliveries, at Path. A GET there asks whether
	// one would be taken: from this agent and, with the parameters "namespace" and "leaving", of such a pod.
	AgentPort = "agents"
	Path      = "/v1/deliveries"
	// UpdatePath takes an Update.
	UpdatePath = "/v1/updates"
	// CAAnnotation, on an archiver's pod, is the CA that vouches for that port as ServerName.
	CAAnnotation = "podlapse.io/archiver-ca"
	ServerName   = "podlapse-archiver"
)

// Delivery is a pod that has ended, as its node's agent hands it over. It is sent
// as one line of JSON, which the gzipped text of each of Logs follows.
type Delivery struct {
	// Pod is its last state, in protobuf.
	Pod []byte `json:"pod"`
	// NamespaceUID may be empty. It counts only if the namespace has gone.
	NamespaceUID types.UID `json:"namespaceUID,omitempty"`
	// EndedAt is when the agent learned that the pod had finished or gone.
	EndedAt time.Time `json:"endedAt"`
	// Interrupted says that it was deleted before it finished.
	Interrupted bool `json:"interrupted,omitempty"`
	Gone        bool `json:"gone,omitempty"`
	// EndUnseen says that it went while the agent was not watching. Pod is then an earlier state, and Interrupted a guess.
	EndUnseen bool `json:"endUnseen,omitempty"`
	// Waiting is what its earlier statuses said.
	Waiting []archive.Waiting `json:"waiting,omitempty"`
	// SawAll says that the agent has watched from before the pod's start, so a container with no file never ran.
	SawAll bool  `json:"sawAll,omitempty"`
	Logs   []Log `json:"logs"`
	// Rest stands in for Logs where the archiver has had updates. It is the last of their series, and its pieces follow.
	Rest *Update `json:"rest,omitempty"`
}

// Log has its Attempt, and no Digest yet.
type Log struct {
	archive.Log
	// Packed is the length of its gzipped text.
	Packed int64 `json:"packed"`
}

// Timeout bounds the sending and storing of a delivery of that many bytes.
func Timeout(length int64) time.Duration { return time.Minute + transferTime(length) }

// UpdateTimeout is Timeout for an update, which waits for no bucket.
func UpdateTimeout(length int64) time.Duration { return 10*time.Second + transferTime(length) }

func transferTime(length int64) time.Duration {
	const leastBytesPerSecond = 1 << 20
	return time.Duration(length/leastBytesPerSecond) * time.Second
}

// IsServing reports whether one of podlapse's own pods is ready, and not terminating.
func IsServing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Port returns the number of a pod's named port, or zero.
func Port(pod *corev1.Pod, name string) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == name {
				return port.ContainerPort
			}
		}
	}
	return 0
}

// The bounds of a delivery. MaxBytes is of what is sent, and maxText of all its logs' text.
const (
	MaxBytes = 8 << 30
	maxText  = 128 << 30
)

// Check returns the pod, unless the delivery is malformed. packed is how many bytes follow its description.
func (d *Delivery) Check(packed int64) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(d.Pod); err != nil {
		return nil, fmt.Errorf("its pod is malformed: %w", err)
	}
	hasValidNames := archive.ValidName(pod.Namespace) && archive.ValidName(pod.Name)
	hasValidUIDs := archive.ValidUID(pod.UID) && (d.NamespaceUID == "" || archive.ValidUID(d.NamespaceUID))
	if !hasValidNames || !hasValidUIDs {
		return nil, errors.New("a name or UID is malformed")
	}
	attempts := map[string][]int32{}
	for _, container := range podstate.Containers(pod) {
		if _, twice := attempts[container]; twice || len(validation.IsDNS1123Label(container)) > 0 {
			return nil, errors.New("a container's name is malformed")
		}
		attempts[container] = nil
	}
	var text int64
	for _, log := range d.Logs {
		seen, known := attempts[log.Container]
		if !known || len(seen) == archive.MaxAttempts || slices.Contains(seen, log.Attempt) || !log.isValid() {
			return nil, fmt.Errorf("the log of container %.63q, attempt %d, is not as it should be", log.Container, log.Attempt)
		}
		attempts[log.Container] = append(seen, log.Attempt)
		packed -= log.Packed
		text += log.Size
	}
	if packed != 0 || text > maxText {
		return nil, errors.New("its logs are too large, or do not add up to its length")
	}
	return pod, nil
}

func (l Log) isValid() bool {
	hasText := l.State != archive.Unavailable && l.State != archive.NeverStarted && slices.Contains(archive.States(), l.State)
	if !hasText || l.Size == 0 {
		return l.Attempt > 0 && l.Size == 0 && l.Packed == 0 && (hasText || l.State == archive.Unavailable)
	}
	// A gzip member of one short line is not twice its text.
	return l.Attempt > 0 && l.Size > 0 && l.Size <= maxText && l.Omitted >= 0 && l.Packed > 0 && l.Packed <= 2*l.Size+(1<<20)
}
