package verdict

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Describe puts the verdict that Decide gave for these inputs into a sentence
// that an operator can act on. It may hold users' text, unescaped.
func Describe(v Verdict, object *Object, facts Facts, now time.Time) string {
	if object.barred() != "" {
		return describeBarred(object)
	}
	e := newEvaluation(object, facts, now)
	if v.DryRunVerdict == nil {
		return e.describe(v) + e.describeTimeout(v)
	}
	switch would := *v.DryRunVerdict; {
	case would.Action == Delete:
		return "dry run; would be deleted now: " + e.describe(would)
	case would.timed():
		return "dry run; would be deleted at " + formatTime(would.DeleteAt) + ": " + e.describe(would)
	default:
		return "dry run; " + e.describe(would)
	}
}

func describeBarred(object *Object) string {
	const restamp = "the webhook is about to stamp it again"
	switch object.barred() {
	case ReasonMirror:
		return "a mirror pod belongs to its kubelet"
	case ReasonTerminating:
		return "already terminating"
	case ReasonUnstamped:
		if object.IsRun() {
			return "no stamp; a run gets one only with the chart's runs.enabled, in a namespace that has opted in"
		}
		return "no stamp; a pod gets one once its namespace has the label " + stamp.EnabledLabel + "=true"
	case ReasonStampUnreadable:
		return "the stamp is unreadable: " + object.note() + "; " + restamp
	case ReasonAdopted:
		return fmt.Sprintf("adopted by %s since it was stamped; %s", object.Owner(), restamp)
	case ReasonStampOutdated:
		return "its settings changed while the webhook was down; " + restamp
	case ReasonNotWatched:
		if object.IsRun() {
			return fmt.Sprintf("the label %s is %s, which does not match its stamp; %s", stamp.ReapRunLabel, object.note(), restamp)
		}
		return fmt.Sprintf("the label %s is %s, so the reaper does not watch the pod; %s", stamp.ReapLabel, object.note(), restamp)
	case ReasonNoOwnerRule:
		return fmt.Sprintf("no rule says when a %s has finished; add one with --owner-rules", object.note())
	}
	switch {
	case object.note() != "":
		return object.note()
	case object.Owner().Exists():
		return fmt.Sprintf("%s is not eligible under owners, from %s", object.Owner(), object.Source(stamp.KeyOwners))
	}
	return fmt.Sprintf("a pod with no owner is not eligible under owners, from %s", object.Source(stamp.KeyOwners))
}

