package explain

import (
	"cmp"
	"context"
	"errors"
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
	// Culprit is nil if there is none.
	Culprit *archive.Culprit `json:"culprit,omitempty"`
	// Remarks say what went wrong without making it fail.
	Remarks  []string    `json:"remarks,omitempty"`
	Timeline []Happening `json:"timeline,omitempty"`
	// Pods are a run's, oldest first.
	Pods      []Outline  `json:"pods,omitempty"`
	LastLines *LastLines `json:"lastLines,omitempty"`
	// Unread says what could not be read.
	Unread []string `json:"unread,omitempty"`
	Answer

	suspects suspects
}

// suspects is what the Answer needs of the pods that the story has read.
type suspects struct {
	// records are those of a run's pods.
	records []*archive.Record
	// lacksPods says that the run may have others, which could not be read.
	lacksPods bool
	// pod and record are the culprit's, or nil.
	pod    *finder.Pod
	record *archive.Record
	// shown is the attempt of the LastLines. isUnread says that a log may exist, and could not be read.
	shown    archive.Log
	isUnread bool
}

// Outline is one pod of a run, or one run of a scheduler. It has no outcome until it has ended.
type Outline struct {
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Outcome    string    `json:"outcome,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Cause      string    `json:"cause,omitempty"`
	// FailingLine is for the page.
	FailingLine *archive.FailingLine `json:"-"`
}

// LastLines are those of the container that failed.
type LastLines struct {
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	Container string    `json:"container"`
	// Attempt counts from 1. Earlier releases did not number them.
	Attempt int32 `json:"attempt,omitempty"`
	// From is the number of the first.
	From  int      `json:"from"`
	Lines []string `json:"lines"`
	// Colors has those of each line, for the page.
	Colors [][]logtext.Color `json:"-"`
	// Caveats say why these may not be the last that it printed.
	Caveats []string `json:"caveats,omitempty"`
}

// Numbered gives each line its number.
func (l *LastLines) Numbered() (lines []archive.Line) {
	for i, text := range l.Lines {
		lines = append(lines, archive.Line{Number: l.From + i, Text: text})
	}
	return lines
}

const (
	lastLines   = 10
	longestLine = 500
	maxRemarks  = 10
)

func outlineOf(r *archive.Record) Outline {
	outline := Outline{Name: r.Name, UID: r.UID, Outcome: r.Outcome, CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt, Cause: diagnose.Why(r)}
	outline.FailingLine = r.FailingLine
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

// NewStory has only what the record itself says.
func NewStory(record *archive.Record, events []archive.Event, eventsErr error) Story {
	story := Story{Culprit: diagnose.CulpritOf(record), Remarks: diagnose.Remarks(record), Timeline: timelineOf(record, events)}
	story.noteUnread("its Events", eventsErr)
	return story
}

func (e *Explainer) storyOfPod(ctx context.Context, pod *finder.Pod) (*archive.Record, Story) {
	record, events, err := e.DescribePod(ctx, pod)
	story := NewStory(record, events, err)
	e.addLastLines(ctx, &story, pod, record)
	return record, story
}

// AddCulprit readies the story of a pod for AddQuickAnswer. It reads the log only of one that is not saved.
func (e *Explainer) AddCulprit(ctx context.Context, story *Story, pod *finder.Pod, record *archive.Record) {
	story.suspects.pod = pod
	story.suspects.record = record
	if record.Signature == "" {
		e.addLastLines(ctx, story, pod, record)
	}
}

// storyOfRun lists the pods only of a run that did not succeed. It completes the run's record, as AddPods does.
func (e *Explainer) storyOfRun(ctx context.Context, run *archive.Record, events []archive.Event, eventsErr error) Story {
	story := NewStory(run, events, eventsErr)
	var withPods Story
	if run.Outcome == archive.Succeeded {
		e.AddPods(ctx, &withPods, run)
		story.Remarks = append(story.Remarks, withPods.Remarks...)
	} else {
		e.AddPods(ctx, &story, run)
	}
	return story
}

// AddPods adds a run's pods, and the last lines of its culprit. It gives the run's record the culprit and cause that the pods show.
func (e *Explainer) AddPods(ctx context.Context, story *Story, run *archive.Record) {
	// The story says what is missing, and a cluster with no archive misses nothing.
	var warnings []string
	collecting := e.Telling(func(notice finder.Notice) { warnings = append(warnings, notice.Text) })
	pods, err := collecting.PodsOfRun(ctx, run)
	if _, err := e.Archive(); !finder.IsOff(err) {
		story.Unread = append(story.Unread, warnings...)
		story.suspects.lacksPods = len(warnings) > 0
	}
	if err != nil && !finder.IsOff(err) {
		story.noteUnread("its pods", err)
		story.suspects.lacksPods = true
	}
	records := e.Diagnose(ctx, run, pods)
	story.Culprit = run.Culprit
	story.suspects.records = records
	for i, record := range records {
		story.Pods = append(story.Pods, outlineOf(record))
		story.addRemarks(record, run)
		if run.Culprit != nil && run.Culprit.UID == record.UID {
			e.addLastLines(ctx, story, pods[i], record)
		}
	}
}

func (s *Story) addRemarks(pod, run *archive.Record) {
	remarks := diagnose.Remarks(pod)
	// Its run has taken an evicted pod that exited with 0 for a success.
	if run.Outcome == archive.Succeeded && pod.EndedBy == archive.ByKubelet {
		remarks = append(remarks, pod.Cause)
	}
	for _, remark := range remarks {
		if len(s.Remarks) < maxRemarks {
			s.Remarks = append(s.Remarks, "pod "+pod.Name+": "+remark)
		}
	}
}

// addLastLines takes those of the story's culprit or, if that attempt printed nothing, of the latest before it that did.
func (e *Explainer) addLastLines(ctx context.Context, story *Story, pod *finder.Pod, record *archive.Record) {
	story.suspects.pod = pod
	story.suspects.record = record
	if record.Erased != nil && pod.Live == nil {
		return
	}
	var firstErr error
	attempts := diagnose.AttemptsUpTo(record, story.Culprit)
	for i, attempt := range attempts {
		hasStarted := !attempt.StartedAt.IsZero() || attempt.Size > 0
		if !hasStarted {
			continue
		}
		end, err := e.Excerpt(ctx, pod, finder.AttemptOf(attempt), logtext.Range{Count: lastLines})
		firstErr = cmp.Or(firstErr, err)
		if err != nil || len(end.Lines) == 0 {
			continue
		}
		story.LastLines = lastLinesOf(pod, attempt, end)
		story.suspects.shown = attempt
		if i > 0 {
			story.LastLines.Caveats = slices.Insert(story.LastLines.Caveats, 0, whyEarlier(attempt, firstErr))
		}
		break
	}
	if firstErr != nil {
		story.suspects.isUnread = errors.Is(firstErr, finder.ErrUnread) || errors.Is(firstErr, finder.ErrNoLogs)
		story.noteUnread("the log of container "+story.Culprit.Container, firstErr)
	}
}

func whyEarlier(shown archive.Log, laterErr error) string {
	name := "an earlier attempt"
	if shown.Attempt > 0 {
		name = fmt.Sprint("attempt ", shown.Attempt)
	}
	if laterErr != nil {
		return "the last attempt's log could not be read, so these lines are from " + name
	}
	return "the last attempt printed nothing, so these lines are from " + name
}

func lastLinesOf(pod *finder.Pod, attempt archive.Log, end finder.Excerpt) *LastLines {
	last := &LastLines{Pod: pod.Name, UID: pod.UID, Container: attempt.Container, Attempt: attempt.Attempt, From: end.Lines[0].Number}
	for _, line := range end.Lines {
		text, colors := line.Quote(longestLine)
		last.Lines = append(last.Lines, text)
		last.Colors = append(last.Colors, colors)
	}
	if end.Stored != nil {
		last.Caveats = end.Stored.Caveats()
	}
	return last
}

// LatestUnsuccessful returns at most n pods, oldest first.
func (s *Story) LatestUnsuccessful(n int) []Outline {
	pods := slices.DeleteFunc(slices.Clone(s.Pods), func(p Outline) bool { return p.Outcome == archive.Succeeded })
	return pods[max(len(pods)-n, 0):]
}
