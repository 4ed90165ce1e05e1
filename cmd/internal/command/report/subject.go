package report

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// subject is the argument: a workload, or something that leads to one.
type subject struct {
	stamp.Ref
	// isMadeUp is for a name that only reports have, such as Job/build-* or Group/team=payments.
	isMadeUp bool
}

var madeUp = regexp.MustCompile(`^([\w.-]+)/([\w.-]*[*=][\w.*-]*)$`)

func parseSubject(argument string) (subject, error) {
	parts := madeUp.FindStringSubmatch(argument)
	if parts != nil {
		return subject{Ref: stamp.Ref{Kind: finder.KindOf(parts[1], owners.Builtin()), Name: parts[2]}, isMadeUp: true}, nil
	}
	ref, err := flags.ParseObject(argument, owners.Builtin())
	return subject{Ref: ref}, err
}

// ask takes the subject for a workload's name first, unless it is a pod or a run.
func (s subject) ask(ctx context.Context, f *finder.Finder, q api.Query) (answer, error) {
	q.By = cmp.Or(q.By, report.BySignature)
	if s.isPodOrRun(f.Client.Rules()) {
		return s.askForMember(ctx, f, q)
	}
	q.Workload = s.String()
	result, err := ask(ctx, f, q)
	if err != nil || s.isMadeUp || !result.isEmpty() {
		return result, err
	}
	// An owner may have another above it, or group-by may have put its runs elsewhere.
	workload, err := f.WorkloadOf(ctx, s.Ref)
	if workload == "" || strings.EqualFold(workload, q.Workload) {
		return result, err
	}
	q.Workload = workload
	return ask(ctx, f, q)
}

func (s subject) isPodOrRun(rules *owners.Table) bool {
	return !s.isMadeUp && (s.Kind == stamp.Pod || rules.Rule(s.Kind).IsRun())
}

func (s subject) askForMember(ctx context.Context, f *finder.Finder, q api.Query) (answer, error) {
	workload, err := f.WorkloadOf(ctx, s.Ref)
	if err != nil {
		return answer{}, err
	}
	if workload == "" {
		advice := cmp.Or(f.Suggest(ctx, s.Ref), `; "podlapse report" lists the workloads`)
		return answer{}, fmt.Errorf("there is no %s in namespace %s, live or archived%s", s, f.Namespace, advice)
	}
	q.Workload = workload
	return ask(ctx, f, q)
}
