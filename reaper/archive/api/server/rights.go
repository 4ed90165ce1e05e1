package server

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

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
	pods       = schema.GroupResource{Resource: "pods"}
	listPods   = right{verb: "list", GroupResource: pods}
	getPod     = right{verb: "get", GroupResource: pods}
	getLog     = right{verb: "get", GroupResource: pods, subresource: "log"}
	listEvents = right{verb: "list", GroupResource: schema.GroupResource{Resource: "events"}}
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
		if want.verb == "get" {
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

// visible returns the folders of the query's namespaces in which the user passes a check.
func (g guard) visible(ctx context.Context, allowed check) ([]archive.Folder, error) {
	if g.query.Namespace == clusterWide {
		return g.visibleInCluster(ctx, allowed)
	}
	return g.visibleInNamespace(ctx, allowed)
}

func (g guard) visibleInCluster(ctx context.Context, allowed check) ([]archive.Folder, error) {
	err := allowed(ctx, clusterWide)
	refusal, forbidden := asForbidden(err)
	if err != nil && !forbidden {
		return nil, err
	}
	names, err := g.config.Store.Folders(ctx, archive.Root)
	if err != nil {
		return nil, err
	}
	if !forbidden {
		return g.incarnations(ctx, names...)
	}
	// All namespaces means those that the user could read one by one.
	folders, err := store.Gather(ctx, names, func(ctx context.Context, folder string) ([]archive.Folder, error) {
		if err := allowed(ctx, path.Base(folder)); err != nil {
			return nil, unlessForbidden(err)
		}
		return g.config.present(ctx, path.Base(folder))
	})
	if err == nil && len(folders) == 0 {
		return nil, refuse(http.StatusForbidden, refusal.Text+", or in any namespace that the archive has")
	}
	return folders, err
}

// visibleInNamespace gives the folders of deleted namespaces only for the right cluster-wide.
// Under a name that is in use again they show only to a request for a UID.
func (g guard) visibleInNamespace(ctx context.Context, allowed check) ([]archive.Folder, error) {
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
	all, err := g.incarnations(ctx, archive.Root+g.query.Namespace+"/")
	deleted := slices.DeleteFunc(all, func(folder archive.Folder) bool { return slices.Contains(present, folder) })
	return append(present, deleted...), err
}

// incarnations returns a folder for each namespace that has had one of the names.
func (g guard) incarnations(ctx context.Context, names ...string) ([]archive.Folder, error) {
	return store.Gather(ctx, names, func(ctx context.Context, name string) (folders []archive.Folder, err error) {
		found, err := g.config.Store.Folders(ctx, name)
		for _, folder := range found {
			folders = append(folders, archive.Folder(folder))
		}
		return folders, err
	})
}
