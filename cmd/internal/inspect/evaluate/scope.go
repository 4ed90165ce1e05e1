package evaluate

import (
	"context"

	"podlapse.io/podlapse/reaper/kube"
)

// AreMuchOfCluster reports whether some number of namespaces are better read by lists of the whole cluster than one by one.
// Each namespace takes requests of its own, but those lists also bring the objects of all the others.
func AreMuchOfCluster(ctx context.Context, client *kube.Client, namespaces int) bool {
	const (
		least    = 20
		oneIn    = 4
		pageSize = 500
	)
	if namespaces < least {
		return false
	}
	all := 0
	err := client.List(ctx, kube.Query{Kind: kube.Namespace, PageSize: pageSize}, func(kube.Object) error {
		all++
		return nil
	})
	return err == nil && all <= oneIn*namespaces
}
