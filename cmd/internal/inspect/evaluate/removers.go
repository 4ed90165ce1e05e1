package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook/policy"
)

const (
	workflow     stamp.Kind = "Workflow.argoproj.io"
	cronWorkflow stamp.Kind = "CronWorkflow.argoproj.io"
)

// cleanup is an owner's own settings for removing things, none of which podlapse controls.
type cleanup struct {
	// ttl counts from the owner's finish, and ttlField names it.
	ttl      stamp.Duration
	ttlField string
	// podGC is Argo's strategy.
	podGC string
	// history is a scheduler's limits on the succeeded and on the failed. schedule is empty if unknown.
	history  *[2]int64
	schedule string
}

// cleanupOf is nil for the many owners that have none.
func cleanupOf(owner kube.Object) *cleanup {
	var found cleanup
	switch typed := owner.(type) {
	case *batchv1.Job:
		if seconds := typed.Spec.TTLSecondsAfterFinished; seconds != nil {
			found = jobCleanup(int64(*seconds))
		}
	case *batchv1.CronJob:
		// The API server fills both limits in.
		limits := [2]int64{int64(ptr.Deref(typed.Spec.SuccessfulJobsHistoryLimit, 3)), int64(ptr.Deref(typed.Spec.FailedJobsHistoryLimit, 1))}
		found = cleanup{history: &limits, schedule: "TZ=" + ptr.Deref(typed.Spec.TimeZone, "UTC") + " " + typed.Spec.Schedule}
	case *unstructured.Unstructured:
		found = cleanupIn(typed)
	}
	if found == (cleanup{}) {
		return nil
	}
	return &found
}

func jobCleanup(ttlSeconds int64) cleanup {
	return cleanup{ttl: stamp.After(time.Duration(ttlSeconds) * time.Second), ttlField: "ttlSecondsAfterFinished"}
}

func cleanupIn(owner *unstructured.Unstructured) (found cleanup) {
	number := func(path ...string) (int64, bool) {
		value, ok, _ := unstructured.NestedInt64(owner.Object, path...)
		return value, ok
	}
	switch stamp.KindOf(owner.GetAPIVersion(), owner.GetKind()) {
	case owners.Job:
		if seconds, ok := number("spec", "ttlSecondsAfterFinished"); ok {
			found = jobCleanup(seconds)
		}
	case owners.CronJob, cronWorkflow:
		found.history = &[2]int64{3, 1}
		for i, field := range []string{"successfulJobsHistoryLimit", "failedJobsHistoryLimit"} {
			if limit, ok := number("spec", field); ok {
				found.history[i] = limit
			}
		}
	case workflow:
		found = workflowCleanup(owner)
	}
	return found
}

// workflowCleanup prefers the spec that Argo has merged with its template's.
func workflowCleanup(owner *unstructured.Unstructured) (found cleanup) {
	field, merged, _ := unstructured.NestedFieldNoCopy(owner.Object, "status", "storedWorkflowTemplateSpec")
	if !merged {
		field = owner.Object["spec"]
	}
	spec, _ := field.(map[string]any)
	found.podGC, _, _ = unstructured.NestedString(spec, "podGC", "strategy")
	phase, _, _ := unstructured.NestedString(owner.Object, "status", "phase")
	ofPhase := map[string]string{"Succeeded": "secondsAfterSuccess", "Failed": "secondsAfterFailure"}[phase]
	for _, name := range []string{"secondsAfterCompletion", ofPhase} {
		if seconds, ok, _ := unstructured.NestedInt64(spec, "ttlStrategy", name); ok {
			found.ttl = stamp.After(time.Duration(seconds) * time.Second)
			found.ttlField = "ttlStrategy"
		}
	}
	return found
}

// Remover is another's clean-up that takes a pod along with its owner, before podlapse would.
type Remover struct {
	// By names the setting, such as "the ttlSecondsAfterFinished of Job/report".
	By string `json:"by"`
	// At is zero if it depends on what is yet to happen.
	At time.Time `json:"at,omitzero"`

	when string
}

