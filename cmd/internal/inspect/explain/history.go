package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// History sets a failure beside the other runs of its workload. It is zero without an archive.
type History struct {
	Workload string       `json:"workload,omitempty"`
	Seen     *report.Seen `json:"seen,omitempty"`
	// IsNew says that the failure has not been seen before the last success or, if there is none, before this run.
	IsNew       bool        `json:"isNew,omitempty"`
	LastSuccess *report.Run `json:"lastSuccess,omitempty"`
	// Changes is nil if nothing could be compared.
	Changes []changes.Change `json:"changes,omitzero"`
	// IsPartial says that the archive has runs which were not counted.
	IsPartial bool `json:"-"`
}

func (e *Explainer) addHistory(ctx context.Context, story *Story, subject *archive.Record, live kube.Object) {
	now := time.Now()
	if e.Source != nil {
		now = e.Source.Now()
	}
	precedent, err := e.Precedent(ctx, subject, now)
	if err != nil {
		if !finder.IsOff(err) {
			story.noteUnread("its workload's other runs", err)
		}
		return
	}
	story.History = HistoryOf(precedent)
	if story.IsPartial {
		story.Unread = append(story.Unread, "its workload's oldest runs are not counted: "+precedent.StoppedShort)
	}
	if story.LastSuccess != nil {
		e.addChanges(ctx, story, subject, live)
	}
}

// SavedHistory takes a saved pod or run that has its culprit and its signature. It reads no log, and also says what it could not read.
func (e *Explainer) SavedHistory(ctx context.Context, subject *archive.Record) (_ History, unread []string) {
	story := &Story{Culprit: subject.Culprit}
	var err error
	switch {
	case subject.Culprit == nil || subject.Culprit.UID == "":
	case subject.IsRun():
		story.suspects.record, err = e.Saved(ctx, stamp.Ref{Kind: stamp.Pod, Name: subject.Culprit.Pod, UID: subject.Culprit.UID})
		story.noteUnread("its culprit", err)
	default:
		story.suspects.record = subject
	}
	e.addHistory(ctx, story, subject, nil)
	return story.History, story.Unread
}

// HistoryOf has no Changes yet.
func HistoryOf(precedent finder.Precedent) History {
	h := History{
		Workload: precedent.Workload, Seen: &precedent.Seen, LastSuccess: precedent.LastSuccess, IsPartial: precedent.StoppedShort != "",
	}
	h.IsNew = h.isNew()
	return h
}

func (h History) isNew() bool {
	switch {
	case h.IsPartial:
		return false
	case h.LastSuccess == nil:
		return h.Seen.Count == 1
	}
	return !h.Seen.FirstAt.Before(h.LastSuccess.FinishedAt)
}

func (e *Explainer) addChanges(ctx context.Context, story *Story, subject *archive.Record, live kube.Object) {
	var ofRuns []changes.Change
	var runsErr error
	var reading sync.WaitGroup
	reading.Go(func() { ofRuns, runsErr = e.compareRuns(ctx, subject, live, story.LastSuccess) })
	ofPods, podsErr := e.comparePods(ctx, story)
	reading.Wait()
	story.Changes = ofRuns
	if ofPods != nil {
		story.Changes = append([]changes.Change{}, slices.Concat(ofRuns, ofPods.Changes)...)
	}
	if ofPods != nil && ofPods.EnvUnknown {
		const unknown = "its env values could not be compared with those of %s, which an earlier release or install has saved"
		story.Unread = append(story.Unread, fmt.Sprintf(unknown, story.LastSuccess.Ref))
	}
	story.noteUnread("what has changed", errors.Join(podsErr, runsErr))
}

// comparePods returns nil if the failure has no pod.
func (e *Explainer) comparePods(ctx context.Context, story *Story) (*changes.Comparison, error) {
	failed := story.suspects.record
	if failed == nil {
		return nil, nil
	}
	client, err := e.Archive()
	if err != nil {
		return nil, err
	}
	passed, err := e.Counterpart(ctx, failed, story.Culprit.Container, story.LastSuccess)
	if err != nil {
		return nil, err
	}
	return client.Compare(ctx, passed, failed)
}

// compareRuns returns nothing for a kind that has no parameters, or a success that is known only by its pods.
func (e *Explainer) compareRuns(ctx context.Context, run *archive.Record, live kube.Object, success *report.Run) ([]changes.Change, error) {
	isComparable := run.Kind == success.Kind && run.Kind != owners.Job && run.Kind != stamp.Pod && success.UID != ""
	if !isComparable {
		return nil, nil
	}
	client, err := e.Archive()
	if err != nil {
		return nil, err
	}
	earlier, err := client.Manifest(ctx, e.OutlineOf(success))
	if refusal, isRefused := errors.AsType[*api.RefusalError](err); isRefused && refusal.Code == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var later []byte
	if live != nil {
		later, err = json.Marshal(live)
	} else {
		later, err = client.Manifest(ctx, run)
	}
	return changes.OfRuns(earlier, later), err
}
