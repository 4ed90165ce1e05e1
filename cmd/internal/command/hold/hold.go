// Package hold sets and clears holds.
package hold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Result is what became of one pod or run. With an Error, Held says nothing.
type Result struct {
	// Kind is for a run.
	Kind      string    `json:"kind,omitempty"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Held      bool      `json:"held"`
	Until     time.Time `json:"until,omitzero"`
	// Gone says that only the archive has it, and Expiry until when it does.
	Gone   bool            `json:"gone,omitempty"`
	Expiry *archive.Expiry `json:"expiry,omitempty"`
	// CopiesOnly says that a live run could take no hold, and that the archive has taken it.
	CopiesOnly bool `json:"copiesOnly,omitempty"`
	// Copies names what had a copy of a released run's hold, and was released with it.
	Copies   []string `json:"copies,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`

	// object is what was held, for the warnings.
	object kube.Object
	kind   stamp.Kind
	// heldBy is what still holds a pod that was to be released.
	heldBy string
	live   liveState
}

// selectPods returns the pods that match a selector. None is an error, since the caller would think them safe.
func selectPods(ctx context.Context, client *kube.Client, namespace, selector string) (pods []stamp.Ref, err error) {
	err = client.List(ctx, kube.Query{Kind: owners.Pod, Namespace: namespace, LabelSelector: selector}, func(pod kube.Object) error {
		pods = append(pods, stamp.Ref{Kind: owners.Pod, Name: pod.GetName()})
		return nil
	})
	if err == nil && len(pods) == 0 {
		return nil, fmt.Errorf("no pod in namespace %s matches %s", namespace, selector)
	}
	return pods, err
}

// setHolds gives each pod or run a hold, or clears it for the zero Hold. It goes on past
// one that fails, but does not wait again for a server that gave no answer.
func setHolds(
	ctx context.Context,
	client *kube.Client,
	namespace string,
	targets []stamp.Ref,
	wanted stamp.Hold,
	progress *output.Progress,
) []Result {
	defer progress.Clear()
	results := make([]Result, len(targets))
	var done atomic.Int32
	var unanswered atomic.Pointer[error]
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), workersFor(targets), len(targets), func(i int) {
		target := targets[i]
		r := &results[i]
		*r = Result{Namespace: namespace, Name: target.Name, kind: target.Kind}
		if target.Kind != owners.Pod {
			r.Kind = target.Kind.GroupKind().Kind
		}
		err := ptr.Deref(unanswered.Load(), nil)
		if err == nil {
			err = r.set(ctx, client, target, wanted)
		}
		if err != nil && !kube.Answered(err) {
			unanswered.Store(&err)
		}
		r.conclude(err, wanted)
		progress.Show("Patching", int(done.Add(1)), len(targets))
	})
	addWarnings(ctx, client, namespace, results, wanted)
	return results
}

// workersFor keeps the order of the targets if a run is among them, since a pod's release looks at its run's hold.
func workersFor(targets []stamp.Ref) int {
	const podsAtOnce = 16
	if slices.ContainsFunc(targets, func(target stamp.Ref) bool { return target.Kind != owners.Pod }) {
		return 1
	}
	return podsAtOnce
}

// conclude takes the result of set.
func (r *Result) conclude(err error, wanted stamp.Hold) {
	switch {
	case kube.Classify(err) == kube.Absent:
		r.live = absent
		r.Error = fmt.Sprintf("no such %s in namespace %s; check the name and -n", r.noun(), r.Namespace)
	case err != nil:
		r.Error = err.Error()
		r.live = notForArchive
		if r.kind != owners.Pod && kube.Answered(err) {
			r.live = refused
		}
	case r.Error == "" && wanted != stamp.Hold{}:
		r.Held = true
		r.Until = wanted.Until.UTC()
	}
}

// ObjectName implements output.Named.
func (r Result) ObjectName() (schema.GroupKind, string) {
	return schema.GroupKind{Kind: r.Kind}, r.Name
}

func (r *Result) noun() string { return strings.ToLower(cmp.Or(r.Kind, "pod")) }

