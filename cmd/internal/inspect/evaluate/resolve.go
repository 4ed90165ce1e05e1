package evaluate

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
)

// Resolve stamps each pod or run as at its creation, whether or not its namespace has
// opted in.
type Resolve struct {
	Stamper *webhook.Stamper
	// Set holds annotations to put on top of each namespace's own.
	Set map[string]string
	// Unread collects the namespaces whose own settings the caller may not read,
	// and which were resolved without them.
	Unread []string
}

// obstacle is why an object could not be stamped.
type obstacle struct {
	reason verdict.Reason
	text   string
}

func (r *Resolve) restamp(ctx context.Context, kind stamp.Kind, object metav1.Object) (*obstacle, error) {
	namespace, err := r.Namespace(ctx, object.GetNamespace())
	if err != nil {
		return nil, err
	}
	if r.Stamper.Mode(namespace) == stamp.ModeOff {
		unstamp(kind, object)
		return &obstacle{verdict.ReasonUnstamped, "podlapse always leaves namespace " + namespace.Name + " alone"}, nil
	}
	resolution, err := r.Stamper.Resolve(ctx, kind, object, namespace)
	if err != nil {
		unstamp(kind, object)
		return &obstacle{verdict.ReasonOwnerUnreadable, "cannot " + err.Error()}, ctx.Err()
	}
	return nil, resolution.Stamp.SetOn(object)
}

func unstamp(kind stamp.Kind, object metav1.Object) {
	key, _ := stamp.MarksOf(kind)
	annotations := object.GetAnnotations()
	delete(annotations, key)
	object.SetAnnotations(annotations)
}

// Namespace returns one that has opted in, with Set on top of its own settings.
func (r *Resolve) Namespace(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	own, unread := ReadNamespace(ctx, r.Stamper.Lookup, name)
	if unread != nil && !errors.Is(unread, ErrNamespaceUnread) {
		return nil, unread
	}
	if unread != nil && !slices.Contains(r.Unread, name) {
		r.Unread = append(r.Unread, name)
	}
	return &metav1.ObjectMeta{
		Name:        name,
		Labels:      labels.Merge(own.Labels, labels.Set{stamp.EnabledLabel: "true"}),
		Annotations: labels.Merge(own.Annotations, r.Set),
	}, nil
}
