package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const stuckAfter = 10 * time.Minute

// Namespace counts the pods of a namespace that has opted in.
type Namespace struct {
	Name   string `json:"name"`
	DryRun bool   `json:"dryRun"`
	Paused bool   `json:"paused"`
	Pods   int    `json:"pods"`
	// Unstamped includes the pods whose stamp does not count.
	Unstamped        int `json:"unstamped"`
	Overdue          int `json:"overdue"`
	WaitingOnOwner   int `json:"waitingOnOwner"`
	StuckTerminating int `json:"stuckTerminating"`
	// Blocked counts the pods kept by a fault in their settings or owner, or by a disruption budget.
	Blocked int `json:"blocked"`
	// Runs is set where the install cleans up runs.
	Runs *Runs `json:"runs,omitempty"`
	// Error says why the pods could not be counted.
	Error string `json:"error,omitempty"`

	mode stamp.Mode
}

func (i *Inspector) checkPods(ctx context.Context, namespaces []*Namespace) (checks []Check) {
	found := i.tallies(ctx, namespaces, i.countPods)
	for _, namespace := range namespaces {
		checks = append(checks, i.recordPods(ctx, namespace, found[namespace.Name])...)
	}
	return checks
}

func (i *Inspector) countPods(ctx context.Context, scope string, namespaces []*Namespace) map[string]*tally {
	source := evaluate.NewCluster(i.Client, scope)
	now := i.Client.Now()
	tallies := newTallies(source, namespaces)
	err := source.EachPod(ctx, func(ctx context.Context, kind stamp.Kind, object kube.Object) error {
		t := tallies[object.GetNamespace()]
		if t == nil {
			return nil
		}
		i.noteArchive(object)
		if isStuck(object, now) {
			t.stuck = append(t.stuck, object.GetName())
		}
		if s, err := stamp.Read(kind, object); err == nil && s.Unread != "" && stamp.OwnerOf(object.GetOwnerReferences()) != nil {
			t.unreadKinds[s.KindOfUnread()] = append(t.unreadKinds[s.KindOfUnread()], object.GetName())
		}
		return t.add(ctx, kind, object)
	})
	for _, t := range tallies {
		t.err = err
		if err == nil {
			i.judgePods(ctx, t, now)
		}
	}
	return tallies
}

func (i *Inspector) judgePods(ctx context.Context, t *tally, now time.Time) {
	for _, result := range t.decide(ctx, now, i.Grace) {
		name := result.Object.Name()
		finish, _ := result.Object.FinishTime(now)
		if result.Object.Unarchived() && stamp.After(now.Sub(finish)).Longer(i.Grace) {
			t.unarchived = append(t.unarchived, name)
		}
		if reason := result.Verdict.Reason; reason == verdict.ReasonUnacknowledged || reason == verdict.ReasonRunActive {
			t.waiting++
		}
	}
}

// isStuck counts from the end of the grace period, so a slow shutdown is not stuck.
func isStuck(pod metav1.Object, now time.Time) bool {
	deletion := pod.GetDeletionTimestamp()
	return deletion != nil && now.Sub(deletion.Time) > stuckAfter
}

func (i *Inspector) recordPods(ctx context.Context, n *Namespace, t *tally) []Check {
	if t.err != nil {
		check := couldNotCheck("pods", t.err)
		check.Namespace = n.Name
		n.Error = t.err.Error()
		return []Check{check}
	}
	n.Pods = t.total
	n.Unstamped = len(t.unstamped)
	n.Overdue = len(t.overdue)
	n.WaitingOnOwner = t.waiting
	n.StuckTerminating = len(t.stuck)
	n.Blocked = len(t.blocked) + len(t.unevicted)

	found := findings{namespace: n.Name, noun: "pod"}
	found.addUnstamped("unstamped", t.unstamped)
	found.add("outdated", Failed, t.outdated, "due, but waiting for the webhook to bring the stamp up to date", outdatedFix)
	found.add("webhook-behind", Warning, t.behind, behindText, outdatedFix)
	found.add("copy-unconfirmed", Warning, t.unconfirmed, unconfirmedText, unconfirmedFix)
	found.add("overdue", Failed, t.overdue, fmt.Sprintf("over %s past the deadline", i.Grace),
		"check that a reaper runs, without --dry-run; its log names a refused delete")
	found.add("eviction", Warning, t.unevicted, "due for eviction and still there",
		"look for a disruption budget; the reaper's log names a refused eviction")
	found.add("archive", Failed, t.unarchived, fmt.Sprintf("not archived %s after the finish", i.Grace),
		"check that an archiver runs; its log names a fault of the bucket or of a node")
	found.add("terminating", Failed, t.stuck, "terminating for over ten minutes",
		fmt.Sprintf(`look for a finalizer or a dead node with "kubectl get pod -n %s POD -o yaml"`, n.Name))
	found.add("blocked", Warning, t.blocked, "kept by a bad setting, or an owner that is unreadable or has no rule",
		fmt.Sprintf(`see "podlapse explain -n %s POD"`, n.Name))
	found.add("owners", Unknown, t.unjudged, unjudgedText, "")
	for _, kind := range slices.Sorted(maps.Keys(t.unreadKinds)) {
		found.add("unread-owner", Warning, t.unreadKinds[kind],
			"under a "+kind.GroupKind().Kind+", whose settings podlapse may not read",
			evaluate.NewCluster(i.Client, n.Name).AddRule(ctx, kind))
	}
	return found.checks
}

// checkOptedOut finds the stamps that the webhook has yet to remove, in namespaces that have opted out.
func (i *Inspector) checkOptedOut(ctx context.Context, optedIn []*Namespace) (checks []Check) {
	skip, left := map[string]bool{}, map[string][]string{}
	for _, namespace := range optedIn {
		skip[namespace.Name] = true
	}
	if skip[i.Namespace] {
		return nil
	}
	q := kube.Query{Kind: owners.Pod, Namespace: i.Namespace, LabelSelector: stamp.ReapLabel}
	err := kube.Each(ctx, i.Client, q, func(pod *metav1.PartialObjectMetadata) error {
		if !skip[pod.Namespace] && pod.DeletionTimestamp == nil && metav1.HasAnnotation(pod.ObjectMeta, stamp.PolicyAnnotation) {
			left[pod.Namespace] = append(left[pod.Namespace], pod.Name)
		}
		return nil
	})
	if err != nil {
		return []Check{couldNotCheck("opted-out", err)}
	}
	kept := subject{noun: "pod", what: "still stamped, and kept since the namespace has opted out"}
	for _, namespace := range slices.Sorted(maps.Keys(left)) {
		checks = append(checks, finding("opted-out", namespace, OK, kept, left[namespace], ""))
	}
	return checks
}
