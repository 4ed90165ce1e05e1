package verdict

import (
	"errors"
	"fmt"
	"unique"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func observeRun(kind stamp.Kind, run Whole, rules *owners.Table) *Object {
	rule := rules.Rule(kind)
	d := draft{
		object: &Object{created: instantOf(run.GetCreationTimestamp().Time), ack: owners.AckGiven},
		common: common{namespace: run.GetNamespace(), kind: kind, grace: rule.Grace()},
		owner:  stamp.RefTo(stamp.OwnerOf(run.GetOwnerReferences())),
	}
	status := OwnerStatus(rule, run)
	d.object.outcome = map[owners.State]Outcome{owners.Succeeded: Succeeded, owners.Failed: Failed, owners.Ended: Ended}[status.State]
	d.readSince(status.FinishedAt, rule.RecordedAt(run))
	if !status.FinishedAt.IsZero() {
		d.object.finish = FinishRunStatus
	}
	d.readHold(run)
	d.object.set(hasFinalizers, len(run.GetFinalizers()) > 0)
	s := d.readRunStamp(run, rules)
	if s != nil {
		policy := s.Policy
		policy.From = stamp.Sources{}
		series := seriesOf(s, d.owner, rule, run)
		if series == "" {
			// Such runs are unrelated, so a burst of them must not cut another's delay short.
			policy.MaxFinished = 0
		}
		d.common.policy = unique.Make(policy)
		d.common.await = rule.Awaited(run)
		d.common.archiveSince = instantOf(s.ArchiveSince)
		d.readMark(s, run.GetAnnotations()[stamp.ArchivedAnnotation] == stamp.RunMark(run.GetUID(), status.FinishedAt))
		d.object.stampedAt = instantOf(s.StampedAt)
		d.slot = rules.Rule(d.owner.Kind).Slot(run)
		d.object.set(needsSchedule, rules.Rule(d.owner.Kind).KeepsSchedule())
		if d.object.Finished() && s.Reap() != stamp.ReapNever {
			// The kind comes first, so that no group holds both runs and pods.
			d.group = string(kind) + " " + series
		}
	}
	return d.done(run)
}

func (d *draft) readRunStamp(run Whole, rules *owners.Table) *stamp.Stamp {
	kind := d.common.kind
	s, err := stamp.Read(kind, run)
	if err == nil {
		d.common.shorter = s.Shorter
	}
	operator := rules.Operator(run)
	finalizer := rules.Rule(kind).KeptBy(run)
	tool := rules.ManagedBy(kind, run.GetNamespace(), run)
	switch label := run.GetLabels()[stamp.ReapRunLabel]; {
	case run.GetDeletionTimestamp() != nil:
		d.bar(ReasonTerminating, "")
	case operator != "":
		d.bar(ReasonOwned, fmt.Sprintf("it belongs to %s, which may create it again; it goes with that owner", operator))
	case errors.Is(err, stamp.ErrUnstamped):
		d.bar(ReasonUnstamped, "")
	case err != nil:
		d.bar(ReasonStampUnreadable, err.Error())
	case d.owner.Exists() && d.owner.UID != s.Owner.UID:
		d.bar(ReasonAdopted, "")
	case s.Outdated(run):
		d.bar(ReasonStampOutdated, "")
	case !covers(stamp.Reap(label), s.Reap(), true):
		d.bar(ReasonNotWatched, stamp.Quote(label))
	case s.LeftOutBy != "":
		d.bar(ReasonIneligible, fmt.Sprintf("left out by %s %s, from %s", stamp.KeyRunKinds, s.LeftOutBy, s.From.Of(stamp.KeyRunKinds)))
	case tool != "" && !s.GitOps:
		d.bar(ReasonIneligible, comesBack(tool))
	case finalizer != "":
		d.bar(ReasonFinalizer, fmt.Sprintf("under the finalizer %s, a delete would destroy what it has stored", finalizer))
	default:
		d.object.from = unique.Make(s.From)
		return s
	}
	return nil
}

// seriesOf names what a run shares with the others of its group. It is empty for one that has no template.
func seriesOf(s *stamp.Stamp, scheduler stamp.Ref, rule *owners.Rule, run Whole) string {
	if scheduler.Exists() {
		return string(scheduler.UID)
	}
	if value := run.GetLabels()[s.GroupBy]; value != "" {
		return s.GroupBy + "=" + value
	}
	return rule.Template(run)
}
