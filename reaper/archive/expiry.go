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

// When returns "in 29d", or a word. A copy that is due waits for the next pass, or for its pod to go.
func (e *Expiry) When(now time.Time) string {
	switch {
	case e.At.IsZero() && e.Held:
		return "held"
	case e.At.IsZero():
		return "never"
	case !e.At.After(now):
		return "due"
	case e.Held:
		return e.in(now) + ", held"
	}
	return e.in(now)
}

func (e *Expiry) in(now time.Time) string {
	return "in " + duration.HumanDuration(max(e.At.Sub(now).Round(time.Second), time.Second))
}

// Summary ends a sentence about the copy.
func (e *Expiry) Summary(now time.Time) string {
	switch {
	case e.At.IsZero():
		return "does not expire"
	case !e.At.After(now):
		return "is due to expire"
	}
	return "expires " + e.in(now)
}

// Describe says when the copy expires, and why.
func (e *Expiry) Describe(now time.Time) string {
	when := e.Summary(now)
	if e.At.After(now) {
		when += ", at " + e.At.Format(time.RFC3339)
	}
	return fmt.Sprintf("its copy %s: %s", when, e.Why)
}
