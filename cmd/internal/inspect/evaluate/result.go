package evaluate

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/verdict"
)

// Result is the verdict on one pod or run, with its grounds.
type Result struct {
	Object  *verdict.Object
	Verdict verdict.Verdict
	// Remover is nil unless the Evaluator names them, and there is one.
	Remover *Remover
	// Stuck is nil unless the Evaluator names what is stuck, and something holds this up.
	Stuck *stuck.State
	// Outdated says that Object has the stamp that it is about to get, as far as that can be foreseen.
	Outdated bool

	// facts is nil for the many pods that have none but a rank, since it is larger than all the rest.
	facts                    *verdict.Facts
	rank                     verdict.Rank
	seat                     verdict.Seat
	selected, bare, anchored bool
	// unresolved says why Resolve gave the pod no stamp, in place of the verdict's words.
	unresolved *obstacle
	// unreadable is the error from reading an owner.
	unreadable error
	// proviso is what could keep the pod after all, and could not be seen.
	proviso string
	// advice is what the user could do about the verdict.
	advice string
	Now    time.Time
}

// Facts returns what the verdict rests on, beside the object.
func (r *Result) Facts() verdict.Facts {
	var known verdict.Facts
	if r.facts != nil {
		known = *r.facts
	}
	known.Rank = r.rank
	return known
}

func (r *Result) setFacts(known verdict.Facts) {
	r.rank = known.Rank
	known.Rank = verdict.Rank{}
	if known != (verdict.Facts{}) {
		r.facts = new(known)
	}
}

func (r *Result) mayGo() bool {
	return r.Verdict.Action != verdict.Keep || r.Verdict.DryRunVerdict != nil
}

// IsHiddenFromCaller reports whether the verdict only says that the caller may not read an owner. The reaper may well read it.
func (r *Result) IsHiddenFromCaller() bool {
	return r.hasUnreadOwner() && kube.Classify(r.unreadable) == kube.Forbidden
}

func (r *Result) hasUnreadOwner() bool {
	return r.Verdict.Reason == verdict.ReasonOwnerUnreadable && r.unreadable != nil && r.Object.UnreadKind() == ""
}

// Message gives the grounds for the verdict.
func (r *Result) Message() string {
	if r.unresolved != nil {
		return r.unresolved.text
	}
	message := verdict.Describe(r.Verdict, r.Object, r.Facts(), r.Now)
	if r.hasUnreadOwner() {
		message += ": " + r.unreadable.Error()
	}
	message += r.advice
	if r.LacksManagedFields() {
		message += "; the pod has no managedFields, which kubectl leaves out without --show-managed-fields"
	}
	if r.mayGo() {
		message += r.proviso
	}
	if r.Stuck != nil {
		message += "; " + r.Stuck.String()
	}
	return message + r.Remover.describe(r.Now)
}

// LacksManagedFields reports whether the pod has no deadline for want of the time that those would give.
func (r *Result) LacksManagedFields() bool {
	return r.bare && !r.Object.IsRun() && r.Verdict.WithoutDryRun().Reason == verdict.ReasonTimeUnknown
}

// Item is a Result as JSON and YAML show it.
type Item struct {
	// Kind and Group are for a run.
	Kind         string         `json:"kind,omitempty"`
	Group        string         `json:"group,omitempty"`
	Namespace    string         `json:"namespace"`
	Name         string         `json:"name"`
	Action       verdict.Action `json:"action"`
	Reason       verdict.Reason `json:"reason"`
	Message      string         `json:"message"`
	Outcome      string         `json:"outcome,omitempty"`
	FinishedAt   time.Time      `json:"finishedAt,omitzero"`
	DeleteAt     time.Time      `json:"deleteAt,omitzero"`
	RemovedFirst *Remover       `json:"removedFirst,omitempty"`
	// Cause says what holds it up and, in an explanation, why it has not succeeded.
	Cause  string `json:"cause,omitempty"`
	Stuck  bool   `json:"isStuck,omitempty"`
	Blocks string `json:"blocks,omitempty"`
}

// SetStuck takes nil for what nothing holds up.
func (i *Item) SetStuck(state *stuck.State) {
	if state != nil {
		i.Cause = state.Cause
		i.Stuck = state.Stuck
		i.Blocks = state.Blocks
	}
}

// ObjectName implements output.Named.
func (i Item) ObjectName() (schema.GroupKind, string) {
	return schema.GroupKind{Group: i.Group, Kind: i.Kind}, i.Name
}

// Item leaves out what is unknown.
func (r *Result) Item() Item {
	finish, _ := r.Object.FinishTime(time.Time{})
	item := Item{
		Namespace: r.Object.Namespace(), Name: r.Object.Name(), Action: r.Verdict.Action, Reason: r.Verdict.Reason,
		Message: r.Message(), FinishedAt: finish.UTC(), RemovedFirst: r.Remover,
	}
	// RFC 3339 ends with the year 9999, which a hold in another time zone can pass.
	if at := r.Verdict.DeleteAt.UTC(); at.Year() <= 9999 {
		item.DeleteAt = at
	}
	if kind := r.Object.Ref().Kind.GroupKind(); r.Object.IsRun() {
		item.Kind = kind.Kind
		item.Group = kind.Group
	}
	if r.Object.Finished() {
		item.Outcome = r.Object.Outcome().String()
	}
	item.SetStuck(r.Stuck)
	return item
}
