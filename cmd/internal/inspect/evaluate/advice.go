package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// advise continues a verdict's sentence with what would change it.
func (e *Evaluator) advise(ctx context.Context, result *Result) (advice string) {
	if kind := result.Object.UnreadKind(); kind != "" && result.Verdict.Reason == verdict.ReasonOwnerUnreadable {
		advice = "; " + addRule(kind, e.Source.resourceOf(ctx, kind))
	}
	if result.Object.AwaitsRestamp() {
		maxDelay := e.maxDelayIn(ctx, result.Object.Namespace())
		advice += verdict.DescribeRestamp(result.Verdict, result.Object, result.Facts(), result.Now, maxDelay)
	}
	return advice
}

// maxDelayIn returns today's max-delay, which no workload or pod can set. It is unset if unknown.
func (e *Evaluator) maxDelayIn(ctx context.Context, name string) stamp.Duration {
	namespace, unread := ReadNamespace(ctx, e.Source, name)
	resolver := e.Source.installResolver()
	if unread != nil || resolver == nil {
		return stamp.Duration{}
	}
	return resolver.MaxDelay(namespace)
}

// AddRule says how to let podlapse read a kind.
func (c *Cluster) AddRule(ctx context.Context, kind stamp.Kind) string {
	return addRule(kind, c.resourceOf(ctx, kind))
}

func addRule(kind stamp.Kind, resource schema.GroupResource) string {
	group := cmp.Or(resource.Group, strconv.Quote(""))
	return fmt.Sprintf("add {group: %s, kind: %s, resource: %s} to the chart's ownerRules", group, kind.GroupKind().Kind, resource.Resource)
}

func (c *Cluster) resourceOf(ctx context.Context, kind stamp.Kind) schema.GroupResource {
	if resource, known := c.resources[kind]; known {
		return resource
	}
	resource, err := c.client.Resource(ctx, kind)
	if err != nil {
		resource = guessResource(kind)
	}
	c.resources[kind] = resource
	return resource
}

func (*Files) resourceOf(_ context.Context, kind stamp.Kind) schema.GroupResource {
	return guessResource(kind)
}

func guessResource(kind stamp.Kind) schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind.GroupKind().WithVersion(""))
	return plural.GroupResource()
}
