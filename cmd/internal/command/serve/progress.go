package serve

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// progress passes the restamp loop's reports on to the reaper. It stops once the chart has published cluster
// defaults that keep something longer: only the replica that replaces this one can apply that edit.
type progress struct {
	log      *slog.Logger
	resolver *policy.Resolver
	// beside is the reaper in this process, or nil.
	beside *reaper.Reaper

	mu     sync.Mutex
	latest *stamp.Progress
	// published has the defaults as they were when this replica started, which flags of its own may have overruled.
	published          []string
	listed, superseded bool
}

// newProgress takes no namespace for a webhook that has no lease.
func (p *Process) newProgress(namespace string) *progress {
	g := &progress{log: p.Log, resolver: p.Stamper.Resolver, beside: p.reaper}
	if namespace == "" {
		return g
	}
	settings := kube.NewMirror(kube.MirrorConfig[string, kube.Settings]{
		Query: kube.Query{Kind: kube.ConfigMap, Form: kube.Whole, Namespace: namespace}.Named(kube.SettingsName),
		Lock:  &g.mu,
		Key:   kube.Object.GetName,
		Reduce: func(configMap kube.Object) (kube.Settings, bool) {
			settings, err := kube.SettingsIn(configMap)
			return settings, err == nil
		},
		Stored:       func(_ string, _, settings kube.Settings) { g.noteDefaults(settings.Defaults) },
		Removed:      func(string, kube.Settings, kube.Object) { g.superseded = false },
		StateChanged: func(state kube.MirrorState) { g.listed = g.listed || state == kube.Current },
		Failed: func(err error) {
			p.Log.Warn("cannot watch the published settings; deletes will not wait for new cluster defaults", "error", err)
		},
	})
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		settings.Run(ctx, p.client)
		return nil
	})
	return g
}

func (g *progress) noteDefaults(defaults []string) {
	if !g.listed {
		g.published = defaults
	}
	g.superseded = !slices.Equal(defaults, g.published) && g.keepsLessThan(defaults)
	if g.superseded {
		g.log.Info("the cluster defaults have changed; deletes wait for a replica that has the new ones", "configMap", kube.SettingsName)
	}
}

// keepsLessThan is true also of defaults that only a later release understands.
func (g *progress) keepsLessThan(defaults []string) bool {
	annotations, err := policy.ParseAssignments(defaults)
	if err != nil {
		return true
	}
	newer, err := policy.NewResolver(g.resolver.Rules(), annotations, g.resolver.Runs())
	return err != nil || g.resolver.MayKeepLessThan(newer)
}

func (g *progress) report(latest *stamp.Progress) {
	if g.beside != nil {
		g.beside.SetProgress(latest)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.superseded {
		g.latest = latest
	}
}

// annotate leaves the last leader's report on the Lease until there is one of our own.
func (g *progress) annotate(lease *metav1.ObjectMeta, _ string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.latest == nil {
		return
	}
	encoded, err := g.latest.Encode()
	if err != nil {
		g.log.Error("cannot report how far the edits have been applied", "error", err)
		return
	}
	metav1.SetMetaDataAnnotation(lease, stamp.ProgressAnnotation, encoded)
}
