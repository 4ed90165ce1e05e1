package evaluate

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// WebhookProgress is what the two Leases showed at one moment.
type WebhookProgress struct {
	// Awaited says that the reaper is known to wait for the webhook.
	Awaited bool
	// Progress is nil if the webhook has reported none.
	Progress *stamp.Progress
	ReadAt   time.Time
}

// ReadWebhookProgress fails if the caller cannot read the webhook's Lease.
func ReadWebhookProgress(ctx context.Context, client *kube.Client) (WebhookProgress, error) {
	found := WebhookProgress{ReadAt: client.Now()}
	leases := kube.Query{Kind: kube.Lease, Form: kube.Whole, Namespace: client.Install().Namespace}
	ofWebhook, err := client.Get(ctx, leases, stamp.WebhookLease)
	switch {
	case err == nil:
		found.Progress = stamp.ProgressOn(ofWebhook)
	case kube.Classify(err) != kube.Absent:
		return found, err
	}
	// A reaper that holds no Lease cannot say whether it waits. The chart's does.
	found.Awaited = found.Progress != nil
	object, _ := client.Get(ctx, leases, stamp.ReaperLease)
	if ofReaper, ok := object.(*coordinationv1.Lease); ok && ptr.Deref(ofReaper.Spec.HolderIdentity, "") != "" {
		found.Awaited = ofReaper.Annotations[stamp.WaitsAnnotation] == *ofReaper.Spec.HolderIdentity
	}
	return found, nil
}

func (c *Cluster) webhookIsBehind(ctx context.Context, object *verdict.Object) bool {
	if c.progress == nil {
		found, _ := ReadWebhookProgress(ctx, c.client) // One who may not read it is told that the install's settings are unknown.
		c.progress = &found
	}
	return c.progress.Awaited && !c.progress.Progress.Covers(object.Namespace(), object.Ref(), c.progress.ReadAt)
}

func (*Files) webhookIsBehind(context.Context, *verdict.Object) bool { return false }