func (r *Result) set(ctx context.Context, client *kube.Client, target stamp.Ref, wanted stamp.Hold) error {
	if err := checkUID(ctx, client, r.Namespace, target); err != nil {
		return err
	}
	// One who may only patch a run does without the steps that need this.
	var run kube.Object
	if target.Kind != owners.Pod {
		run, _ = client.Get(ctx, kube.Query{Kind: target.Kind, Form: kube.Whole, Namespace: r.Namespace}, target.Name)
	}
	if wanted == (stamp.Hold{}) {
		r.live = applied
		return r.release(ctx, client, target, run)
	}
	if run != nil && client.Rules().Operator(run) != "" {
		r.Error = fmt.Sprintf("it goes with %s; hold that, or its pods", client.Rules().Operator(run))
		return nil
	}
	held, err := client.Patch(ctx, r.Namespace, target, patch(wanted))
	switch {
	case err != nil:
		return err
	case held.GetDeletionTimestamp() == nil:
		r.object = cmp.Or(run, held)
		r.live = applied
	case target.Kind == owners.Pod:
		r.Error = "already terminating, which no hold can stop; save its logs now"
		r.live = refused
	default:
		r.Error = "already terminating, which no hold can stop"
		r.live = refused
	}
	if pod, isPod := held.(*corev1.Pod); isPod && !podstate.MayHaveCopy(pod) {
		r.live = notForArchive
	}
	return nil
}

// checkUID takes a live object of the name for absent, if another is meant.
func checkUID(ctx context.Context, client *kube.Client, namespace string, target stamp.Ref) error {
	if target.UID == "" {
		return nil
	}
	live, err := client.Get(ctx, kube.Query{Kind: target.Kind, Namespace: namespace}, target.Name)
	if err == nil && live.GetUID() != target.UID {
		return apierrors.NewNotFound(client.Rules().Rule(target.Kind).Resource(), target.Name)
	}
	return err
}

func patch(wanted stamp.Hold) []byte {
	if wanted == (stamp.Hold{}) {
		return fmt.Appendf(nil, `{"metadata":{"annotations":{%[1]q:null},"labels":{%[1]q:null}}}`, stamp.HoldAnnotation)
	}
	value := `"true"`
	if !wanted.Indefinite {
		value = strconv.Quote(wanted.Until.UTC().Format(time.RFC3339))
	}
	return fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, stamp.HoldAnnotation, value)
}

// printResults writes the results to stdout, and the warnings and errors to stderr.
func printResults(stdout, stderr io.Writer, results []Result, format output.Format) error {
	if err := output.SortItems(format, results); err != nil {
		return err
	}
	notes := output.Grouped{}
	defer notes.Write(stderr)
	for _, r := range results {
		for _, warning := range r.Warnings {
			notes.Add("warning: "+warning, r.Namespace, r.Name)
		}
		if r.Error != "" {
			notes.Add("error: "+r.Error, r.Namespace, r.Name)
		} else if !format.Structured() {
			output.Linef(stdout, "%s/%s %s", r.noun(), r.Name, r.state()+r.ofCopy())
			for _, holder := range r.Copies {
				output.Linef(stdout, "%s released, since its hold was a copy", holder)
			}
		}
	}
	if format.Structured() {
		return output.WriteItems(stdout, format, slices.Values(results))
	}
	return nil
}

func (r *Result) state() string {
	switch {
	case r.heldBy != "":
		return "is still held, by " + r.heldBy
	case !r.Held:
		return "released"
	case r.Until.IsZero():
		return "held"
	}
	return "held until " + output.Moment(r.Until, time.Now())
}

// ofCopy is for a hold that only the archive has. It gives the expiry where that is not the hold's end.
func (r *Result) ofCopy() string {
	switch {
	case !r.Gone && !r.CopiesOnly:
		return ""
	case r.Expiry == nil || (r.Held && r.Expiry.At.Equal(r.Until)):
		return ", in the archive"
	}
	return ", in the archive; " + r.Expiry.Describe(time.Now())
}
