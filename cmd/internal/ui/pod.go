package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

type podView struct {
	subject
	ContainerChoices, AttemptChoices []choice
	Pane                             *logPane
}

func (p *podView) frame() frame {
	return frame{template: "pod", Title: p.Name, Above: p.above, IsLog: true}
}

func (v *visit) pod(ref stamp.Ref) (view, error) {
	pod, err := v.finder.Named(v.ctx, ref.Name, ref.UID)
	if err != nil {
		return nil, err
	}
	record, events, err := v.finder.DescribePod(v.ctx, pod)
	story := explain.NewStory(record, events, err)
	var live kube.Object
	if pod.Live != nil {
		live = pod.Live
	}
	// The script takes only the lines from the pages that it loads.
	if hasFailed(record) && v.parameter("part") == "" {
		explainer := v.explainer()
		explainer.AddCulprit(v.ctx, &story, pod, record)
		explainer.AddQuickAnswer(v.ctx, &story, record, live)
	}
	attempt, err := v.attemptOf(pod, record)
	if err != nil {
		return nil, err
	}
	p := &podView{subject: v.subjectOf(record, story, live, pod.IsGone)}
	p.addChoices(pod, attempt)
	p.Pane, err = v.logPane(pod, record, attempt)
	if err != nil {
		return nil, err
	}
	p.Commands = append(p.Commands, v.commandOn("explain", record.Ref()), v.commandOn("logs", record.Ref(), p.Pane.flags()...))
	return p, nil
}

// previousAttempt stands for one that has no number, as in the records of earlier releases.
const previousAttempt = "previous"

// attemptOf is the one in the address, or else the culprit.
func (v *visit) attemptOf(pod *finder.Pod, record *archive.Record) (finder.Attempt, error) {
	all, usual := pod.Containers()
	attempt := finder.Attempt{Container: v.parameter("container")}
	blamed := diagnose.AttemptsUpTo(record, diagnose.CulpritOf(record))
	var blamedNumber int32
	switch {
	case attempt.Container != "" && !slices.Contains(all, attempt.Container):
		return attempt, fmt.Errorf("%w container %s in pod %s", finder.ErrNotFound, stamp.Quote(attempt.Container), pod.Name)
	case attempt.Container != "":
	case len(blamed) > 0:
		attempt.Container = blamed[0].Container
		blamedNumber = attemptToShow(blamed)
	default:
		attempt.Container = usual[0]
	}
	if v.parameter("attempt") == previousAttempt {
		attempt.Previous = true
		return attempt, nil
	}
	number, err := v.number("attempt")
	attempt.Number = cmp.Or(int32(number), blamedNumber)
	attempt.Previous = attempt.Number == 0 && pod.ShowsPrevious(attempt.Container)
	return attempt, err
}

// attemptToShow passes over those that are known to be empty. It is zero for the last attempt, which a reader may follow.
func attemptToShow(blamed []archive.Log) int32 {
	mayHaveText := func(log archive.Log) bool { return log.State == "" || log.Size > 0 }
	shown := blamed[max(slices.IndexFunc(blamed, mayHaveText), 0)]
	if !shown.Previous && !shown.Earlier {
		return 0
	}
	return shown.Attempt
}

// attemptParameter is empty for a last attempt that has no number.
func attemptParameter(number int32, previous bool) string {
	switch {
	case number > 0:
		return strconv.Itoa(int(number))
	case previous:
		return previousAttempt
	}
	return ""
}

func isAttempt(log archive.Log, a finder.Attempt) bool {
	if a.Number > 0 {
		return log.Container == a.Container && log.Attempt == a.Number
	}
	return log.Container == a.Container && log.Previous == a.Previous && !log.Earlier
}

func (p *podView) addChoices(pod *finder.Pod, shown finder.Attempt) {
	base := podLink(p.Namespace, p.Name, p.UID)
	containers, _ := pod.Containers()
	for _, name := range containers {
		last, _ := p.Log(name, false)
		p.ContainerChoices = append(p.ContainerChoices,
			choice{Text: name, Link: base.With("container", name), Current: name == shown.Container, Failed: diagnose.HasFailed(last)})
	}
	for _, log := range p.AllLogs() {
		if log.Container != shown.Container {
			continue
		}
		parameter := attemptParameter(log.Attempt, log.Previous)
		text := "last attempt"
		if parameter != "" {
			text = "attempt " + parameter
		}
		target := base.With("container", log.Container).With("attempt", parameter)
		p.AttemptChoices = append(p.AttemptChoices,
			choice{Text: text, Link: target, Current: isAttempt(log, shown), Failed: diagnose.HasFailed(log)})
	}
}
