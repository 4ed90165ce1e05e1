package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/stamp"
)

// pageSize bounds the memory of a list: a decoded page of pods is about a MiB.
const pageSize = 100

// pageTimeout keeps one lost reply from stalling a list for ever.
const pageTimeout = time.Minute

// errBare404 is a proxy's, or comes from a path that is not served. It says nothing of the object.
var errBare404 = errors.New("the read got a 404 that is not the API server's word on the object")

// Get reads one object of the query's kind, form and namespace.
func (c *Client) Get(ctx context.Context, q Query, name string) (Object, error) {
	r, err := c.find(ctx, q)
	if err != nil {
		return nil, err
	}
	return asObject(r.get(ctx, name))
}

// Lister is a Client, or what stands in for one.
type Lister interface {
	List(ctx context.Context, q Query, visit func(Object) error) error
}

// Each is List for a caller who knows the type that the query's form gives, or an interface of it.
func Each[T metav1.Object](ctx context.Context, c Lister, q Query, visit func(T) error) error {
	return c.List(ctx, q, func(object Object) error {
		if typed, ok := object.(T); ok {
			return visit(typed)
		}
		return nil
	})
}

// List visits the objects that match, page by page.
func (c *Client) List(ctx context.Context, q Query, visit func(Object) error) error {
	r, err := c.find(ctx, q)
	if err != nil {
		return err
	}
	showsProgress := c.Progress != nil && !q.InBackground
	if showsProgress {
		defer c.Progress.Clear()
	}
	var visitErr error
	read := 0
	plural := strings.ToLower(q.Kind.GroupKind().Kind) + "s"
	_, err = eachPage(ctx, r, q.options(), func(object Object) error {
		read++
		if showsProgress {
			c.Progress.Show("Reading "+plural, read, 0)
		}
		visitErr = visit(object)
		return visitErr
	})
	if err != nil && visitErr == nil {
		return fmt.Errorf("list the %s: %w", plural, err)
	}
	return err
}

// eachPage returns the list's resource version.
func eachPage(ctx context.Context, r resource, options metav1.ListOptions, visit func(Object) error) (string, error) {
	options.Limit = cmp.Or(options.Limit, pageSize)
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		list, err := r.list(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		page, err := meta.ListAccessor(list)
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(list, func(item runtime.Object) error {
			object, err := asObject(item, nil)
			if err != nil {
				return err
			}
			return visit(object)
		})
		if err != nil || page.GetContinue() == "" {
			return page.GetResourceVersion(), err
		}
		options.Continue = page.GetContinue()
	}
}

// Owner makes a live read of an owner. apiVersion, from the owner reference,
// may be empty, and a ref with no UID goes by name. An object with another UID is Absent.
func (c *Client) Owner(ctx context.Context, namespace string, ref stamp.Ref, apiVersion string, form Form) (Object, error) {
	if ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		return nil, errNoObject
	}
	q := Query{Kind: ref.Kind, Form: form, Namespace: namespace}
	if at, ok := c.likelyLocation(ref.Kind, apiVersion); ok {
		object, err := c.ownerAt(ctx, at, q, ref)
		if !errors.Is(err, errBare404) {
			return object, err
		}
		c.forget(ref.Kind)
	}
	at, err := c.locate(ctx, ref.Kind)
	if err != nil {
		return nil, err
	}
	return c.ownerAt(ctx, at, q, ref)
}

// likelyLocation does without discovery, which lags behind a new CRD.
func (c *Client) likelyLocation(kind stamp.Kind, apiVersion string) (location, bool) {
	if at, ok := c.located(kind); ok {
		return at, true
	}
	rule := c.rules.Rule(kind)
	version, err := schema.ParseGroupVersion(apiVersion)
	if rule == nil || err != nil || len(validation.IsDNS1035Label(version.Version)) > 0 {
		return location{}, false
	}
	return location{GroupVersionResource: rule.Resource().WithVersion(version.Version)}, true
}

func (c *Client) ownerAt(ctx context.Context, at location, q Query, ref stamp.Ref) (Object, error) {
	r, err := c.open(at, q)
	if err != nil {
		return nil, err
	}
	object, err := asObject(r.get(ctx, ref.Name))
	switch {
	case apierrors.IsNotFound(err) && Classify(err) != Absent:
		return nil, errBare404
	case err == nil && ref.UID != "" && object.GetUID() != ref.UID:
		return nil, errReplaced
	}
	return object, err
}

func asObject(read runtime.Object, err error) (Object, error) {
	if object, ok := read.(Object); ok && err == nil {
		return object, nil
	}
	return nil, cmp.Or(err, errors.New("the API server's reply is not an object"))
}
