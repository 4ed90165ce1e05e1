package explain

import (
	"context"
	"sync"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/kube"
)

// Answer says why a pod or run has failed, beyond its cause.
type Answer struct {
	// FailingLine is nil if none stands out. The Excerpt is then the end of the log.
	FailingLine *archive.FailingLine `json:"failingLine,omitempty"`
	Excerpt     []archive.Line       `json:"excerpt,omitempty"`
	Signature   string               `json:"signature,omitempty"`
	History
}

// addAnswer completes the story of a pod or run. live is nil for one that has gone.
func (e *Explainer) addAnswer(ctx context.Context, story *Story, subject *archive.Record, live kube.Object) {
	e.answer(ctx, story, subject, live, true)
}

// AddQuickAnswer leaves out the excerpt of a culprit that has been saved, since that takes a read of all of its log.
func (e *Explainer) AddQuickAnswer(ctx context.Context, story *Story, subject *archive.Record, live kube.Object) {
	culprit := story.suspects.record
	e.answer(ctx, story, subject, live, culprit != nil && culprit.Signature == "")
}

func (e *Explainer) answer(ctx context.Context, story *Story, subject *archive.Record, live kube.Object, readsLog bool) {
	if subject.Outcome == archive.Succeeded || subject.Cancelled {
		return
	}
	culprit := story.suspects.record
	var found failing.Finding
	var logErr error
	var reading sync.WaitGroup
	if readsLog && culprit != nil && story.LastLines != nil && diagnose.IsQuotable(culprit) {
		reading.Go(func() {
			found, logErr = e.Telling(nil).Failure(ctx, story.suspects.pod, finder.AttemptOf(story.suspects.shown))
		})
	}
	// A pod that has been saved has its signature, so the archive can be asked while the log is read.
	isSigned := true
	switch {
	case culprit == nil:
		// A pod that could not be read may give its run another signature.
		isSigned = !story.suspects.lacksPods
	case culprit.Signature == "":
		reading.Wait()
		isSigned = story.suspects.sign(subject, found, logErr)
	}
	if isSigned && subject.Signature != "" {
		story.Signature = subject.Signature
		e.addHistory(ctx, story, subject, live)
	}
	reading.Wait()
	story.noteUnread("the whole log", logErr)
	story.quote(subject, found)
}

// sign gives a culprit that is not saved, and its run, what they would get by a save. That takes all of its log.
func (s suspects) sign(subject *archive.Record, found failing.Finding, logErr error) (isSigned bool) {
	if diagnose.IsQuotable(s.record) && (s.isUnread || logErr != nil) {
		return false
	}
	diagnose.Quote(s.record, s.shown, found)
	if subject.IsRun() {
		diagnose.Complete(subject, s.records)
	}
	return true
}

// quote goes by the record on whether there is a line to quote, since a run may know that its culprit was merely stopped.
func (s *Story) quote(subject *archive.Record, found failing.Finding) {
	s.FailingLine = subject.FailingLine
	if s.FailingLine != nil && found.Line != nil {
		// The rules may have been improved since the pod was saved.
		s.FailingLine = &archive.FailingLine{Line: *found.Line, Attempt: subject.FailingLine.Attempt}
		s.Excerpt = found.Excerpt
		return
	}
	if s.LastLines != nil {
		s.Excerpt = s.LastLines.Numbered()
	}
}