func (r *Remover) describe(now time.Time) string {
	switch {
	case r == nil:
		return ""
	case r.At.IsZero():
		return fmt.Sprintf("; %s may take it sooner, %s", r.By, r.when)
	case r.At.After(now):
		return fmt.Sprintf("; but %s takes it first, %s", r.By, output.Relative(r.At, now))
	}
	return fmt.Sprintf("; but %s takes it first, at any moment", r.By)
}

// precedes reports whether r has a time, and other has a later one or none.
func (r *Remover) precedes(other *Remover) bool {
	if r == nil || r.At.IsZero() {
		return false
	}
	return other.At.IsZero() || r.At.Before(other.At)
}

// firstRemover prefers one whose time is known. It is nil if there is none.
func firstRemover(ctx context.Context, source Source, result *Result) (first *Remover) {
	pod := result.Object
	if pod.IsRun() || !pod.Finished() || pod.Terminating() || result.anchored || result.Verdict.Action == verdict.Delete {
		return nil
	}
	var below owners.Status
	// No visit fails: an owner that cannot be read ends the walk.
	_, _ = policy.WalkChain(pod.Owner(), func(ref stamp.Ref) (stamp.Ref, error) {
		if !slices.Contains([]stamp.Kind{owners.Job, owners.CronJob, workflow, cronWorkflow}, ref.Kind) {
			return stamp.Ref{}, nil
		}
		owner := source.ownerFacts(ctx, pod.Namespace(), ref)
		if owner.settings == nil {
			return stamp.Ref{}, nil
		}
		found := cmp.Or(owner.cleanup.ttlRemover(ref, owner.status.Status, result), owner.cleanup.historyRemover(ref, below, result))
		if first == nil || found.precedes(first) {
			first = found
		}
		below = owner.status.Status
		return stamp.RefTo(owner.settings.Parent), nil
	})
	return first
}

func (r *Result) staysBeyond(at time.Time) bool {
	return r.Verdict.DeleteAt.IsZero() || at.Before(r.Verdict.DeleteAt)
}

func (c *cleanup) ttlRemover(owner stamp.Ref, status owners.Status, result *Result) *Remover {
	if c == nil || !c.ttl.IsFinite() {
		return nil
	}
	ttl, _ := c.ttl.Finite()
	remover := &Remover{By: fmt.Sprintf("the %s of %s", c.ttlField, owner)}
	soonest := result.Now.Add(ttl)
	if status.FinishedAt.IsZero() {
		remover.when = fmt.Sprintf("%s after that has finished", c.ttl)
	} else {
		soonest = status.FinishedAt.Add(ttl)
		remover.At = soonest.UTC()
	}
	if !result.staysBeyond(soonest) {
		return nil
	}
	return remover
}

// historyRemover passes over a scheduler that starts no run before the pod's deadline.
func (c *cleanup) historyRemover(scheduler stamp.Ref, run owners.Status, result *Result) *Remover {
	if c == nil || c.history == nil || !run.State.Finished() {
		return nil
	}
	limit, outcome := c.history[1], "failed"
	if run.State == owners.Succeeded {
		limit = c.history[0]
		outcome = "succeeded"
	}
	schedule, err := cron.ParseStandard(c.schedule)
	if err == nil && limit > 0 && !result.staysBeyond(schedule.Next(run.FinishedAt)) {
		return nil
	}
	when := fmt.Sprintf("since it keeps %s that %s", output.Count(int(limit), "run"), outcome)
	return &Remover{By: "the history limit of " + scheduler.String(), when: when}
}

// ownerFacts believes a list that lacks the owner, since no verdict rests on it.
func (c *Cluster) ownerFacts(ctx context.Context, namespace string, ref stamp.Ref) ownerFacts {
	if c.listed.Has(ref.Kind) {
		return c.owners[ownerID{namespace, ref}]
	}
	known, _ := c.facts(ctx, namespace, ref)
	return known
}

func (f *Files) ownerFacts(_ context.Context, namespace string, ref stamp.Ref) ownerFacts {
	known, _ := f.facts(namespace, ref)
	return known
}
