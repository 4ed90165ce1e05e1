package report

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Seen counts the runs that failed in one way, by their finish.
type Seen struct {
	Count   int       `json:"count"`
	FirstAt time.Time `json:"firstAt,omitzero"`
	LastAt  time.Time `json:"lastAt,omitzero"`
}

// Add counts one more.
func (s *Seen) Add(finishedAt time.Time) {
	s.Count++
	if s.Count == 1 || finishedAt.Before(s.FirstAt) {
		s.FirstAt = finishedAt
	}
	if finishedAt.After(s.LastAt) {
		s.LastAt = finishedAt
	}
}

// Subject is a run that has failed, or a pod that is under none.
type Subject struct {
	Workload, Signature string
	UID                 types.UID
	FinishedAt          time.Time
}

// Precedent is what its workload's other runs say of a Subject.
type Precedent struct {
	// Seen also counts the runs after the subject, and the subject itself if HasSubject says so.
	Seen       Seen
	HasSubject bool
	// KnowsSubject says that the records have it, whatever they make of it.
	KnowsSubject bool
	// LastSuccess is nil if there is none.
	LastSuccess *Run
}

// precedent takes a builder whose options name the subject's workload.
func (b *Builder) precedent(subject Subject, isRunning func(types.UID) bool) (p Precedent) {
	var lastSuccess *run
	for _, r := range b.counted(isRunning) {
		finding := b.judge(r)
		isSubject := subject.UID != "" && r.uid() == subject.UID
		p.KnowsSubject = p.KnowsSubject || isSubject
		if finding.Failed && finding.Signature == subject.Signature {
			p.Seen.Add(time.Unix(r.end, 0).UTC())
			p.HasSubject = p.HasSubject || isSubject
		}
		// An outcome that says neither needs pods to show a success.
		isShown := b.hasSucceeded(r) || r.pods > 0
		hasSucceeded := isShown && !finding.Failed && !finding.Cancelled
		if hasSucceeded && !isSubject && r.end <= subject.FinishedAt.Unix() && (lastSuccess == nil || laterFirst(r, lastSuccess) < 0) {
			lastSuccess = r
		}
	}
	if lastSuccess != nil {
		p.LastSuccess = new(b.describe(lastSuccess))
	}
	return p
}
