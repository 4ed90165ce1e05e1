package explain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Source is what a verdict rests on: a *Cluster or a *Files.
type Source interface {
	evaluate.Source
	// Now is the time as of which it decides.
	Now() time.Time
	// find returns the object of a name, which may have another UID than ref. Its error for none is kube.Absent.
	find(ctx context.Context, ref stamp.Ref) (kube.Object, error)
	// decide may change the object.
	decide(ctx context.Context, kind stamp.Kind, object kube.Object) (*evaluate.Result, error)
	// resolve is nil unless decide gives the object a new stamp.
	resolve() *evaluate.Resolve
	// PodHoldWarnings is as in an evaluate.Cluster.
	PodHoldWarnings(ctx context.Context, pod *corev1.Pod, hold stamp.Hold, now time.Time) []string
}

// Cluster is a Source that reads one namespace, with the caller's rights.
type Cluster struct {
	*evaluate.Cluster
	// Resolve is as in an Evaluator, and At stands in for the present unless it is zero.
	Resolve *evaluate.Resolve
	At      time.Time

	client *kube.Client
}

// NewCluster makes no request.
func NewCluster(client *kube.Client, namespace string) *Cluster {
	return &Cluster{Cluster: evaluate.NewCluster(client, namespace), client: client}
}

// Now implements Source.
func (c *Cluster) Now() time.Time { return cmp.Or(c.At, c.client.Now()) }

func (c *Cluster) find(ctx context.Context, ref stamp.Ref) (kube.Object, error) {
	return c.Get(ctx, ref.Kind, ref.Name)
}

// decide reads the namespace's others of the kind only if a rank can matter.
func (c *Cluster) decide(ctx context.Context, kind stamp.Kind, object kube.Object) (*evaluate.Result, error) {
	evaluator := c.Evaluator()
	evaluator.NameRemovers = true
	evaluator.Resolve = c.Resolve
	observed := verdict.Observe(kind, object, evaluator.Rules)
	if observed.Counted() || c.Resolve != nil {
		others := kube.Query{Kind: kind, Form: kube.Whole, Namespace: observed.Namespace()}
		if c.Resolve == nil {
			_, others.LabelSelector = stamp.MarksOf(kind)
		}
		err := c.client.List(ctx, others, func(other kube.Object) error { return evaluator.Add(ctx, kind, other) })
		if err != nil {
			return nil, fmt.Errorf("the %s's verdict depends on its rank among the others: %w", observed.Noun(), err)
		}
	}
	return evaluator.One(ctx, kind, object, c.Now())
}

func (c *Cluster) resolve() *evaluate.Resolve { return c.Resolve }

// Files is a Source that needs no cluster.
type Files struct {
	*evaluate.Files
	Dump *finder.Dump
	// Evaluator has been loaded with the files' pods, or for a run with their runs.
	Evaluator *evaluate.Evaluator
	// In is the namespace of what is to be explained.
	In string
	At time.Time
}

// Now implements Source.
func (f *Files) Now() time.Time { return f.At }

func (f *Files) find(_ context.Context, ref stamp.Ref) (kube.Object, error) {
	return f.Dump.Find(f.In, ref)
}

func (f *Files) decide(ctx context.Context, kind stamp.Kind, object kube.Object) (*evaluate.Result, error) {
	return f.Evaluator.One(ctx, kind, object, f.At)
}

func (f *Files) resolve() *evaluate.Resolve { return f.Evaluator.Resolve }

// PodHoldWarnings implements Source. Those depend on the install.
func (*Files) PodHoldWarnings(context.Context, *corev1.Pod, stamp.Hold, time.Time) []string {
	return nil
}
