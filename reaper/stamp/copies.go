package stamp

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ArchiverLease has no holder. The reaper asks on it for the copies of what it is about to delete, and an archiver answers.
const ArchiverLease = "podlapse-archiver"

// These lack Prefix, so that no release can take them for mistyped settings.
const (
	// CopyAnnotation comes with ArchivedAnnotation, and names the copy. It proves nothing, and only spares the archiver a listing.
	CopyAnnotation = "archive." + Prefix + "copy"
	// InterimAnnotation is on a pod that may have a copy from before its end, which its last save has to replace. It has a NodeState.
	InterimAnnotation = "archive." + Prefix + "interim"
	// CopyRequestAnnotation and CopyAnswerAnnotation are on ArchiverLease.
	CopyRequestAnnotation = "archive." + Prefix + "request"
	CopyAnswerAnnotation  = "archive." + Prefix + "answer"
	// CopyProgressAnnotation on ReaperLease holds an encoded CopyProgress.
	CopyProgressAnnotation = "archive." + Prefix + "progress"
)

// NodeState is what an archiver has last known of the node of a pod whose interim copy it stored.
type NodeState string

// The states.
const (
	NodeLost     NodeState = "node-lost"
	NodeReturned NodeState = "node-returned"
)

// Of returns the value of a pod's InterimAnnotation. It has the UID, so that it says nothing of a pod made from the same manifest.
func (s NodeState) Of(pod types.UID) string { return string(s) + "/" + string(pod) }

// AnswerWait is how long the reaper waits for the answer to a CopyRequest.
const AnswerWait = 10 * time.Second

// CopyRequest asks whether the archive still has some pods and runs. With none, it asks whether an archiver could tell.
type CopyRequest struct {
	// ID is new in each request, so that an answer is known to rest on reads that came after it.
	ID      string   `json:"id"`
	Objects []Marked `json:"objects,omitempty"`
}

// Marked is a pod or run that has its mark.
type Marked struct {
	Namespace string    `json:"namespace"`
	Kind      Kind      `json:"kind"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// CopyAnswer names the objects of a CopyRequest whose copies exist. Any other may lack one.
type CopyAnswer struct {
	To    string      `json:"to"`
	Found []types.UID `json:"found,omitempty"`
	// BucketFails says that the archiver could not have found any.
	BucketFails bool `json:"bucketFails,omitempty"`
}

// CopyProgress tells the commands which deletes wait for an archiver's answer.
type CopyProgress struct {
	// Holder is the reaper that wrote it, since the next one may not wait.
	Holder string `json:"holder"`
	// Progress is up to date while an archiver answers, apart from the objects whose copies it has not confirmed.
	Progress
}

// CopyRequestOn returns nil for a Lease that has none.
func CopyRequestOn(lease metav1.Object) *CopyRequest {
	return annotationOf[CopyRequest](lease, CopyRequestAnnotation)
}

// CopyAnswerOn returns nil for a Lease that has none.
func CopyAnswerOn(lease metav1.Object) *CopyAnswer {
	return annotationOf[CopyAnswer](lease, CopyAnswerAnnotation)
}

// CopyProgressOn returns nil for a Lease that has none.
func CopyProgressOn(lease metav1.Object) *CopyProgress {
	return annotationOf[CopyProgress](lease, CopyProgressAnnotation)
}

func annotationOf[T any](object metav1.Object, key string) *T {
	var value *T
	err := json.Unmarshal([]byte(object.GetAnnotations()[key]), &value)
	if err != nil {
		return nil
	}
	return value
}
