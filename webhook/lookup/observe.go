package lookup

import (
	"context"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
)

// Observer hears of the edits that the caches see. Its methods must not block, or call a Cached.
type Observer interface {
	// NamespaceChanged also gets each namespace that is new to the cache, or listed again.
	NamespaceChanged(namespace *metav1.ObjectMeta)
	// OwnerChanged says that an owner's settings, hold or parent have changed.
	OwnerChanged(uid types.UID, onlyHold bool)
}

// Observe tells one observer of edits until ctx ends. Meanwhile no watch ends for being idle.
func (c *Cached) Observe(ctx context.Context, observer Observer) {
	c.observer.Store(&observer)
	context.AfterFunc(ctx, func() { c.observer.CompareAndSwap(&observer, nil) })
}

// Watched returns the kinds of owner whose watches are up to date. For each it gives the time
// from which on an Observer hears of every edit to an owner that was looked up.
func (c *Cached) Watched() map[stamp.Kind]time.Time {
	c.mu.RLock()
	defer c.mu.RUnlock()
	since := map[stamp.Kind]time.Time{}
	for kind, cache := range c.owners {
		if cache.isCurrent() {
			// The read that started the watch came before it.
			since[kind] = cache.began.Add(-readTimeout)
		}
	}
	return since
}

func (c *Cached) namespaceStored(_ string, older, stored *metav1.ObjectMeta) {
	unchanged := older != nil && maps.Equal(older.Labels, stored.Labels) && maps.Equal(older.Annotations, stored.Annotations)
	// An edit that was undone while the watch was down leaves no trace in a list, though a live read may have seen it.
	heardOfAll := c.namespaces.mirror.State() == kube.Current
	if unchanged && heardOfAll {
		return
	}
	if observer := c.observer.Load(); observer != nil {
		(*observer).NamespaceChanged(stored)
	}
}

func (c *Cached) ownerStored(uid types.UID, older, stored *webhook.Owner) {
	observer := c.observer.Load()
	if observer == nil || older == nil {
		return
	}
	before := &metav1.ObjectMeta{Annotations: older.Annotations, Labels: older.Labels}
	after := &metav1.ObjectMeta{Annotations: stored.Annotations, Labels: stored.Labels}
	sameParent := stamp.RefTo(older.Parent) == stamp.RefTo(stored.Parent)
	if sameParent && maps.Equal(before.Annotations, after.Annotations) && maps.Equal(before.Labels, after.Labels) {
		return
	}
	(*observer).OwnerChanged(uid, sameParent && stamp.SettingsDigest(before) == stamp.SettingsDigest(after))
}

func (c *Cached) noteLiveRead(kind stamp.Kind, key ownerKey, owner *webhook.Owner) {
	c.mu.RLock()
	cache := c.owners[kind]
	c.mu.RUnlock()
	if cache != nil && c.observer.Load() != nil {
		cache.noteLiveRead(key, owner)
	}
}
