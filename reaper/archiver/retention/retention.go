// Package retention follows the namespaces' retention settings, and has the bucket remember the longest that each has had.
package retention

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	rememberPeriod = 200 * time.Millisecond
	retryPeriod    = 5 * time.Second
	// leastPeriod keeps one namespace's short retention from making work every second.
	leastPeriod = 5 * time.Second
)

// Resolve gives the setting of a namespace, or that of the cluster for nil.
type Resolve func(*metav1.ObjectMeta) stamp.RetentionSetting

// Config is what New needs.
type Config struct {
	Store   *store.Store
	Resolve Resolve
	// ReadNamespace returns nil for one that is gone.
	ReadNamespace func(ctx context.Context, name string) (*corev1.Namespace, error)
	Log           *slog.Logger
	// Failed hears of each failure, which is tried again.
	Failed func(what string, err error)
}

// Settings implements store.Settings. It is safe for concurrent use.
type Settings struct {
	config  Config
	cluster stamp.RetentionSetting

	// mu guards all below.
	mu     sync.Mutex
	mirror *kube.Mirror[string, namespace]
	// unremembered has the longest that was seen of each namespace since the last write.
	unremembered map[archive.Namespace]stamp.Retention
}

type namespace struct {
	uid types.UID
	// setting is nil if it is the cluster's.
	setting   *stamp.RetentionSetting
	isOptedIn bool
}

// New returns Settings that ask the API server each time, until Run has listed the namespaces.
func New(config Config) *Settings {
	s := &Settings{config: config, cluster: config.Resolve(nil), unremembered: map[archive.Namespace]stamp.Retention{}}
	s.mirror = kube.NewMirror(kube.MirrorConfig[string, namespace]{
		Query: kube.Query{Kind: kube.Namespace}, Lock: &s.mu, Key: kube.Object.GetName, Reduce: s.reduce, Stored: s.note,
		Failed: func(cause error) {
			if s.mirror.State() != kube.Failing {
				config.Log.Warn("lost the watch on namespaces", "error", cause)
			}
		},
	})
	return s
}

func (s *Settings) reduce(object kube.Object) (namespace, bool) {
	mode, _ := stamp.ModeOf(object.GetLabels())
	reduced := namespace{uid: object.GetUID(), isOptedIn: mode != stamp.ModeOff}
	if setting := s.config.Resolve(&meta.AsPartialObjectMetadata(object).ObjectMeta); setting != s.cluster {
		reduced.setting = &setting
	}
	return reduced, true
}

func (s *Settings) settingOf(n namespace) stamp.RetentionSetting {
	return *cmp.Or(n.setting, &s.cluster)
}

// note does not wait for a namespace to have copies, since it may be deleted with its first.
func (s *Settings) note(name string, older, stored namespace) {
	setting := s.settingOf(stored)
	isUnchanged := older.uid == stored.uid && older.isOptedIn == stored.isOptedIn && s.settingOf(older) == setting
	mayHaveCopies := stored.isOptedIn || stored.setting != nil
	if isUnchanged || !mayHaveCopies || setting.Fault != "" {
		return
	}
	key := archive.Namespace{Name: name, UID: stored.uid}
	s.unremembered[key] = s.unremembered[key].Longer(setting.Retention)
}

// Run works until ctx ends.
func (s *Settings) Run(ctx context.Context, from kube.Follower) {
	var watching sync.WaitGroup
	watching.Go(func() { s.mirror.Run(ctx, from) })
	var failedAt time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if time.Since(failedAt) < retryPeriod {
			return
		}
		if err := s.Flush(ctx); err != nil && ctx.Err() == nil {
			failedAt = time.Now()
			s.config.Failed("could not store the namespaces' retentions; will retry", err)
		}
	}, rememberPeriod)
	watching.Wait()
}

// Flush writes what the bucket has yet to remember.
func (s *Settings) Flush(ctx context.Context) error {
	s.mu.Lock()
	due := maps.Clone(s.unremembered)
	s.mu.Unlock()
	if len(due) == 0 {
		return nil
	}
	namespaces := slices.Collect(maps.Keys(due))
	ledgers, err := s.config.Store.Ledgers(ctx, namespaces)
	if err != nil {
		return err
	}
	remembered, err := store.Gather(ctx, namespaces, func(ctx context.Context, n archive.Namespace) ([]archive.Namespace, error) {
		if err := s.config.Store.LedgerWriter(n, ledgers.Of(n), "").Remember(ctx, due[n]); err != nil {
			return nil, err
		}
		return []archive.Namespace{n}, nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range remembered {
		if s.unremembered[n] == due[n] {
			delete(s.unremembered, n)
		}
	}
	return err
}

// Read implements store.Settings.
func (s *Settings) Read(ctx context.Context, n archive.Namespace) (stamp.RetentionSetting, error) {
	live, err := s.config.ReadNamespace(ctx, n.Name)
	if live == nil || live.UID != n.UID {
		return s.ofGone(), err
	}
	return s.config.Resolve(&live.ObjectMeta), nil
}

func (s *Settings) ofGone() stamp.RetentionSetting {
	setting := s.cluster
	setting.IsGone = true
	return setting
}

// Known implements store.Settings.
func (s *Settings) Known(ctx context.Context, n archive.Namespace) (stamp.RetentionSetting, error) {
	s.mu.Lock()
	isCurrent := s.mirror.State() == kube.Current
	live, _ := s.mirror.Get(n.Name)
	s.mu.Unlock()
	switch {
	case !isCurrent:
		return s.Read(ctx, n)
	case live.uid != n.UID:
		return s.ofGone(), nil
	}
	return s.settingOf(live), nil
}

// ExpiryPeriod implements store.Settings.
func (s *Settings) ExpiryPeriod() time.Duration {
	period := store.ExpiryPeriodFor(s.cluster.Retention.Shortest())
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.mirror.All() {
		if n.setting != nil {
			period = min(period, max(store.ExpiryPeriodFor(n.setting.Retention.Shortest()), leastPeriod))
		}
	}
	return period
}
