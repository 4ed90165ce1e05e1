package evaluate

import (
	"context"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
)

// isOutdated reports whether the reaper waits for the webhook to bring an object's stamp up to date.
func (e *Evaluator) isOutdated(ctx context.Context, object *verdict.Object) bool {
	had, stamped := object.NamespaceSettings()
	if !stamped || e.Deleting || e.Resolve != nil {
		return false
	}
	has := e.Source.NamespaceSettings(ctx, object.Namespace())
	return has != "" && has != had
}

// extend judges an object by the stamp that it is about to get. In files, its owners may be yet to come.
func (e *Evaluator) extend(ctx context.Context, result *Result, object kube.Object) {
	cluster, live := e.Source.(*Cluster)
	if !live {
		return
	}
	result.Outdated = true
	kind := result.Object.Kind()
	namespace, _ := ReadNamespace(ctx, cluster, object.GetNamespace())
	resolver := cluster.installResolver()
	if resolver == nil || resolver.UntoldProfile(namespace) != nil {
		return // noteOutdated qualifies the verdict.
	}
	stamper := webhook.Stamper{Resolver: resolver, Lookup: cluster}
	extended, _ := stamper.Extend(ctx, kind, object, namespace) // Without it, noteOutdated qualifies the verdict.
	object = object.DeepCopyObject().(kube.Object)
	if extended != nil && extended.SetOn(object) == nil {
		result.Object = verdict.Observe(kind, object, e.Rules)
	}
}

func (e *Evaluator) noteOutdated(ctx context.Context, result *Result) {
	had, _ := result.Object.NamespaceSettings()
	switch {
	case had != "" && e.isOutdated(ctx, result.Object):
		result.proviso += "; or later, since its namespace's settings have changed"
	case result.Outdated && result.Verdict.Due():
		result.proviso += "; once the webhook has brought its stamp up to date"
	}
}

// NamespaceSettings implements Source.
func (c *Cluster) NamespaceSettings(ctx context.Context, name string) string {
	namespace, unread := ReadNamespace(ctx, c, name)
	if mode, _ := stamp.ModeOf(namespace.Labels); unread != nil || mode == stamp.ModeOff {
		return ""
	}
	return stamp.NamespaceDigest(namespace)
}

// NamespaceSettings implements Source.
func (f *Files) NamespaceSettings(_ context.Context, name string) string {
	if f.namespaces[name] == nil {
		return ""
	}
	return stamp.NamespaceDigest(f.namespaces[name])
}
