package ui

import (
	"slices"
	"strings"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// subject is what the pages of a pod and of a run have in common.
type subject struct {
	*archive.Record
	explain.Story
	Why string
	// Verdict is nil for what is not live.
	Verdict *verdictRow
	// Place says where the page has its facts from.
	Place    string
	Commands []string
	// Kept says until when the archive keeps its copy.
	Kept  string
	above []choice
}

// subjectOf takes live as nil for what only the archive has.
func (v *visit) subjectOf(record *archive.Record, story explain.Story, live kube.Object, isGone bool) subject {
	s := subject{Record: record, Story: story, Why: diagnose.Why(record), above: v.above(record)}
	if record.Expiry != nil {
		s.Kept = record.Expiry.Summary(v.now)
	}
	argument := argumentFor(record.Ref())
	logs := []string{"logs", argument}
	explains := []string{"explain", argument}
	switch {
	case live == nil && !isGone:
		s.Place = "From the archive"
	case live == nil:
		s.Place = "Gone from the cluster, and read from the archive"
	default:
		s.Place = "Still in the cluster"
		result, err := v.explainer().Verdict(v.ctx, record.Ref().Kind, live.DeepCopyObject().(kube.Object))
		if err != nil {
			v.warnings.add("When it goes could not be found out: " + err.Error())
			break
		}
		s.Verdict = verdictOf(result)
		if result.Object.Hold().Active(result.Now) {
			s.Commands = append(s.Commands, v.command("release", argument))
		} else if _, err := stamp.Read(record.Ref().Kind, live); err == nil {
			s.Commands = append(s.Commands, v.command("hold", argument, "--for", "3d"))
		}
	}
	if live == nil && record.Expiry != nil && record.Erased == nil {
		s.Commands = append(s.Commands, v.holdOfCopy(record))
	}
	if live == nil {
		// A later one may have taken its name.
		logs = append(logs, "--uid", string(record.UID))
		explains = append(explains, "--uid", string(record.UID))
	} else if record.Outcome == "" {
		logs = append(logs, "-f")
	}
	s.Commands = append(s.Commands, v.command(explains...), v.command(logs...))
	return s
}

// holdOfCopy offers the command that changes whether what has gone is held.
func (v *visit) holdOfCopy(record *archive.Record) string {
	if record.Expiry.Held {
		return v.command("release", argumentFor(record.Ref()), "--uid", string(record.UID))
	}
	return v.command("hold", argumentFor(record.Ref()), "--uid", string(record.UID), "--for", "90d")
}

func argumentFor(ref stamp.Ref) string {
	if ref.Kind == owners.Pod {
		return ref.Name
	}
	return strings.ToLower(ref.Kind.GroupKind().Kind) + "/" + ref.Name
}

// above leads to a record's workload, and to the runs that it is under.
func (v *visit) above(record *archive.Record) (pages []choice) {
	workload := report.WorkloadOf(record, v.Rules)
	for _, owner := range slices.Backward(record.Owners) {
		if v.Rules.Rule(owner.Kind).IsRun() {
			pages = append(pages, choice{Text: owner.String(), Link: objectLink(v.Rules, v.namespace, owner)})
		}
	}
	if workload == record.Ref().String() || len(pages) > 0 && pages[0].Text == workload {
		return pages
	}
	return slices.Insert(pages, 0, choice{Text: workload, Link: workloadLink(v.namespace, workload)})
}
