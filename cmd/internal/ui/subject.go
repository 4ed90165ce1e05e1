package ui

import (
	"cmp"
	"slices"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// subject is what the pages of a pod and of a run have in common.
type subject struct {
	*archive.Record
	explain.Story
	Why string
	// Novelty says whether the failure is new, and Success which run passed last. SuccessLink leads to that, or is nil.
	Novelty, Success string
	SuccessLink      *link
	// FailingLink leads to the failing line in its log.
	FailingLink link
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
	v.warnings.add(story.Unread...)
	if record.Expiry != nil {
		s.Kept = record.Expiry.Summary(v.now)
	}
	v.addHistory(&s)
	if line := record.FailingLine; line != nil && story.Culprit != nil {
		pod := podLink(v.namespace, cmp.Or(story.Culprit.Pod, record.Name), cmp.Or(story.Culprit.UID, record.UID))
		log := pod.With("container", story.Culprit.Container)
		attempt := cmp.Or(line.Attempt, story.Culprit.Attempt)
		s.FailingLink = log.With("attempt", attemptParameter(attempt, false)).withNumber("line", line.Number)
	}
	switch {
	case live != nil:
		s.Place = "Still in the cluster"
		v.addVerdict(&s, live)
	case isGone:
		s.Place = "Gone from the cluster, and read from the archive"
	default:
		s.Place = "From the archive"
	}
	if live == nil && record.Expiry != nil && record.Erased == nil {
		s.Commands = append(s.Commands, v.holdCommand(record.Ref(), record.Expiry.Held, "90d"))
	}
	return s
}

func (v *visit) addHistory(s *subject) {
	if s.Seen == nil {
		return
	}
	s.Novelty = s.DescribeSeen(v.now)
	s.Success = s.DescribeSuccess()
	if s.LastSuccess != nil {
		s.SuccessLink = new(objectLink(v.Rules, v.namespace, s.LastSuccess.Ref))
	}
}

func (v *visit) addVerdict(s *subject, live kube.Object) {
	ref := s.Ref()
	result, err := v.explainer().Verdict(v.ctx, ref.Kind, live.DeepCopyObject().(kube.Object))
	if err != nil {
		v.warnings.add("When it goes could not be found out: " + err.Error())
		return
	}
	s.Verdict = verdictOf(result)
	isHeld := result.Object.Hold().Active(result.Now)
	if _, err := stamp.Read(ref.Kind, live); err == nil || isHeld {
		s.Commands = append(s.Commands, v.holdCommand(ref, isHeld, "3d"))
	}
}

// holdCommand is the one that changes whether something is held.
func (v *visit) holdCommand(ref stamp.Ref, isHeld bool, length string) string {
	if isHeld {
		return v.commandOn("release", ref)
	}
	return v.commandOn("hold", ref, "--for", length)
}

// above leads to a record's workload, and to the runs that it is under.
func (v *visit) above(record *archive.Record) (pages []choice) {
	if v.Cluster != nil && !record.IsRun() {
		record = v.finder.WithAllOwners(v.ctx, record)
	}
	for _, owner := range slices.Backward(record.Owners) {
		if v.Rules.Rule(owner.Kind).IsRun() {
			pages = append(pages, choice{Text: owner.String(), Link: objectLink(v.Rules, v.namespace, owner)})
		}
	}
	workload := report.WorkloadOf(record, v.Rules)
	first := choice{Text: workload, Link: workloadLink(v.Rules, v.namespace, workload)}
	if first.Link.Get("view") == allRuns {
		first.Text = "All runs of " + workload
	}
	return slices.Insert(pages, 0, first)
}
