package finder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// ErrNoLogs is the error for any log of a Dump.
var ErrNoLogs = errors.New("the files have no logs")

// Dump is a Live of the objects in files. Unlike a cluster, it may have several of one name.
type Dump struct {
	rules *owners.Table
	// objects has each kind's in the order of the files, and named has the same by name.
	objects map[stamp.Kind][]*dumped
	named   map[dumpName][]*dumped
	// events go by name, since a hand-written one has no UID.
	events  map[dumpName][]corev1.Event
	namesOf map[types.UID][]dumpName
}

type dumpName struct {
	namespace string
	kind      stamp.Kind
	name      string
}

// NewDump returns an empty one.
func NewDump(rules *owners.Table) *Dump {
	return &Dump{
		rules: rules, objects: map[stamp.Kind][]*dumped{}, named: map[dumpName][]*dumped{},
		events: map[dumpName][]corev1.Event{}, namesOf: map[types.UID][]dumpName{},
	}
}

// Finder has no archive.
func (d *Dump) Finder(namespace string) *Finder {
	return &Finder{Client: d, Namespace: namespace, Archive: func() (api.Reader, error) { return nil, client.ErrNoArchiver }}
}

// NamespacesOf returns those that have an object of a kind and name, and of the UID if ref has one.
func (d *Dump) NamespacesOf(ref stamp.Ref) (namespaces []string) {
	for _, object := range d.objects[ref.Kind] {
		if object.name == ref.Name && cmp.Or(ref.UID, object.uid) == object.uid {
			namespaces = append(namespaces, object.namespace)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Covers reports whether a namespace has some pod or owner.
func (d *Dump) Covers(namespace string) bool {
	for name := range d.named {
		if name.namespace == namespace {
			return true
		}
	}
	return false
}

// Find returns the object that has ref's UID or, if that is empty, the newest of its name.
func (d *Dump) Find(namespace string, ref stamp.Ref) (kube.Object, error) {
	var newest *dumped
	for _, object := range d.named[dumpName{namespace, ref.Kind, ref.Name}] {
		isWanted := ref.UID == "" || ref.UID == object.uid
		isNewer := newest == nil || !object.createdAt.Before(newest.createdAt)
		if isWanted && isNewer {
			newest = object
		}
	}
	if newest == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: string(ref.Kind)}, ref.Name)
	}
	return d.open(newest)
}

// Rules implements Live.
func (d *Dump) Rules() *owners.Table { return d.rules }

// Get implements Live. It gives the whole object, whatever the form.
func (d *Dump) Get(_ context.Context, q kube.Query, name string) (kube.Object, error) {
	return d.Find(q.Namespace, stamp.Ref{Kind: q.Kind, Name: name})
}

// List implements Live, for a query with no field selector.
func (d *Dump) List(ctx context.Context, q kube.Query, visit func(kube.Object) error) error {
	if q.FieldSelector != "" {
		return fmt.Errorf("files cannot be selected by %s", q.FieldSelector)
	}
	selector, err := labels.Parse(q.LabelSelector)
	if err != nil {
		return err
	}
	for _, kept := range d.objects[q.Kind] {
		if q.Namespace != "" && q.Namespace != kept.namespace {
			continue
		}
		object, err := d.open(kept)
		if err == nil && selector.Matches(labels.Set(object.GetLabels())) {
			err = visit(object)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// EachRun implements Live.
func (d *Dump) EachRun(ctx context.Context, q kube.Query, visit func(stamp.Kind, kube.Object) error) (map[stamp.Kind]error, error) {
	for _, kind := range d.rules.RunKinds() {
		q.Kind = kind
		if err := d.List(ctx, q, func(run kube.Object) error { return visit(kind, run) }); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Log implements Live.
func (*Dump) Log(context.Context, string, string, *corev1.PodLogOptions) (io.ReadCloser, error) {
	return nil, ErrNoLogs
}

// Events implements Live.
func (d *Dump) Events(_ context.Context, namespace string, uid types.UID) (events []corev1.Event, _ error) {
	for _, name := range d.namesOf[uid] {
		if name.namespace != namespace {
			continue
		}
		for _, event := range d.events[name] {
			if files.MayBeSame(event.InvolvedObject.UID, uid) {
				events = append(events, event)
			}
		}
	}
	return events, nil
}
