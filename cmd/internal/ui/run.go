package ui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/stamp"
)

// shownPods bounds a run's time axis. Those that succeeded are the first to be left out.
const shownPods = 300

type runView struct {
	subject
	// HasNoRecord says that only its pods are known.
	HasNoRecord bool
	Lanes       []lane
	From, To    time.Time
	// Tail is the end of the log of the container that failed.
	Tail    []logLine
	TailLog link
	Search  link
	// CulpritPod is set if the culprit's pod was found.
	CulpritPod link
}

// lane is a pod on the time axis, with its lengths as shares of that.
type lane struct {
	explain.Outline
	Link     link
	X, Width float64
}

func (r *runView) frame() frame {
	return frame{template: "run", Title: r.Ref().String(), Above: r.above}
}

func (v *visit) run(ref stamp.Ref) (view, error) {
	run, err := v.finder.NamedRun(v.ctx, ref)
	hasNoRecord := err != nil
	if hasNoRecord {
		run = v.finder.RunByItsPods(v.ctx, ref)
	}
	if run == nil {
		return nil, err
	}
	if hasNoRecord && !errors.Is(err, finder.ErrNotFound) && !finder.IsOff(err) {
		v.warnings.add("The run itself could not be read: " + err.Error())
	}
	story := explain.NewStory(run.Record, run.Events, run.EventsErr)
	explainer := v.explainer()
	explainer.AddPods(v.ctx, &story, run.Record)
	if !hasNoRecord && hasFailed(run.Record) {
		explainer.AddQuickAnswer(v.ctx, &story, run.Record, run.Live)
	}
	r := &runView{subject: v.subjectOf(run.Record, story, run.Live, run.IsGone), HasNoRecord: hasNoRecord}
	if hasNoRecord {
		r.Place = "Known only by its pods"
	}
	r.Search = namespaceLink(v.namespace).child("search").With("of", argumentFor(ref))
	r.Search = r.Search.With("since", fmt.Sprintf("%dd", v.now.Sub(run.CreatedAt)/day+1))
	v.addLanes(r)
	if culprit := story.Culprit; culprit != nil && culprit.UID != "" {
		r.CulpritPod = podLink(v.namespace, culprit.Pod, culprit.UID)
	}
	// The command knows no run that has no record.
	if !hasNoRecord {
		r.Commands = append(r.Commands, v.commandOn("explain", run.Ref()))
	} else if last := story.LastLines; last != nil {
		r.Commands = append(r.Commands, v.commandOn("explain", stamp.Ref{Kind: stamp.Pod, Name: last.Pod, UID: last.UID}))
	}
	var flags []string
	if run.Live != nil && run.Outcome == "" {
		flags = []string{"-f"}
	}
	r.Commands = append(r.Commands, v.commandOn("logs", run.Ref(), flags...))
	if last := story.LastLines; last != nil {
		v.addTail(r, last)
	}
	return r, nil
}

func (v *visit) addTail(r *runView, last *explain.LastLines) {
	r.TailLog = podLink(v.namespace, last.Pod, last.UID).With("container", last.Container)
	if last.Attempt > 0 && r.Story.Culprit.Attempt != 1 {
		r.TailLog = r.TailLog.With("attempt", attemptParameter(last.Attempt, false))
	}
	var pen pen
	for i, text := range last.Lines {
		line := logLine{Number: last.From + i, Spans: slices.Values(pen.paint(text, last.Colors[i]))}
		line.Link = r.TailLog.withNumber("line", line.Number)
		line.IsFailing = r.FailingLine != nil && r.FailingLine.Number == line.Number
		r.Tail = append(r.Tail, line)
	}
}

func (v *visit) addLanes(r *runView) {
	r.From = r.CreatedAt
	r.To = r.FinishedAt
	for _, pod := range r.Pods {
		if pod.CreatedAt.Before(r.From) {
			r.From = pod.CreatedAt
		}
		if end := cmp.Or(pod.FinishedAt, v.now); end.After(r.To) {
			r.To = end
		}
	}
	pods := r.Pods
	if len(pods) > shownPods {
		pods = r.LatestUnsuccessful(shownPods)
	}
	if len(pods) == 0 {
		pods = r.Pods[max(len(r.Pods)-shownPods, 0):]
	}
	const leastWidth = 0.008
	whole := float64(max(r.To.Sub(r.From), time.Second))
	for _, pod := range pods {
		width := max(float64(cmp.Or(pod.FinishedAt, v.now).Sub(pod.CreatedAt))/whole, leastWidth)
		x := min(float64(pod.CreatedAt.Sub(r.From))/whole, 1-width)
		r.Lanes = append(r.Lanes, lane{Outline: pod, Link: podLink(v.namespace, pod.Name, pod.UID), X: x, Width: width})
	}
}
