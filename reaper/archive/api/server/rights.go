package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/reaper/archive"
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

// held returns the first of the rights that the caller has in a namespace, or cluster-wide if that is empty.
func (r *request) held(namespace string, rights ...right) (right, error) {
	for _, want := range rights {
		attributes := authorizer.AttributesRecord{
			User: r.user, ResourceRequest: true, Namespace: namespace,
			APIGroup: want.Group, APIVersion: "*", Resource: want.Resource, Verb: want.verb, Subresource: want.subresource,
		}
		if want.verb == "get" && r.query.Name != "" {
			attributes.Name = path.Base(r.query.Name)
		}
		decision, _, err := r.Authorizer.Authorize(r.Context(), attributes)
		if decision == authorizer.DecisionAllow || err != nil {
			return want, err
		}
	}
	where := "cluster-wide"
	if namespace != "" {
		where = "in namespace " + namespace
	}
	last := rights[len(rights)-1]
	refusal := fmt.Sprintf("%s may not %s %s %s", r.user.GetName(), last.verb, path.Join(last.String(), last.subresource), where)
	return right{}, httpError{http.StatusForbidden, refusal}
}

func isRefusal(err error) bool {
	refusal, ok := errors.AsType[httpError](err)
	return ok && refusal.code == http.StatusForbidden
}

// check fails unless the caller has what a request takes in a namespace, or cluster-wide if that is empty.
type check func(namespace string) error

func (r *request) anyOf(rights ...right) check {
	return func(namespace string) error {
		_, err := r.held(namespace, rights...)
		return err
	}
}

func (r *request) allOf(rights ...right) check {
	return func(namespace string) error {
		for _, want := range rights {
			if _, err := r.held(namespace, want); err != nil {
				return err
			}
		}
		return nil
	}
}

// visible returns the folders of the namespaces in which the caller passes a check.
func (r *request) visible(allowed check) ([]archive.Folder, error) {
	refusal := allowed(r.namespace)
	switch {
	case r.namespace != "" && refusal == nil:
		return r.visibleInNamespace(allowed)
	case refusal != nil && (r.namespace != "" || !isRefusal(refusal)):
		return nil, refusal
	}
	names, err := r.Store.Folders(r.Context(), archive.Root)
	if err != nil {
		return nil, err
	}
	if refusal == nil {
		return r.incarnations(names...)
	}
	// All namespaces means those that the caller could read one by one.
	folders, err := store.Gather(r.Context(), names, func(_ context.Context, folder string) ([]archive.Folder, error) {
		if err := allowed(path.Base(folder)); err != nil {
			return nil, unlessRefusal(err)
		}
		return r.present(path.Base(folder))
	})
	if err == nil && len(folders) == 0 {
		return nil, httpError{http.StatusForbidden, refusal.Error() + ", or in any namespace that the archive has"}
	}
	return folders, err
}

func unlessRefusal(err error) error {
	if isRefusal(err) {
		return nil
	}
	return err
}

// present returns the folder of the namespace that now has a name, if there is one.
func (r *request) present(name string) ([]archive.Folder, error) {
	namespace, err := r.ReadNamespace(r.Context(), name)
	if namespace == nil {
		return nil, err
	}
	return []archive.Folder{archive.NamespaceFolder(name, namespace.UID)}, nil
}

// visibleInNamespace gives the folders of deleted namespaces only for the right cluster-wide.
// Under a name that is in use again they show only to a request for a UID.
func (r *request) visibleInNamespace(allowed check) ([]archive.Folder, error) {
	present, err := r.present(r.namespace)
	if err != nil || len(present) > 0 && r.query.UID == "" {
		return present, err
	}
	if err := allowed(""); err != nil {
		if len(present) > 0 {
			return present, nil // The caller keeps what their right in the namespace gives.
		}
		return nil, err
	}
	all, err := r.incarnations(archive.Root + r.namespace + "/")
	deleted := slices.DeleteFunc(all, func(folder archive.Folder) bool { return slices.Contains(present, folder) })
	return append(present, deleted...), err
}

// incarnations returns a folder for each namespace that has had one of the names.
func (r *request) incarnations(names ...string) ([]archive.Folder, error) {
	return store.Gather(r.Context(), names, func(ctx context.Context, name string) (folders []archive.Folder, err error) {
		found, err := r.Store.Folders(ctx, name)
		for _, folder := range found {
			folders = append(folders, archive.Folder(folder))
		}
		return folders, err
	})
}
