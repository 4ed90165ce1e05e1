package owners

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// State is what is known of an owner at present.
type State uint8

// The states. The zero State keeps the owner's pods.
const (
	// Unreadable means that the owner could not be read.
	Unreadable State = iota
	// Unconfirmed means that a read is under way.
	Unconfirmed
	// Gone means that a live read found no such owner.
	Gone
	// Active means that the owner exists and has not finished.
	Active
	Succeeded
	Failed
)

// Finished reports whether s is Succeeded or Failed.
func (s State) Finished() bool { return s == Succeeded || s == Failed }

func (s State) String() string {
	return [...]string{"unreadable", "not read yet", "gone", "active", "succeeded", "failed"}[s]
}

// Status is an owner's State, with its finish time if it has a known one.
type Status struct {
	State      State
	FinishedAt time.Time
}

// test recognises one way of finishing: by a condition, or by a field's value.
type test struct {
	Condition string   `yaml:"condition"`
	Status    string   `yaml:"status"`
	Field     string   `yaml:"field"`
	Values    []string `yaml:"values"`
}

// Read returns the present status of an owner of the rule's kind.
func (r *Rule) Read(owner *unstructured.Unstructured) Status {
	if !r.CanFinish() {
		return Status{State: Active}
	}
	// Failure comes first: an owner that shows both has not plainly succeeded.
	if since, ok := r.row.Failed.match(owner); ok {
		return Status{State: Failed, FinishedAt: r.finishTime(owner, since)}
	}
	if since, ok := r.row.Succeeded.match(owner); ok {
		return Status{State: Succeeded, FinishedAt: r.finishTime(owner, since)}
	}
	return Status{State: Active}
}

// finishTime distrusts a time from before the owner's creation, such as a zero
// time or one that was restored from a backup.
func (r *Rule) finishTime(owner *unstructured.Unstructured, conditionSince string) time.Time {
	for _, text := range []string{field(owner, r.row.FinishedAt), conditionSince} {
		at, err := time.Parse(time.RFC3339, text)
		if err == nil && !at.Before(owner.GetCreationTimestamp().Time) {
			return at
		}
	}
	return time.Time{}
}

// match also returns the matching condition's lastTransitionTime.
func (t *test) match(owner *unstructured.Unstructured) (since string, ok bool) {
	if t == nil {
		return "", false
	}
	if t.Field != "" {
		return "", slices.Contains(t.Values, field(owner, t.Field))
	}
	found, _, _ := unstructured.NestedFieldNoCopy(owner.Object, "status", "conditions")
	conditions, _ := found.([]any)
	// Where a type repeats, the list is a history and its last entry holds.
	for _, item := range slices.Backward(conditions) {
		if condition, _ := item.(map[string]any); condition["type"] == t.Condition {
			since, _ = condition["lastTransitionTime"].(string)
			status, _ := condition["status"].(string)
			return since, strings.EqualFold(status, cmp.Or(t.Status, "True"))
		}
	}
	return "", false
}

func field(owner *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedString(owner.Object, strings.Split(path, ".")...)
	return value
}
