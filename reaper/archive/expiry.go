package archive

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Expiry says until when the archive keeps a copy. It is worked out for each reader, and never stored.
type Expiry struct {
	// At is zero if no end is in sight.
	At time.Time `json:"at,omitzero"`
	// Held says that a hold is on the copy. Its retention may outlast that.
	Held bool `json:"held,omitempty"`
	// Why names the setting or the hold.
	Why string `json:"why"`
}

// When returns "in 29d", or "never". A copy that is overdue waits for the next pass, or for its pod to go.
func (e *Expiry) When(now time.Time) string {
	switch {
	case e.At.IsZero() && e.Held:
		return "held"
	case e.At.IsZero():
		return "never"
	case !e.At.After(now):
		return "due"
	}
	text := "in " + duration.HumanDuration(max(e.At.Sub(now).Round(time.Second), time.Second))
	if e.Held {
		text += ", held"
	}
	return text
}

// Describe says when the copy expires, and why.
func (e *Expiry) Describe(now time.Time) string {
	switch {
	case e.At.IsZero():
		return "its copy does not expire: " + e.Why
	case !e.At.After(now):
		return "its copy is due to expire: " + e.Why
	}
	return fmt.Sprintf("its copy expires %s (%s): %s", e.At.Format(time.RFC3339), e.When(now), e.Why)
}