func (e *evaluation) describe(v Verdict) string {
	switch v.Reason {
	case ReasonDelay:
		return e.ending() + e.setting(v.Rule)
	case ReasonMinDelay:
		if written := e.object.lastStatusWrite(); written.Sub(e.limitStart()) > time.Minute {
			return fmt.Sprintf("%sits status was written %s ago; %s", e.ending(), age(e.now.Sub(written)), e.setting(v.Rule))
		}
		return e.ending() + e.setting(v.Rule)
	case ReasonMaxDelay:
		return e.ending() + e.overruled() + e.setting(v.Rule)
	case ReasonUnarchived:
		what := "its logs"
		if e.object.IsRun() {
			what = "it"
		}
		if v.Action == Delete {
			return fmt.Sprintf("the archiver did not save %s in time; %s", what, e.setting(v.Rule))
		}
		return fmt.Sprintf("the archiver has not saved %s yet; %s; %s", what, e.setting(stamp.KeyArchive), e.setting(v.Rule))
	case ReasonOverCap:
		return fmt.Sprintf("%d newer %ss in its group; %s", e.facts.Rank.Finished, e.object.Noun(), e.setting(v.Rule))
	case ReasonKeepCount:
		return e.describeKeepCount(v.Rule)
	case ReasonStuckPending:
		return "stuck in Pending; " + e.setting(v.Rule)
	case ReasonMaxLifetime:
		return fmt.Sprintf("created %s ago; %s", age(e.now.Sub(e.object.created.time())), e.setting(v.Rule))
	case ReasonHeld:
		return e.describeHold(v)
	case ReasonHoldUnreadable:
		return stamp.HoldAnnotation + ` is unreadable; write "true", "false" or an RFC 3339 time`
	case ReasonNotFinished:
		if e.object.is(creatingContainers) {
			return "has not finished; in ContainerCreating a missing ConfigMap looks like a slow pull, " +
				"so only max-lifetime removes it, not pending-delay"
		}
		return "has not finished"
	case ReasonPaused:
		return fmt.Sprintf("its namespace is paused; to resume, remove the label %s", stamp.PausedLabel)
	case ReasonOptedOut:
		return fmt.Sprintf("its namespace has not opted in; to resume, label it %s=true", stamp.EnabledLabel)
	case ReasonStampOutdated:
		return "its namespace's settings have changed, and the webhook has yet to bring its stamp up to date"
	case ReasonWebhookBehind:
		return `due, but an edit may have yet to reach its stamp, since the webhook is down or behind; see "podlapse status"`
	case ReasonCopyUnconfirmed:
		if v.Action == Delete {
			return "no archiver confirmed its copy in time; " + e.setting(stamp.KeyArchiveTimeout)
		}
		return `due, but no archiver has confirmed that its copy still exists; see "podlapse status"`
	case ReasonNotInstalled:
		return `podlapse is not installed; "podlapse plan --resolve" shows what it would do`
	case ReasonNamespaceUnread:
		return "its namespace cannot be read, and may be paused"
	case ReasonTerminating:
		return "its delete was cut off halfway; if it stays, the delete is sent again"
	case ReasonTimeUnknown:
		return "its clock starts when the reaper first sees it; " + e.setting(v.Rule)
	case ReasonInvalidSetting:
		return e.policy.Invalid
	case ReasonNotSelected:
		return "its labels do not match " + e.setting(v.Rule)
	case ReasonStrategy, ReasonDelayNever:
		return e.setting(v.Rule)
	case ReasonDaemonSet, ReasonEmptyDir, ReasonNoController:
		return e.describeFilters()
	}
	if v.Reason == ReasonOwnerUnreadable && e.policy.KeptByUnread() {
		return e.describeUnread()
	}
	if e.object.IsRun() || v.Reason == ReasonPodsLeft {
		return e.describeRun(v)
	}
	return e.describeOwner(v)
}

func (e *evaluation) describeUnread() string {
	if e.object.is(orphaned) {
		return fmt.Sprintf("podlapse could not read %s, which may have said Never; to let the pod go, annotate it %s=*",
			e.policy.Unread, stamp.KeyOwners.Annotation())
	}
	return fmt.Sprintf("podlapse may not read %s, which may say Never", e.policy.Unread)
}

func (e *evaluation) describeOwner(v Verdict) string {
	if v.Reason == ReasonUnacknowledged && e.object.launcher() != nil && !e.object.is(trackedByJob) {
		return e.describeLauncher()
	}
	if kind := e.facts.UnseenRuns.Kind; kind != "" && e.facts.Owner.State > owners.Unconfirmed && e.facts.Run.State > owners.Unconfirmed {
		return fmt.Sprintf("its run may be held, and the kind %s has not been read", kind)
	}
	subject := e.object.Owner()
	if e.object.run().Exists() && e.facts.Run.State <= owners.Unconfirmed && e.facts.Owner.State != owners.Unreadable {
		subject = e.object.run()
	}
	switch v.Reason {
	case ReasonOwnerUnreadable:
		return fmt.Sprintf("%s cannot be read", subject)
	case ReasonOwnerUnconfirmed:
		return fmt.Sprintf("%s has not been read yet", subject)
	case ReasonNoOwnerRule:
		return fmt.Sprintf("no rule for %s; add one with --owner-rules, or set %s=false", subject.Kind, stamp.KeyWaitForOwner.Annotation())
	case ReasonRunActive:
		if v.timed() {
			return e.describeOldFinish(e.object.run())
		}
		return fmt.Sprintf("%s has not finished; %s", e.object.run(), e.setting(v.Rule))
	case ReasonRunFailed:
		if e.facts.Run.State == owners.Ended {
			return fmt.Sprintf("%s ended without showing success; %s", e.object.run(), e.setting(v.Rule))
		}
		return fmt.Sprintf("%s failed; %s", e.object.run(), e.setting(v.Rule))
	case ReasonRunGone:
		return "its owner is gone, and with it the proof of success; " + e.setting(v.Rule)
	}
	switch {
	case !subject.Exists():
		return "the Job controller has not recorded the result yet"
	case e.await() != nil:
		return fmt.Sprintf("a controller still reads the pods of %s: %s", e.object.Owner(), describeAwait(e.await()))
	case v.timed() && e.predates(e.facts.Owner):
		return e.describeOldFinish(e.object.Owner())
	case v.timed():
		return fmt.Sprintf("%s recorded the result %s ago, and its controller gets %s to see that",
			e.object.Owner(), age(e.now.Sub(e.recordedAt())), stamp.After(e.object.grace()))
	}
	return fmt.Sprintf("%s has not recorded the result yet", subject)
}

