package marks

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// Cluster is the part of a cluster.Cluster that a check needs.
type Cluster interface {
	Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	Run(ctx context.Context, namespace string, run stamp.Ref) (kube.Object, error)
	Unmark(ctx context.Context, pod cluster.PodRef) error
	SetRunMark(ctx context.Context, namespace string, run stamp.Ref, mark, copyID string) error
}

// Copies is the part of a commit.Committer that a check needs.
type Copies interface {
	FindCopy(ctx context.Context, pod archive.Object, hint string) (copyID string, _ error)
	FindRun(ctx context.Context, run archive.Object, finishedAt time.Time, hint string) (copyID string, _ error)
}

// Checker compares one mark with the bucket. It reads the object itself, so it needs no watch to be current.
type Checker struct {
	Cluster    Cluster
	Namespaces *cluster.Namespaces
	Copies     Copies
	Rules      *owners.Table
	// Missed hears of each mark that has lost its copy.
	Missed func()
	Log    *slog.Logger
}

// Check reports whether an object has its mark and its copy. It takes off a mark that has none.
func (c *Checker) Check(ctx context.Context, object stamp.Marked) (bool, error) {
	switch {
	case object.Kind == stamp.Pod:
		return c.checkPod(ctx, object)
	case c.Rules.Rule(object.Kind).IsRun():
		return c.checkRun(ctx, object)
	}
	return false, fmt.Errorf("%s is no kind of run; give the archiver the reaper's --owner-rules", object.Kind)
}

func (c *Checker) checkPod(ctx context.Context, asked stamp.Marked) (bool, error) {
	pod, err := c.Cluster.Pod(ctx, asked.Namespace, asked.Name)
	if err != nil || pod == nil || pod.UID != asked.UID || !podstate.IsMarked(pod) {
		return false, err
	}
	namespace, err := c.namespaceOf(ctx, pod)
	if err != nil {
		return false, err
	}
	object := archive.Object{Namespace: pod.Namespace, NamespaceUID: namespace, Name: pod.Name, UID: pod.UID}
	copyID, err := c.Copies.FindCopy(ctx, object, pod.Annotations[stamp.CopyAnnotation])
	if err != nil || copyID != "" {
		return err == nil, err
	}
	c.Missed()
	c.Log.Warn("the archive lacks a pod that was marked as saved; saving it again", "namespace", pod.Namespace, "pod", pod.Name)
	return false, c.Cluster.Unmark(ctx, cluster.RefOf(pod))
}

func (c *Checker) checkRun(ctx context.Context, asked stamp.Marked) (bool, error) {
	ref := stamp.Ref{Kind: asked.Kind, Name: asked.Name, UID: asked.UID}
	run, err := c.Cluster.Run(ctx, asked.Namespace, ref)
	if err != nil || run == nil || run.GetUID() != asked.UID {
		return false, err
	}
	finishedAt := verdict.OwnerStatus(c.Rules.Rule(asked.Kind), run).FinishedAt
	if run.GetAnnotations()[stamp.ArchivedAnnotation] != stamp.RunMark(asked.UID, finishedAt) {
		return false, nil
	}
	namespace, err := c.namespaceOf(ctx, run)
	if err != nil {
		return false, err
	}
	object := archive.Object{Namespace: asked.Namespace, NamespaceUID: namespace, Kind: asked.Kind, Name: asked.Name, UID: asked.UID}
	copyID, err := c.Copies.FindRun(ctx, object, finishedAt.Truncate(time.Second), run.GetAnnotations()[stamp.CopyAnnotation])
	if err != nil || copyID != "" {
		return err == nil, err
	}
	c.Missed()
	c.Log.Warn("the archive lacks a run that was marked as saved; saving it again", "namespace", asked.Namespace, "run", ref.String())
	return false, c.Cluster.SetRunMark(ctx, asked.Namespace, ref, "", "")
}

// namespaceOf takes any read that came after the object's creation, since a namespace outlasts all that is in it.
func (c *Checker) namespaceOf(ctx context.Context, object kube.Object) (types.UID, error) {
	createdAt := object.GetCreationTimestamp().Time
	// The timestamp has whole seconds.
	return c.Namespaces.UID(ctx, object.GetNamespace(), createdAt, createdAt.Add(time.Second))
}
