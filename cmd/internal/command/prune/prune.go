// Package prune is the one-shot clean-up: it selects old pods, Jobs or
// revisions with the caller's rights, and deletes exactly that selection.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook/policy"
)

// Pruner selects objects, and deletes them.
type Pruner struct {
	Client   *kube.Client
	Resolver *policy.Resolver
	// Namespace is empty for all namespaces.
	Namespace string
	Selector  string
	Keep      Keep
	// IgnoreNamespaceLimits lets objects go although their namespace, with its brake and limits, is unread.
	IgnoreNamespaceLimits bool
	Progress              *output.Progress
}

// Result is what became of an Item.
type Result string

// The results.
const (
	Previewed Result = "preview"
	Deleted   Result = "deleted"
	Failed    Result = "failed"
	// Terminating means that the delete was accepted, and finalizers still hold the object.
	Terminating Result = "terminating"
	// Skipped means that no delete was sent, after an interrupt or under the brake.
	Skipped Result = "skipped"
)

// Item is one object to delete.
type Item struct {
	Kind      stamp.Kind `json:"kind"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	UID       types.UID  `json:"uid"`
	Owner     string     `json:"owner,omitempty"`
	Orphan    bool       `json:"orphan,omitempty"`
	Outcome   string     `json:"outcome,omitempty"`
	// Since is the time from which the age counts.
	Since  time.Time `json:"since"`
	Result Result    `json:"result"`
	Error  string    `json:"error,omitempty"`

	resourceVersion string
	hasFinalizers   bool
	// braked says that the item was skipped since its namespace had been paused.
	braked bool
	// grounds is the verdict on a pod or Job.
	grounds *evaluate.Result
	// podSelector finds the pods that go with the object.
	podSelector string
	// deployers are the pods to delete first.
	deployers []*Item
}

func itemOf(kind stamp.Kind, object metav1.Object) *Item {
	item := &Item{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		Since: object.GetCreationTimestamp().UTC(), Result: Previewed, resourceVersion: object.GetResourceVersion(),
		hasFinalizers: len(object.GetFinalizers()) > 0,
	}
	if owner := stamp.OwnerOf(object.GetOwnerReferences()); owner != nil {
		item.Owner = stamp.RefTo(owner).String()
	}
	return item
}

// Selection is what a prune deletes, with what it leaves and why.
type Selection struct {
	noun  string
	items []*Item
	// examined counts the objects that are finished, or are old revisions.
	examined int
	// orphans counts those that stay for want of Keep.PruneOrphans.
	orphans                int
	warnings               output.Grouped
	confirmed, interrupted bool
	// now is set once the objects have been listed, and so the API server's time is known.
	now time.Time
}

func (p *Pruner) newSource() *evaluate.Cluster {
	return evaluate.NewCluster(p.Client, p.Namespace).ForDeleting()
}

func (p *Pruner) newEvaluator(source *evaluate.Cluster) *evaluate.Evaluator {
	evaluator := source.Evaluator()
	evaluator.IgnoreUnreadNamespaces = p.IgnoreNamespaceLimits
	return evaluator
}

// keptByNamespace says why nothing in a namespace may go, if that is so.
func (p *Pruner) keptByNamespace(ctx context.Context, source *evaluate.Cluster, name string) (reason string) {
	namespace, unread := evaluate.ReadNamespace(ctx, source, name)
	switch {
	case stamp.Paused(namespace.Labels):
		return "it " + isPaused
	case unread != nil && !p.IgnoreNamespaceLimits:
		return fmt.Sprintf("its namespace's brake and limits are unknown (%v; see --ignore-namespace-limits)", unread)
	}
	return ""
}

func (p *Pruner) newSelection(noun string) *Selection {
	return &Selection{noun: noun, warnings: output.Grouped{}}
}

func (s *Selection) keepBecause(cause, namespace, name string) {
	s.warnings.Add("warning: kept, since "+cause, namespace, name)
}

func (s *Selection) sort() {
	slices.SortFunc(s.items, func(a, b *Item) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// each visits the objects of a kind that are in scope, and not on their way out.
func each[T metav1.Object](ctx context.Context, p *Pruner, q kube.Query, visit func(T) error) error {
	q.Form = kube.Whole
	q.Namespace = p.Namespace
	return kube.Each(ctx, p.Client, q, func(object T) error {
		pod, isPod := metav1.Object(object).(*corev1.Pod)
		cutOff := isPod && verdict.DeleteWasCutOff(pod)
		if object.GetDeletionTimestamp() != nil && !cutOff {
			return nil
		}
		return visit(object)
	})
}

// ownership says whether an object is an orphan. With a reason to keep it, that is unknown.
type ownership struct {
	orphan     bool
	keepReason string
}

func ownershipOf(ctx context.Context, source *evaluate.Cluster, object metav1.Object) ownership {
	owner := stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences()))
	if !owner.Exists() {
		return ownership{orphan: true}
	}
	status, err := source.Status(ctx, object.GetNamespace(), owner)
	switch {
	case err != nil:
		return unreadable(owner.Kind, err)
	case status.State != owners.Gone:
		return ownership{}
	}
	return ownerGone(object)
}

func ownerGone(object metav1.Object) ownership {
	if len(stamp.Owners(object.GetOwnerReferences())) > 1 {
		return ownership{keepReason: "its owner is gone, but it names others"}
	}
	return ownership{orphan: true}
}

func unreadable(kind stamp.Kind, err error) ownership {
	return ownership{keepReason: fmt.Sprintf("its owner, a %s, cannot be read (%v)", kind, err)}
}

func comesBack(tool string) string {
	return fmt.Sprintf("%s manages it, and would create it again (add gitops to %s to delete it anyway)", tool, stamp.KeyOwners.Annotation())
}
