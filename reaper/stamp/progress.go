package stamp

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"
)

// The Leases that the leading reaper, and the webhook replica that keeps stamps up to date, hold.
const (
	ReaperLease  = "podlapse-reaper"
	WebhookLease = "podlapse-webhook"
)

const (
	// ProgressAnnotation on WebhookLease holds an encoded Progress.
	ProgressAnnotation = Prefix + "edits-applied"
	// WaitsAnnotation on ReaperLease names its holder, if that waits for the Progress.
	WaitsAnnotation = Prefix + "waits-for-webhook"
	// ProgressLife is the longest time by which a Progress may trail a delete. The Lease is written every two seconds.
	ProgressLife = 5 * time.Second
)

// Progress says up to what time, on the API server's clock, the restamp loop has brought every edit into the stamps.
type Progress struct {
	Until time.Time `json:"until"`
	// These have an earlier time for what lags.
	Kinds      map[Kind]time.Time      `json:"kinds,omitempty"`
	Namespaces map[string]time.Time    `json:"namespaces,omitempty"`
	Objects    map[types.UID]time.Time `json:"objects,omitempty"`
}

// Encode returns the value of ProgressAnnotation.
func (p *Progress) Encode() (string, error) {
	encoded, err := json.Marshal(p)
	return string(encoded), err
}

// ProgressOn returns nil for a Lease that has none, or one that this release does not fully understand.
func ProgressOn(lease metav1.Object) *Progress {
	progress := &Progress{}
	unknown, err := strictjson.UnmarshalStrict([]byte(lease.GetAnnotations()[ProgressAnnotation]), progress)
	if err != nil || len(unknown) > 0 {
		return nil
	}
	return progress
}

// Covers reports whether a pod or run has, in its stamp, every edit from before ProgressLife ago. p may be nil.
func (p *Progress) Covers(namespace string, object Ref, now time.Time) bool {
	if p == nil {
		return false
	}
	needed := now.Add(-ProgressLife)
	lags := lagsBehind(p.Kinds, object.Kind, needed) || lagsBehind(p.Namespaces, namespace, needed) ||
		lagsBehind(p.Objects, object.UID, needed)
	return !lags && !p.Until.Before(needed)
}

func lagsBehind[K comparable](lagging map[K]time.Time, key K, needed time.Time) bool {
	until, listed := lagging[key]
	return listed && until.Before(needed)
}
