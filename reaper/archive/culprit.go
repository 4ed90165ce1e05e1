package archive

import "k8s.io/apimachinery/pkg/types"

// Culprit is where a pod or a run went wrong. What is not known is empty, as is the pod of a task that never got one.
type Culprit struct {
	Pod       string    `json:"pod,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	Container string    `json:"container,omitempty"`
	Attempt   int32     `json:"attempt,omitempty"`
	Task      string    `json:"task,omitempty"`
	// Leg tells the task from the others of its matrix, and Index the pod from the others of its Job.
	Leg   string `json:"leg,omitempty"`
	Index string `json:"index,omitempty"`
	Step  string `json:"step,omitempty"`
}

// Stuck says what kept a pod from finishing, until now or until something ended it.
type Stuck string

// The values of Stuck.
const (
	StuckWaiting  Stuck = "waiting"
	StuckCrashing Stuck = "crashing"
)

// Reported is what a run's own status says of its failure. Its pods may be saved later, so readers join the two.
type Reported struct {
	// Cause stands where there is no culprit, and Reason follows a culprit's cause.
	Cause    string `json:"cause,omitempty"`
	Reason   string `json:"reason,omitempty"`
	TimedOut bool   `json:"timedOut,omitempty"`
	// Decisive says that the status covers every task, so that no pod is to blame unless it is named here.
	Decisive bool `json:"decisive,omitempty"`
	// Culprit is the one that the status names, and Failure what it says of it.
	Culprit Culprit `json:"culprit,omitzero"`
	Failure string  `json:"failure,omitempty"`
	// Tolerated has, with spaces between, the tasks that may fail, where the status does not say which did.
	// Where it is Decisive, they are those whose failure was tolerated before a timeout.
	Tolerated string `json:"tolerated,omitempty"`
}
