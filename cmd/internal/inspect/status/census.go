package status

import (
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
)

// namespacesAtOnce is for those that are read one by one.
const namespacesAtOnce = 8

// counter reads within scope, or the whole cluster if that is empty, and returns a tally for each of the namespaces.
type counter func(ctx context.Context, scope string, namespaces []*Namespace) map[string]*tally

// tallies counts each namespace, and calls overdue only what is still so at a second look.
func (i *Inspector) tallies(ctx context.Context, namespaces []*Namespace, count counter) map[string]*tally {
	found := i.census(ctx, namespaces, count)
	var late []*Namespace
	for _, namespace := range namespaces {
		if len(found[namespace.Name].overdue) > 0 {
			late = append(late, namespace)
		}
	}
	if len(late) == 0 {
		return found
	}
	pause, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	<-pause.Done()
	for name, second := range i.census(ctx, late, count) {
		second.overdue = sets.List(sets.New(found[name].overdue...).Intersection(sets.New(second.overdue...)))
		found[name] = second
	}
	return found
}

// census reads by itself each namespace that the cluster's lists have not served, as for a caller who has rights only in some.
func (i *Inspector) census(ctx context.Context, namespaces []*Namespace, count counter) map[string]*tally {
	found := map[string]*tally{}
	if evaluate.AreMuchOfCluster(ctx, i.Client, len(namespaces)) {
		found = count(ctx, metav1.NamespaceAll, namespaces)
	}
	each := make([]*tally, len(namespaces))
	var reads errgroup.Group
	reads.SetLimit(namespacesAtOnce)
	for n, namespace := range namespaces {
		each[n] = found[namespace.Name]
		if each[n] != nil && each[n].err == nil {
			continue
		}
		reads.Go(func() error {
			each[n] = count(ctx, namespace.Name, []*Namespace{namespace})[namespace.Name]
			return nil
		})
	}
	_ = reads.Wait() // Each tally has its own error.
	for n, namespace := range namespaces {
		found[namespace.Name] = each[n]
	}
	return found
}
