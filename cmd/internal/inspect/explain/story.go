package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Story is what happened to a pod or a run.
type Story struct {
	// Remarks say what went wrong without making it fail.
	Remarks  []string    `json:"remarks,omitempty"`
	Timeline []Happening `json:"timeline,omitempty"`
	// Pods are a run's, oldest first.
	Pods      []Outline  `json:"pods,omitempty"`
	LastLines *LastLines `json:"lastLines,omitempty"`
	// Unread says what could not be read.
	Unread []string `json:"unread,omitempty"`
}

// Outline is one pod of a run, or one run of a scheduler. It has no outcome until it has ended.
type Outline struct {
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Outcome    string    `json:"outcome,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Cause      string    `json:"cause,omitempty"`
}

// LastLines are those of the container that failed.
type LastLines struct {
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	Container string    `json:"container"`
	// From is the number of the first.
	From  int      `json:"from"`
	Lines []string `json:"lines"`
	// Colors has those of each line, for the page.
	Colors [][]logtext.Color `json:"-"`
	// Caveats say why these may not be the last that it printed.
	Caveats []string `json:"caveats,omitempty"`
}

const (
	lastLines   = 10
	longestLine = 500
)

func outlineOf(r *archive.Record) Outline {
	outline := Outline{Name: r.Name, UID: r.UID, Outcome: r.Outcome, CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt, Cause: diagnose.Why(r)}
	if r.IsRun() {
		outline.Name = r.Ref().String()
	}
	return outline
}

func (s *Story) noteUnread(what string, err error) {
	if err != nil {
		s.Unread = append(s.Unread, fmt.Sprintf("%s could not be read: %s", what, strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
}

// NewStory has only the timeline.
func NewStory(record *archive.Record, events []archive.Event, eventsErr error) Story {
	story := Story{Timeline: timelineOf(record, events)}
	story.noteUnread("its Events", eventsErr)
	return story
}

func (e *Explainer) storyOfPod(ctx context.Context, pod *finder.Pod) (*archive.Record, Story) {
	record, events, err := e.DescribePod(ctx, pod)
	story := NewStory(record, events, err)
	e.addLastLines(ctx, &story, pod, record)
	return record, story
}

// storyOfRun reads the pods only of a run that did not succeed.
func (e *Explainer) storyOfRun(ctx context.Context, run *archive.Record, events []archive.Event, eventsErr error) Story {
	story := NewStory(run, events, eventsErr)
	if run.Outcome != archive.Succeeded {
		e.AddPods(ctx, &story, run)
	}
	return story
}

// AddPods adds a run's pods and, unless it succeeded, the last lines of the one that failed.
func (e *Explainer) AddPods(ctx context.Context, story *Story, run *archive.Record) {
	// The story says what is missing, and a cluster with no archive misses nothing.
	var warnings []string
	collecting := e.Telling(func(notice finder.Notice) { warnings = append(warnings, notice.Text) })
	pods, err := collecting.Pods(ctx, run.Ref(), "", time.Time{})
	if _, err := e.Archive(); !finder.IsOff(err) {
		story.Unread = append(story.Unread, warnings...)
	}
	if !finder.IsOff(err) {
		story.noteUnread("its pods", err)
	}
	pods = finder.OfOwner(pods, run.Ref(), run.CreatedAt)
	records := e.Outlines(ctx, pods)
	var suspects []diagnose.Suspect
	for _, record := range records {
		story.Pods = append(story.Pods, outlineOf(record))
		suspects = append(suspects, diagnose.SuspectOf(record))
	}
	if culprit := diagnose.Culprit(suspects).Culprit; culprit >= 0 && run.Outcome != archive.Succeeded {
		e.addLastLines(ctx, story, pods[culprit], records[culprit])
	}
}

func (e *Explainer) addLastLines(ctx context.Context, story *Story, pod *finder.Pod, record *archive.Record) {
	failed, found := diagnose.FailedLog(record)
	hasStarted := !failed.StartedAt.IsZero() || failed.Size > 0
	if !found || !hasStarted {
		return
	}
	end, err := e.Excerpt(ctx, pod, finder.Attempt{Container: failed.Container}, logtext.Range{Count: lastLines})
	if err != nil || len(end.Lines) == 0 {
		story.noteUnread("the log of container "+failed.Container, err)
		return
	}
	story.LastLines = &LastLines{Pod: pod.Name, UID: pod.UID, Container: failed.Container, From: end.Lines[0].Number}
	for _, line := range end.Lines {
		text, colors := line.Quote(longestLine)
		story.LastLines.Lines = append(story.LastLines.Lines, text)
		story.LastLines.Colors = append(story.LastLines.Colors, colors)
	}
	if end.Stored != nil {
		story.LastLines.Caveats = end.Stored.Caveats()
	}
}

// LatestUnsuccessful returns at most n pods, oldest first.
func (s *Story) LatestUnsuccessful(n int) []Outline {
	pods := slices.DeleteFunc(slices.Clone(s.Pods), func(p Outline) bool { return p.Outcome == archive.Succeeded })
	return pods[max(len(pods)-n, 0):]
}
