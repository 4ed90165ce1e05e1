package finder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Pod has one side or both. The record of a live pod is read only if needed.
type Pod struct {
	Name      string
	UID       types.UID
	CreatedAt time.Time
	// Owners is nearest first.
	Owners []stamp.Ref
	Live   *corev1.Pod
	Record *archive.Record
	// IsGone says that Named has looked for it in the cluster, in vain.
	IsGone bool
}

// LivePod takes one that the caller has read.
func LivePod(pod *corev1.Pod) *Pod {
	return &Pod{Name: pod.Name, UID: pod.UID, CreatedAt: pod.CreationTimestamp.Time, Owners: diagnose.OwnersOf(pod), Live: pod}
}

// SavedPod takes a record that the caller has found.
func SavedPod(r *archive.Record) *Pod {
	return &Pod{Name: r.Name, UID: r.UID, CreatedAt: r.CreatedAt, Owners: r.Owners, Record: r}
}

// Containers returns them all, and those that a reader wants: a task's steps, or else the one that kubectl picks.
func (p *Pod) Containers() (all, usual []string) {
	var labels map[string]string
	if p.Live != nil {
		labels = p.Live.Labels
		all = podstate.Containers(p.Live)
		usual = []string{podstate.DefaultContainer(p.Live)}
	} else {
		labels = p.Record.Labels
		all = p.Record.Containers()
		usual = []string{p.Record.DefaultContainer}
	}
	if steps := diagnose.Steps(labels, all); len(steps) > 0 {
		usual = steps
	}
	return all, usual
}

// Owner returns the pod's owner of a kind and name, or the zero Ref. It may lack its UID.
func (p *Pod) Owner(like stamp.Ref) stamp.Ref {
	i := slices.IndexFunc(p.Owners, func(o stamp.Ref) bool { return strings.EqualFold(o.String(), like.String()) })
	if i < 0 {
		return stamp.Ref{}
	}
	return p.Owners[i]
}

// ShowsPrevious reports whether the log that people mean by a container's name is that of the attempt before the last.
func (p *Pod) ShowsPrevious(container string) bool {
	// A sidecar among the init containers is stopped by the kubelet, and restarts only when it has failed.
	isInit := p.Live != nil && slices.ContainsFunc(p.Live.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container })
	return !isInit && diagnose.WasStoppedByRestart(p.Outline(), container)
}

// Named returns the newest pod of a name or, unless uid is empty, that one.
func (f *Finder) Named(ctx context.Context, name string, uid types.UID) (*Pod, error) {
	object, liveErr := f.live(ctx, owners.Pod, name)
	if pod, ok := object.(*corev1.Pod); ok && (uid == "" || uid == pod.UID) {
		return LivePod(pod), nil
	}
	if liveErr != nil && kube.Classify(liveErr) != kube.Forbidden {
		return nil, liveErr // An older pod of that name must not pass for it.
	}
	found, err := f.searchPods(ctx, api.Query{Name: name, UID: uid, Limit: 1})
	switch {
	case err == nil && len(found.Items) > 0:
		pod := SavedPod(found.Items[0])
		pod.IsGone = f.Client != nil && liveErr == nil
		return pod, nil
	case liveErr != nil:
		return nil, errors.Join(liveErr, err)
	case err != nil:
		return nil, fmt.Errorf("pod %s is not live in namespace %s, and the archive cannot be read: %w", name, f.Namespace, err)
	}
	return nil, fmt.Errorf(`%w pod %s %s; "podlapse history" lists the archive`, ErrNotFound, name, f.searched())
}

// maxPods is the most that the archiver lists at once.
const maxPods = 5000

// Pods returns those that match a selector and have an owner of a kind and name, oldest first. Either may be empty.
// It leaves out the archived pods that finished before since.
func (f *Finder) Pods(ctx context.Context, owner stamp.Ref, selector string, since time.Time) ([]*Pod, error) {
	known := map[types.UID]*Pod{}
	above := newAncestry(f)
	liveErr := f.eachLivePod(ctx, selector, func(live *corev1.Pod) {
		pod := LivePod(live)
		if rule := f.Client.Rules().Rule(owner.Kind); rule.Schedules() || rule.IsRun() && !rule.OwnsPods() {
			above.complete(ctx, pod)
		}
		if !owner.Exists() || pod.Owner(owner).Exists() {
			pod.Live = live.DeepCopy()
			known[pod.UID] = pod
		}
	})
	q := api.Query{Selector: selector, Since: since, Limit: maxPods}
	if owner.Exists() {
		q.Owner = owner.String()
	}
	found, err := f.searchPods(ctx, q)
	switch {
	case len(known) == 0 && err != nil:
		return nil, errors.Join(liveErr, err)
	case cmp.Or(err, liveErr) != nil:
		f.warnf("some pods may be missing: %v", cmp.Or(err, liveErr))
	case found.More:
		f.warnf("these are only the newest %d archived pods", len(found.Items))
	}
	for _, record := range cmp.Or(found, &api.Records{}).Items {
		known[record.UID] = cmp.Or(known[record.UID], SavedPod(record))
		known[record.UID].Record = record
	}
	return slices.SortedFunc(maps.Values(known), func(a, b *Pod) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Name, b.Name))
	}), nil
}

func (f *Finder) eachLivePod(ctx context.Context, selector string, visit func(*corev1.Pod)) error {
	if f.Client == nil {
		return nil
	}
	live := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: f.Namespace, LabelSelector: selector}
	return kube.Each(ctx, f.Client, live, func(pod *corev1.Pod) error {
		visit(pod)
		return nil
	})
}

// OfNewestOwner keeps, of the pods of all the owners that have had a name, those of the newest. pods are oldest first.
func (f *Finder) OfNewestOwner(ctx context.Context, owner stamp.Ref, pods []*Pod) []*Pod {
	if f.Client.Rules().Rule(owner.Kind) != nil {
		// One that cannot be read is known by its pods.
		live, _ := f.Client.Get(ctx, kube.Query{Kind: owner.Kind, Namespace: f.Namespace}, owner.Name)
		if live != nil {
			owner.UID = live.GetUID()
			return OfOwner(pods, owner, live.GetCreationTimestamp().Time)
		}
	}
	var since time.Time
	for _, pod := range pods {
		if uid := pod.Owner(owner).UID; uid != "" && uid != owner.UID {
			if owner.UID != "" {
				since = pod.CreatedAt
			}
			owner.UID = uid
		}
	}
	return OfOwner(pods, owner, since)
}

// OfOwner goes by the owner's UID and, for a pod that does not know that, by the time since which the owner had its name.
func OfOwner(pods []*Pod, owner stamp.Ref, since time.Time) []*Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool {
		if uid := pod.Owner(owner).UID; uid != "" {
			return uid != owner.UID
		}
		return pod.CreatedAt.Before(since)
	})
}
