package diagnose

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Source is a namespace, as a command or the archiver reads it. Both ask it the same, and so reach the same diagnosis.
// Its functions return nil for what has gone or cannot be read.
type Source struct {
	Get    func(context.Context, stamp.Ref) metav1.Object
	Events func(context.Context, types.UID) []archive.Event
}

// Owner gathers what is known of a pod's SuspectOwner.
func (s Source) Owner(ctx context.Context, ref stamp.Ref) Owner {
	owner := Owner{Events: s.Events(ctx, ref.UID)}
	if !isKnownEngine(ref.Kind) {
		return owner
	}
	if object := s.Get(ctx, ref); object != nil && object.GetUID() == ref.UID {
		owner.Object = RunOf(ref.Kind, object).Object
	}
	return owner
}

// Children gathers the runs under a run that its diagnosis needs. It returns none unless it finds them all.
func (s Source) Children(ctx context.Context, run Run) (children []Run) {
	for _, ref := range taskRunsOf(run) {
		object := s.Get(ctx, ref)
		if object == nil || !metav1.IsControlledBy(object, run.Object) {
			return nil
		}
		child := RunOf(ref.Kind, object)
		// Only an Event may still say why it has no pod.
		if decode[taskRun](child.Object).Status.PodName == "" {
			child.Events = s.Events(ctx, object.GetUID())
		}
		children = append(children, child)
	}
	return children
}

// RunOf takes a run of any Go type.
func RunOf(kind stamp.Kind, object metav1.Object) Run {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // What the API server has sent always converts.
	return Run{Kind: kind, Object: &unstructured.Unstructured{Object: fields}}
}
