package server

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// right is a verb on a resource, or on one of its subresources.
type right struct {
	verb string
	schema.GroupResource
	subresource string
}

var (
	pods      = schema.GroupResource{Resource: "pods"}
	listPods  = right{verb: "list", GroupResource: pods}
	getPod    = right{verb: "get", GroupResource: pods}
	getLog    = right{verb: "get", GroupResource: pods, subresource: "log"}
	patchPods = right{verb: "patch", GroupResource: pods}
	// No such kind exists. The right stands for erasing.
	deleteArchives = right{verb: "delete", GroupResource: schema.GroupResource{Group: "podlapse.io", Resource: "archives"}}
	listEvents     = right{verb: "list", GroupResource: schema.GroupResource{Resource: "events"}}
)

// clusterWide stands in a namespace's place.
const clusterWide = ""

// guard finds out what a user may see of what one query asks for.
type guard struct {
	config *Config
	user   user.Info
	query  api.Query
}

// held returns the first of the rights that the user has in a namespace.
func (g guard) held(ctx context.Context, namespace string, rights ...right) (right, error) {
	for _, want := range rights {
		attributes := authorizer.AttributesRecord{
			User: g.user, ResourceRequest: true, Namespace: namespace,
			APIGroup: want.Group, APIVersion: "*", Resource: want.Resource, Verb: want.verb, Subresource: want.subresource,
		}
		if want.verb == "get" || (want == patchPods && g.query.Kind == "") {
			attributes.Name = g.query.Name
		}
		decision, _, err := g.config.Authorizer.Authorize(ctx, attributes)
		if decision == authorizer.DecisionAllow || err != nil {
			return want, err
		}
	}
	where := "cluster-wide"
	if namespace != clusterWide {
		where = "in namespace " + namespace
	}
	last := rights[len(rights)-1]
	refusal := fmt.Sprintf("%s may not %s %s %s", g.user.GetName(), last.verb, path.Join(last.String(), last.subresource), where)
	return right{}, refuse(http.StatusForbidden, refusal)
}

// check fails unless the user has what a request takes in a namespace.
type check func(ctx context.Context, namespace string) error

func (g guard) anyOf(rights ...right) check {
	return func(ctx context.Context, namespace string) error {
		_, err := g.held(ctx, namespace, rights...)
		return err
	}
}

func (g guard) allOf(rights ...right) check {
	return func(ctx context.Context, namespace string) error {
		for _, want := range rights {
			if _, err := g.held(ctx, namespace, want); err != nil {
				return err
			}
		}
		return nil
	}
}

// visible returns the query's namespaces in which the user passes a check.
func (g guard) visible(ctx context.Context, allowed check) ([]archive.Namespace, error) {
	if g.query.Namespace == clusterWide {
		return g.visibleInCluster(ctx, allowed, g.allNamespaces)
	}
	return g.visibleInNamespace(ctx, allowed)
}

// visibleAmong is visible for a caller who cares only for some namespaces, and so takes no review for each of the others.
func (g guard) visibleAmong(ctx context.Context, allowed check, among []archive.Namespace) ([]archive.Namespace, error) {
	if g.query.Namespace == clusterWide {
		return g.visibleInCluster(ctx, allowed, func(context.Context) ([]archive.Namespace, error) { return among, nil })
	}
	return g.visibleInNamespace(ctx, allowed)
}

func (g guard) allNamespaces(ctx context.Context) ([]archive.Namespace, error) {
	return g.config.Store.Namespaces(ctx, "")
}

// visibleInCluster chooses among some candidates.
func (g guard) visibleInCluster(
	ctx context.Context, allowed check, candidates func(context.Context) ([]archive.Namespace, error),
) ([]archive.Namespace, error) {
	err := allowed(ctx, clusterWide)
	refusal, forbidden := asForbidden(err)
	if err != nil && !forbidden {
		return nil, err
	}
	all, err := candidates(ctx)
	if err != nil || !forbidden {
		return all, err
	}
	names := sets.New[string]()
	for _, namespace := range all {
		names.Insert(namespace.Name)
	}
	// All namespaces means those that the user could read one by one.
	readable, err := store.Gather(ctx, names.UnsortedList(), func(ctx context.Context, name string) ([]archive.Namespace, error) {
		if err := allowed(ctx, name); err != nil {
			return nil, unlessForbidden(err)
		}
		return g.config.present(ctx, name)
	})
	if err == nil && len(readable) == 0 {
		return nil, refuse(http.StatusForbidden, refusal.Text+", or in any namespace that the archive has")
	}
	return readable, err
}

// visibleInNamespace gives deleted namespaces only for the right cluster-wide.
// Under a name that is in use again they show only to a request for a UID.
func (g guard) visibleInNamespace(ctx context.Context, allowed check) ([]archive.Namespace, error) {
	if err := allowed(ctx, g.query.Namespace); err != nil {
		return nil, err
	}
	present, err := g.config.present(ctx, g.query.Namespace)
	if err != nil {
		return nil, err
	}
	isInUse := len(present) > 0
	if isInUse && g.query.UID == "" {
		return present, nil
	}
	if err := allowed(ctx, clusterWide); err != nil {
		if isInUse {
			return present, nil // The user keeps what their right in the namespace gives.
		}
		return nil, err
	}
	all, err := g.config.Store.Namespaces(ctx, g.query.Namespace)
	deleted := slices.DeleteFunc(all, func(namespace archive.Namespace) bool { return slices.Contains(present, namespace) })
	return append(present, deleted...), err
}

// hasFormer reports whether a deleted namespace of the query's name has copies, which the user may read and did not get.
func (g guard) hasFormer(ctx context.Context) (bool, error) {
	if g.query.Namespace == clusterWide || g.query.UID != "" {
		return false, nil
	}
	all, err := g.config.Store.Namespaces(ctx, g.query.Namespace)
	if err != nil || len(all) == 0 {
		return false, err
	}
	present, err := g.config.present(ctx, g.query.Namespace)
	if err != nil || len(present) == 0 || slices.Equal(all, present) {
		return false, err
	}
	_, err = g.held(ctx, clusterWide, listPods)
	return err == nil, unlessForbidden(err)
}
