package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

// RunHoldWarnings describes what may remove a whole run that is held. takesPods says that its pods cannot outlive it.
func (c *Cluster) RunHoldWarnings(ctx context.Context, held kube.Object, takesPods bool) (warnings []string) {
	if held.GetLabels()[stamp.ReapRunLabel] == "" && !c.knownToWatchRuns(ctx) {
		return []string{"the reaper sees this hold only with the chart's runs.enabled; set that, or hold its pods"}
	}
	itsPods := ", though its finished pods stay"
	switch {
	case takesPods:
		itsPods = ", and its pods too"
		warnings = []string{"podlapse keeps it and its pods, but deleting the run takes the pods, " + goesWithOwner}
	case held.GetLabels()[stamp.ReapRunLabel] == "" && !c.isStamping(ctx, held.GetNamespace()):
		return []string{NotAnchored}
	}
	own := cmp.Or(cleanupOf(held), &cleanup{})
	switch scheduler := stamp.RefTo(stamp.OwnerOf(held.GetOwnerReferences())); {
	case own.podGC != "":
		return append(warnings, "Argo deletes its pods by its podGC, held or not; clear that")
	case own.ttl.IsFinite():
		return append(warnings, fmt.Sprintf("its %s removes it, held or not%s; clear that", own.ttlField, itsPods))
	case scheduler.Exists():
		return append(warnings, fmt.Sprintf("a history limit of %s removes it, held or not%s", scheduler, itsPods))
	}
	return warnings
}

const goesWithOwner = "since a later run could take an old pod for its own"

// GoesWithOwner reports whether a held pod with this owner, which may be nil, is known to get no anchor.
func (c *Cluster) GoesWithOwner(ctx context.Context, namespace string, owner *metav1.OwnerReference) bool {
	resolver, err := policy.NewResolver(c.client.Rules(), nil, true)
	if err != nil || owner == nil {
		return false
	}
	stamper := webhook.Stamper{Resolver: resolver, Lookup: c}
	outliving, unread := stamper.Outliving(ctx, namespace, owner)
	if unread != nil {
		return c.client.Rules().Rule(stamp.RefTo(owner).Kind).PodNames() == owners.NamesReused
	}
	return outliving == policy.GoesWithOwner
}

// isStamping is false also for a namespace that cannot be read.
func (c *Cluster) isStamping(ctx context.Context, namespace string) bool {
	return c.NamespaceSettings(ctx, namespace) != ""
}

func (c *Cluster) knownToWatchRuns(ctx context.Context) bool {
	stampsRuns, err := c.client.StampsRuns(ctx)
	return err == nil && stampsRuns
}

// PodHoldWarnings describes what may remove a pod before its hold ends.
func (c *Cluster) PodHoldWarnings(ctx context.Context, whole *corev1.Pod, hold stamp.Hold, now time.Time) (warnings []string) {
	pod := verdict.Observe(owners.Pod, whole, c.client.Rules())
	limit, start := verdict.MaxDelay(pod)
	if when, short := cutsShort(hold, limit, start, "the pod", now); short {
		source := pod.Source(stamp.KeyMaxDelay)
		warnings = append(warnings, fmt.Sprintf("max-delay %s, from %s, cuts the hold short %s", limit, source, when))
	}
	if !pod.Owner().Exists() {
		return warnings
	}
	// An owner that cannot be read gives no details.
	owner := c.ownerFacts(ctx, pod.Namespace(), pod.Owner())
	its := cmp.Or(owner.cleanup, &cleanup{})
	if its.podGC != "" {
		warnings = append(warnings, fmt.Sprintf("Argo deletes it by the podGC of %s, held or not; clear that", pod.Owner()))
	}
	goes := c.GoesWithOwner(ctx, pod.Namespace(), stamp.OwnerOf(whole.OwnerReferences))
	anchoredLater := !pod.Finished() && whole.Labels[stamp.ReapLabel] != ""
	if !goes && (stamp.Anchored(whole) || anchoredLater) {
		return warnings
	}
	if when, short := cutsShort(hold, its.ttl, owner.status.FinishedAt, pod.Owner().String(), now); short {
		warnings = append(warnings, fmt.Sprintf("%s takes its pods with it %s; raise its %s", pod.Owner(), when, its.ttlField))
	}
	switch {
	case goes:
		return append(warnings, fmt.Sprintf("podlapse keeps it, but deleting %s takes the pod, %s", pod.Owner(), goesWithOwner))
	case owner.settings == nil && c.client.Rules().Rule(pod.Owner().Kind).PodNames() == owners.NamesAfterRun:
		return append(warnings, fmt.Sprintf("podlapse keeps it, but deleting %s takes the pod, unless its run's name was generated", pod.Owner()))
	}
	return append(warnings, NotAnchored)
}

// NotAnchored is the warning for a held pod that the webhook has not made independent of its owner.
const NotAnchored = `a held pod goes with its owner until the namespace has opted in and the webhook runs; see "podlapse status"`

// cutsShort takes a limit that counts from a finish, which is zero while unknown.
func cutsShort(hold stamp.Hold, limit stamp.Duration, finish time.Time, of string, now time.Time) (when string, short bool) {
	length, finite := limit.Finite()
	if finish.IsZero() {
		return fmt.Sprintf("%s after %s has finished", limit, of), finite && hold.Active(now.Add(length))
	}
	return "at " + output.Moment(finish.Add(length), now), finite && hold.Active(finish.Add(length))
}
