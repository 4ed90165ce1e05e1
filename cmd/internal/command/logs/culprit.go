package logs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

// nameCulprit says which log of a run to read, unless that was the only one. It comes last, where it is not scrolled away.
func (p *printer) nameCulprit(ctx context.Context, asked stamp.Ref, pods []*finder.Pod) {
	ref, isOneRun := runOf(asked, pods, p.finder)
	mayHaveFailed := slices.ContainsFunc(pods, func(pod *finder.Pod) bool { return pod.Outline().Outcome != archive.Succeeded })
	if !isOneRun || !mayHaveFailed {
		return
	}
	run := diagnosed(ctx, p.finder, ref)
	if run == nil || run.Culprit == nil {
		return
	}
	culprit := run.Culprit
	shown, _ := p.containersOf(pods[0]) // print has reported the error.
	if len(pods) == 1 && pods[0].UID == culprit.UID && slices.Equal(shown, []string{culprit.Container}) {
		return
	}
	if culprit.Pod == "" {
		output.Linef(p.stderr, "%s: %s", ref, run.Cause)
		return
	}
	output.Linef(p.stderr, "the culprit of %s is %s: %s", ref, strings.TrimSuffix("pod/"+culprit.Pod+"/"+culprit.Container, "/"), run.Cause)
}

// runOf returns the run that was asked for or, for a scheduler, the one that has all the pods.
func runOf(asked stamp.Ref, pods []*finder.Pod, f *finder.Finder) (run stamp.Ref, isOneRun bool) {
	rules := f.Client.Rules()
	if !asked.Exists() || asked.Kind == stamp.Pod {
		return run, false
	}
	for i, pod := range pods {
		its := pod.Owner(asked)
		if !rules.Rule(asked.Kind).IsRun() {
			its, _ = report.RunOf(stamp.Ref{}, pod.Owners, rules)
		}
		if i > 0 && its != run {
			return run, false
		}
		run = its
	}
	return run, run.Exists()
}

// diagnosed returns nil for a run that cannot be read. The logs do not depend on it.
func diagnosed(ctx context.Context, f *finder.Finder, ref stamp.Ref) *archive.Record {
	run, err := f.Telling(nil).NamedRun(ctx, ref)
	if err != nil {
		return nil
	}
	return run.Record
}

// withCause adds to the error for a run with no pod why it has none.
func (o *options) withCause(ctx context.Context, f *finder.Finder, asked stamp.Ref, err error) error {
	if asked.Kind == stamp.Pod || !f.Client.Rules().Rule(asked.Kind).IsRun() {
		return err
	}
	asked.UID = o.choice.UID
	run := diagnosed(ctx, f, asked)
	if run == nil || run.Cause == "" {
		return err
	}
	return fmt.Errorf("%w; its cause is: %s", err, output.Safe(run.Cause))
}
