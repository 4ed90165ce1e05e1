package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/lookup"
)

// ReadNamespace is how every command reads a namespace's settings. Many users may
// work in a namespace that they may not read. One that is unread, for whatever
// cause, has only its name.
func ReadNamespace(ctx context.Context, from webhook.Lookup, name string) (namespace *metav1.ObjectMeta, unread error) {
	namespace, err := from.Namespace(ctx, name, false)
	switch {
	case kube.Classify(err) == kube.Forbidden:
		return &metav1.ObjectMeta{Name: name}, ErrNamespaceUnread
	case err != nil:
		return &metav1.ObjectMeta{Name: name}, fmt.Errorf("read namespace %s: %w", name, err)
	default:
		return namespace, nil
	}
}

// ErrNamespaceUnread is ReadNamespace's error for a caller who lacks the right.
var ErrNamespaceUnread = errors.New("you may not read the namespace")

// OptedIn returns the modes of the namespaces in scope that have opted in.
func (c *Cluster) OptedIn(ctx context.Context, stamper *webhook.Stamper) (map[string]stamp.Mode, error) {
	modes := map[string]stamp.Mode{}
	note := func(namespace *metav1.ObjectMeta) {
		if mode := stamper.Mode(namespace); mode != stamp.ModeOff {
			modes[namespace.Name] = mode
		}
	}
	if c.namespace == "" {
		return modes, kube.Each(
			ctx,
			c.client,
			kube.Query{Kind: kube.Namespace, LabelSelector: stamp.EnabledLabel},
			func(namespace metav1.Object) error {
				note(lookup.TrimNamespace(namespace))
				return nil
			},
		)
	}
	namespace, err := ReadNamespace(ctx, c, c.namespace)
	if err != nil {
		return nil, err
	}
	note(namespace)
	return modes, nil
}

// Paused returns the namespaces in scope that have the brake on, opted in or not.
func (c *Cluster) Paused(ctx context.Context) (names []string, err error) {
	note := func(namespace metav1.Object) error {
		if stamp.Paused(namespace.GetLabels()) {
			names = append(names, namespace.GetName())
		}
		return nil
	}
	if c.namespace == "" {
		err = kube.Each(ctx, c.client, kube.Query{Kind: kube.Namespace, LabelSelector: stamp.PausedLabel}, note)
		return names, err
	}
	namespace, err := ReadNamespace(ctx, c, c.namespace)
	err = cmp.Or(err, note(namespace))
	return names, err
}

// NamespaceLabels implements Source.
func (c *Cluster) NamespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	namespace, unread := ReadNamespace(ctx, c, name)
	return namespace.Labels, unread
}

func (c *Cluster) isUninstalled(ctx context.Context) bool {
	if c.uninstalled == nil {
		c.uninstalled = new(c.client.IsUninstalled(ctx))
	}
	return *c.uninstalled
}

func (*Files) isUninstalled(context.Context) bool { return false }
