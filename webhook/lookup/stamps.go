package lookup

import (
	"context"
	"errors"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var errFound = errors.New("there is one")

// LacksStamps implements webhook.Cache. It reads no further than the first object of each kind.
func (c *Cached) LacksStamps(ctx context.Context, namespace string, withRuns bool) bool {
	pods := kube.Query{Kind: owners.Pod, Namespace: namespace, LabelSelector: stamp.ReapLabel, PageSize: 1}
	if c.client.List(ctx, pods, func(kube.Object) error { return errFound }) != nil {
		return false
	}
	if !withRuns {
		return true
	}
	runs := kube.Query{Namespace: namespace, LabelSelector: stamp.ReapRunLabel, PageSize: 1}
	unread, err := c.client.EachRun(ctx, runs, func(stamp.Kind, kube.Object) error { return errFound })
	return err == nil && len(unread) == 0
}