func (e *evaluation) describeOldFinish(owner stamp.Ref) string {
	return fmt.Sprintf(
		"%s finished before this pod was created, so it may be running again; that finish counts %s after the pod's",
		owner,
		stamp.After(confirmAfter),
	)
}

func (e *evaluation) describeHold(v Verdict) string {
	switch {
	case e.facts.RunHold.Active(e.now) && e.hold() == e.facts.RunHold.Hold && v.Action != Delete:
		return fmt.Sprintf(`%[1]s is held; run "podlapse release %[1]s" to let it go`, e.facts.RunHold.Run)
	case !v.timed():
		return `held; run "podlapse release" to let it go`
	case v.Action == Delete:
		return "its hold ended at " + formatTime(v.DeleteAt)
	}
	return "held until " + formatTime(v.DeleteAt)
}

func (e *evaluation) describeKeepCount(rule stamp.Key) string {
	if delay := e.delayed(); e.now.Before(delay.DeleteAt) {
		return fmt.Sprintf("%s; then %s", e.setting(delay.Rule), e.setting(rule))
	}
	return "among the newest of its group; " + e.setting(rule)
}

func (e *evaluation) describeFilters() string {
	var texts []string
	for _, f := range e.findings() {
		if f.Severity != Warning {
			texts = append(texts, f.Text)
		}
	}
	return strings.Join(texts, "; ")
}

// overruled names what max-delay cuts short, where users would not guess it.
func (e *evaluation) overruled() string {
	switch {
	case e.hold().Active(e.now):
		return "held, but "
	case e.policy.Invalid != "":
		return "a setting is invalid, but "
	case e.policy.KeptByUnread():
		return e.policy.Unread + " cannot be read, but "
	}
	return ""
}

// ending says how and when the pod ended, and what restarted its clock.
func (e *evaluation) ending() string {
	finish, _ := e.object.FinishTime(e.facts.FirstSeen)
	how := strings.ToLower(e.object.outcome.String())
	if e.object.note() == "Evicted" {
		how = "evicted"
	} else if e.object.note() != "" && !e.object.IsRun() {
		how += " (" + e.object.note() + ")"
	}
	text := fmt.Sprintf("%s %s ago", how, age(e.now.Sub(finish)))
	switch start := e.delayStart(); {
	case !start.After(finish):
	case start.Equal(e.object.stampedAt.time()):
		text += fmt.Sprintf(", stamped %s ago", age(e.now.Sub(start)))
	default:
		text += fmt.Sprintf(", %s finished %s ago", e.object.run(), age(e.now.Sub(start)))
	}
	return text + "; "
}

// setting returns a setting with its value and, unless built in, its source.
func (e *evaluation) setting(key stamp.Key) string {
	if e.object.IsRun() {
		key = key.ForRuns()
	}
	text := string(key) + " " + e.policy.Value(key.ForPods())
	if source := e.object.Source(key); source != stamp.SourceBuiltIn {
		text += ", from " + string(source)
	}
	return text
}

func formatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func age(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }
