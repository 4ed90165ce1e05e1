// Package webhook holds podlapse's admission handlers: they stamp pods and runs, fill in
// Job TTLs and validate settings. Objects are read through Lookup.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// Errors of Lookup.Owner that end an owner chain. Any other error is a fault.
var (
	// ErrOwnerGone means that a live read found no object with the reference's UID.
	ErrOwnerGone = errors.New("the owner is gone")
	// ErrOwnerForbidden means that the owner's kind may not be read.
	ErrOwnerForbidden = errors.New("reading the owner is forbidden")
)

// Lookup reads the objects from which a pod inherits settings. Its results may
// be shared, and are not changed.
type Lookup interface {
	// Namespace may answer from a cache unless live is set.
	Namespace(ctx context.Context, name string, live bool) (*metav1.ObjectMeta, error)
	// Owner returns the object that ref names in namespace.
	Owner(ctx context.Context, namespace string, ref *metav1.OwnerReference) (*Owner, error)
}

// Cache is a Lookup that can be behind. The handler tells it of each edit that
// it admits, so that a pod created just afterwards is not given the old settings.
type Cache interface {
	Lookup
	// Editing says that an object is about to change. namespace is empty if the
	// object is itself a namespace.
	Editing(kind stamp.Kind, namespace, name string, uid types.UID)
	// LacksStamps reports whether a namespace is known to have no stamped pod and, if withRuns is set, no stamped run.
	LacksStamps(ctx context.Context, namespace string, withRuns bool) bool
}

// Owner is what resolution needs of an owner.
type Owner struct {
	// Annotations and Labels need to hold podlapse's keys only.
	Annotations map[string]string
	// Parent is the owner's own owner, or nil.
	Parent *metav1.OwnerReference
	// SelectsOnLabel says that the owner's pod selector uses stamp.ReapLabel.
	SelectsOnLabel bool
	// NameGenerated and AdoptsPods are as in a policy.Owner.
	NameGenerated, AdoptsPods bool
	Labels                    map[string]string
	// Pending is what the owner's controller has yet to copy onto it, or nil.
	Pending *PendingMetadata
}

// PendingMetadata is Argo's workflowMetadata, which reaches a Workflow only after its first pod is made.
type PendingMetadata struct {
	Annotations, Labels map[string]string
	// Template names, without a UID, an object whose own Pending comes beneath this one.
	Template *metav1.OwnerReference
}

// Stamper resolves the stamps of pods and runs through their owner chains.
type Stamper struct {
	Resolver *policy.Resolver
	Lookup   Lookup
	// Excluded lists the namespaces, besides kube-system, that cannot opt in.
	Excluded []string
}

// Mode returns whether a namespace has opted in and is allowed to.
func (s *Stamper) Mode(namespace *metav1.ObjectMeta) stamp.Mode {
	if s.excludes(namespace.Name) {
		return stamp.ModeOff
	}
	mode, _ := stamp.ModeOf(namespace.Labels)
	return mode
}

func (s *Stamper) excludes(namespace string) bool {
	return namespace == metav1.NamespaceSystem || slices.Contains(s.Excluded, namespace)
}

// Resolve gives the stamp that an existing pod or top-level run would get in namespace,
// taking the namespace to have opted in. It fails if an owner cannot be read: a
// default must not stand in for an unread override.
func (s *Stamper) Resolve(
	ctx context.Context, kind stamp.Kind, object metav1.Object, namespace *metav1.ObjectMeta,
) (policy.Resolution, error) {
	request, err := s.request(ctx, kind, object, namespace)
	if err != nil {
		return policy.Resolution{}, err
	}
	return s.Resolver.Resolve(request), nil
}

// Extend is Resolve for a command that may not know the cluster defaults, and wants the stamp that
// the object is about to get by itself: its present one, with whatever keeps it longer today.
// It is nil for an object whose present stamp is unreadable, or another owner's.
func (s *Stamper) Extend(ctx context.Context, kind stamp.Kind, object metav1.Object, namespace *metav1.ObjectMeta) (*stamp.Stamp, error) {
	request, err := s.request(ctx, kind, object, namespace)
	if err != nil || request.Prior == nil {
		return nil, err
	}
	prior := *request.Prior
	request.KeepLonger = true
	request.DefaultsUnknown = true
	request.Prior.DryRun = false // Else today's settings alone would count.
	extended := s.Resolver.Resolve(request).Stamp
	if extended.Owner.UID != prior.Owner.UID {
		return nil, nil
	}
	extended.DryRun = prior.DryRun
	extended.StampedAt = prior.StampedAt
	extended.ArchiveSince = prior.ArchiveSince
	extended.Subject = prior.Subject
	return extended, nil
}

// Outliving says whether a held pod with this owner, which may be nil, may stay when the owner goes.
func (s *Stamper) Outliving(ctx context.Context, namespace string, owner *metav1.OwnerReference) (policy.Outliving, error) {
	c, err := s.chain(ctx, namespace, owner)
	return s.Resolver.Outliving(c.owners), err
}

func (s *Stamper) request(
	ctx context.Context, kind stamp.Kind, object metav1.Object, namespace *metav1.ObjectMeta,
) (policy.Request, error) {
	chain, err := s.chain(ctx, namespace.Name, stamp.OwnerOf(object.GetOwnerReferences()))
	prior, _ := stamp.Read(kind, object)
	return policy.Request{
		Kind:      kind,
		Object:    &meta.AsPartialObjectMetadata(object).ObjectMeta,
		Chain:     chain.owners,
		Namespace: namespace,
		Existing:  true,
		Prior:     prior,
	}, err
}

type chain struct {
	owners []policy.Owner
	// selectsOnLabel describes the nearest owner.
	selectsOnLabel bool
}

func (s *Stamper) chain(ctx context.Context, namespace string, nearest *metav1.OwnerReference) (chain, error) {
	var c chain
	beyond, err := policy.WalkChain(nearest, func(ref *metav1.OwnerReference) (*metav1.OwnerReference, error) {
		return s.addOwner(ctx, namespace, &c, ref)
	})
	if err != nil {
		return chain{}, err
	}
	if beyond != nil {
		// The resolver knows by its length that the chain was cut short.
		c.owners = append(c.owners, policy.Owner{Ref: stamp.RefTo(beyond)})
	}
	return c, nil
}

// addOwner reads an owner onto the end of a chain, and returns its parent.
func (s *Stamper) addOwner(ctx context.Context, namespace string, c *chain, ref *metav1.OwnerReference) (*metav1.OwnerReference, error) {
	link := policy.Owner{Ref: stamp.RefTo(ref)}
	owner, err := s.Lookup.Owner(ctx, namespace, ref)
	switch {
	case errors.Is(err, ErrOwnerGone):
		owner = &Owner{}
		link.Gone = true
	case errors.Is(err, ErrOwnerForbidden) && !s.shipsRightsFor(link.Kind):
		owner = &Owner{}
		link.Forbidden = true
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", link.Ref, err)
	}
	if len(c.owners) == 0 {
		c.selectsOnLabel = owner.SelectsOnLabel
	}
	link.Annotations = owner.Annotations
	link.Labels = owner.Labels
	link.NameGenerated = owner.NameGenerated
	link.AdoptsPods = owner.AdoptsPods
	if err := s.addPending(ctx, namespace, &link, owner.Pending); err != nil {
		return nil, err
	}
	c.owners = append(c.owners, link)
	return owner.Parent, nil
}

// addPending copies as Argo will: the template's over the Workflow's own, and the spec's over both.
func (s *Stamper) addPending(ctx context.Context, namespace string, link *policy.Owner, pending *PendingMetadata) error {
	if pending == nil {
		return nil
	}
	template := &PendingMetadata{}
	if pending.Template != nil {
		found, err := s.Lookup.Owner(ctx, namespace, pending.Template)
		switch {
		case err == nil:
			template = cmp.Or(found.Pending, template)
		case !errors.Is(err, ErrOwnerGone):
			return fmt.Errorf("read %s: %w", stamp.RefTo(pending.Template), err)
		}
	}
	link.Annotations = labels.Merge(labels.Merge(link.Annotations, template.Annotations), pending.Annotations)
	link.Labels = labels.Merge(labels.Merge(link.Labels, template.Labels), pending.Labels)
	return nil
}

// shipsRightsFor relies on the chart deriving its RBAC from the owner table.
func (s *Stamper) shipsRightsFor(kind stamp.Kind) bool { return s.Resolver.Rules().Rule(kind) != nil }
