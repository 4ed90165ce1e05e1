package serve

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// progress passes the restamp loop's reports on to the reaper. It stops once the chart has published cluster
// defaults or profiles that keep something longer: only the replica that replaces this one can apply that edit.
type progress struct {
	log      *slog.Logger
	resolver *policy.Resolver
	// beside is the reaper in this process, or nil.
	beside *reaper.Reaper

	mu     sync.Mutex
	latest *stamp.Progress
	// own is the digest of the settings that were published with this replica, which flags of its own may have overruled.
	// Unless the chart has said which, it takes those that it finds at its start.
	own                string
	listed, superseded bool
	// isWaiting lasts until the first list has ended, in any way.
	isWaiting bool
}

// newProgress takes no namespace for a webhook that has no lease.
func (p *Process) newProgress(namespace, settingsDigest string) *progress {
	g := &progress{log: p.Log, resolver: p.Stamper.Resolver, beside: p.reaper, own: settingsDigest}
	if namespace == "" {
		return g
	}
	g.isWaiting = true
	settings := kube.NewMirror(kube.MirrorConfig[string, kube.Settings]{
		Query: kube.Query{Kind: kube.ConfigMap, Form: kube.Whole, Namespace: namespace}.Named(kube.SettingsName),
		Lock:  &g.mu,
		Key:   kube.Object.GetName,
		Reduce: func(configMap kube.Object) (kube.Settings, bool) {
			settings, err := kube.SettingsIn(configMap)
			return settings, err == nil
		},
		Stored:  func(_ string, _, settings kube.Settings) { g.noteSettings(settings) },
		Removed: func(string, kube.Settings, kube.Object) { g.superseded = false },
		StateChanged: func(state kube.MirrorState) {
			g.listed = g.listed || state == kube.Current
			g.isWaiting = false
		},
		Failed: func(err error) {
			p.Log.Warn("cannot watch the published settings; deletes will not wait for new cluster defaults or profiles", "error", err)
		},
	})
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		settings.Run(ctx, p.client)
		return nil
	})
	return g
}

func (g *progress) noteSettings(settings kube.Settings) {
	if !g.listed {
		g.own = cmp.Or(g.own, settings.Digest())
	}
	g.superseded = settings.Digest() != g.own && g.keepsLessThan(settings)
	if g.superseded {
		const changed = "the cluster defaults or profiles have changed; deletes wait for a replica that has the new ones"
		g.log.Info(changed, "configMap", kube.SettingsName)
	}
}

// keepsLessThan is true also of settings that only a later release understands.
func (g *progress) keepsLessThan(settings kube.Settings) bool {
	newer, err := g.resolverFor(settings)
	return err != nil || g.resolver.MayKeepLessThan(newer)
}

func (g *progress) resolverFor(settings kube.Settings) (*policy.Resolver, error) {
	defaults, err := policy.ParseAssignments(settings.Defaults)
	if err != nil {
		return nil, err
	}
	profiles, err := policy.ParseProfiles(settings.Profiles)
	if err != nil {
		return nil, err
	}
	resolver, err := policy.NewResolver(g.resolver.Rules(), defaults, g.resolver.Runs())
	if err != nil {
		return nil, err
	}
	return resolver.WithProfiles(profiles)
}

func (g *progress) report(latest *stamp.Progress) {
	if g.beside != nil {
		g.beside.SetProgress(latest)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.superseded && !g.isWaiting {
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
