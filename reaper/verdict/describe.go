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
func Describe(v Verdict, pod *Pod, facts Facts, now time.Time) string {
	if pod.barred() != "" {
		return describeBarred(pod)
	}
	t := newTrial(pod, facts, now)
	if v.Rehearsal == nil {
		return t.describe(v)
	}
	switch would := *v.Rehearsal; {
	case would.Action == Delete:
		return "dry run; would be deleted now: " + t.describe(would)
	case would.timed():
		return "dry run; would be deleted at " + formatTime(would.DeleteAt) + ": " + t.describe(would)
	default:
		return "dry run; " + t.describe(would)
	}
}

func describeBarred(pod *Pod) string {
	const restamp = `run "podlapse restamp"`
	switch pod.barred() {
	case ReasonMirror:
		return "a mirror pod belongs to its kubelet"
	case ReasonTerminating:
		return "already terminating"
	case ReasonUnstamped:
		return "no stamp; label the namespace " + stamp.EnabledLabel + "=true, then " + restamp
	case ReasonStampUnreadable:
		return "the stamp is unreadable: " + pod.note() + "; " + restamp
	case ReasonAdopted:
		return fmt.Sprintf("adopted by %s since it was stamped; %s", pod.Owner(), restamp)
	case ReasonNotWatched:
		return fmt.Sprintf("the label %s is %s, so the reaper does not watch the pod; %s", stamp.ReapLabel, pod.note(), restamp)
	case ReasonNoOwnerRule:
		return fmt.Sprintf("no rule says when a %s has finished; add one with --owner-rules", pod.note())
	}
	switch {
	case pod.note() != "":
		return pod.note()
	case pod.Owner().Exists():
		return fmt.Sprintf("%s is not eligible under owners, from %s", pod.Owner(), pod.Source(stamp.KeyOwners))
	}
	return fmt.Sprintf("a pod with no owner is not eligible under owners, from %s", pod.Source(stamp.KeyOwners))
}

func (t *trial) describe(v Verdict) string {
	switch v.Reason {
	case ReasonDelay, ReasonMinDelay:
		return t.ending() + t.setting(v.Rule)
	case ReasonMaxDelay:
		return t.ending() + t.overruled() + t.setting(v.Rule)
	case ReasonOverCap:
		return fmt.Sprintf("%d newer pods in its group; %s", t.facts.Rank.Finished, t.setting(v.Rule))
	case ReasonKeepCount:
		return t.describeKeepCount(v.Rule)
	case ReasonStuckPending:
		return "stuck in Pending; " + t.setting(v.Rule)
	case ReasonMaxLifetime:
		return fmt.Sprintf("created %s ago; %s", age(t.now.Sub(t.pod.created.time())), t.setting(v.Rule))
	case ReasonHeld:
		return t.describeHold(v)
	case ReasonHoldUnreadable:
		return stamp.HoldAnnotation + ` is unreadable; write "true", "false" or an RFC 3339 time`
	case ReasonNotFinished:
		return "has not finished"
	case ReasonTimeUnknown:
		return "its clock starts when the reaper first sees it; " + t.setting(v.Rule)
	case ReasonInvalidSetting:
		return t.policy.Invalid
	case ReasonNotSelected:
		return "its labels do not match " + t.setting(v.Rule)
	case ReasonStrategy, ReasonDelayNever:
		return t.setting(v.Rule)
	case ReasonDaemonSet, ReasonEmptyDir, ReasonNoController:
		return t.describeFilters()
	default:
		return t.describeOwner(v)
	}
}

func (t *trial) describeOwner(v Verdict) string {
	subject := t.pod.Owner()
	if t.pod.run().Exists() && t.facts.Run.State <= owners.Unconfirmed && t.facts.Owner.State != owners.Unreadable {
		subject = t.pod.run()
	}
	switch v.Reason {
	case ReasonOwnerUnreadable:
		return fmt.Sprintf("%s cannot be read", subject)
	case ReasonOwnerUnconfirmed:
		return fmt.Sprintf("%s has not been read yet", subject)
	case ReasonNoOwnerRule:
		return fmt.Sprintf("no rule for %s; add one with --owner-rules, or set %s=false", subject.Kind, stamp.KeyWaitForOwner.Annotation())
	case ReasonRunActive:
		return fmt.Sprintf("%s has not finished; %s", t.pod.run(), t.setting(v.Rule))
	case ReasonRunFailed:
		return fmt.Sprintf("%s failed; %s", t.pod.run(), t.setting(v.Rule))
	case ReasonRunGone:
		return "its owner is gone, and with it the proof of success; " + t.setting(v.Rule)
	}
	if !subject.Exists() {
		return "the Job controller has not recorded the result yet"
	}
	return fmt.Sprintf("%s has not recorded the result yet", subject)
}

func (t *trial) describeHold(v Verdict) string {
	switch {
	case !v.timed():
		return `held; run "podlapse release" to let it go`
	case v.Action == Delete:
		return "its hold ended at " + formatTime(v.DeleteAt)
	}
	return "held until " + formatTime(v.DeleteAt)
}

func (t *trial) describeKeepCount(rule stamp.Key) string {
	if delay := t.delayed(); t.now.Before(delay.DeleteAt) {
		return fmt.Sprintf("%s; then %s", t.setting(delay.Rule), t.setting(rule))
	}
	return "among the newest of its group; " + t.setting(rule)
}

func (t *trial) describeFilters() string {
	var texts []string
	for _, f := range t.findings() {
		if f.Severity != Warning {
			texts = append(texts, f.Text)
		}
	}
	return strings.Join(texts, "; ")
}

// overruled names what max-delay cuts short, where users would not guess it.
func (t *trial) overruled() string {
	switch {
	case t.pod.Hold().Active(t.now):
		return "held, but "
	case t.policy.Invalid != "":
		return "a setting is invalid, but "
	}
	return ""
}

// ending says how and when the pod ended, and what restarted its clock.
func (t *trial) ending() string {
	finish, _ := t.pod.FinishTime(t.facts.FirstSeen)
	how := strings.ToLower(t.pod.outcome.String())
	if t.pod.note() == "Evicted" {
		how = "evicted"
	} else if t.pod.note() != "" {
		how += " (" + t.pod.note() + ")"
	}
	text := fmt.Sprintf("%s %s ago", how, age(t.now.Sub(finish)))
	switch start := t.delayStart(); {
	case !start.After(finish):
	case start.Equal(t.pod.stampedAt.time()):
		text += fmt.Sprintf(", stamped %s ago", age(t.now.Sub(start)))
	default:
		text += fmt.Sprintf(", %s finished %s ago", t.pod.run(), age(t.now.Sub(start)))
	}
	return text + "; "
}

// setting returns a setting with its value and, unless built in, its source.
func (t *trial) setting(key stamp.Key) string {
	text := string(key) + " " + t.policy.Value(key)
	if source := t.pod.Source(key); source != stamp.SourceBuiltIn {
		text += ", from " + string(source)
	}
	return text
}

func formatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func age(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }
