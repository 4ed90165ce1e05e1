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

// CopyProgress is what the reaper's Lease said of the archiver at one moment.
type CopyProgress struct {
	// Progress is nil unless the reaper is known to wait for the archiver.
	Progress *stamp.Progress
	ReadAt   time.Time
	// Unread is why the Lease could not be read.
	Unread error
}

// ReadCopyProgress takes a reaper that holds no Lease for one that does not wait.
func ReadCopyProgress(ctx context.Context, client *kube.Client) CopyProgress {
	found := CopyProgress{ReadAt: client.Now()}
	object, err := client.Get(ctx, kube.Query{Kind: kube.Lease, Form: kube.Whole, Namespace: client.Install().Namespace}, stamp.ReaperLease)
	if kube.Classify(err) != kube.Absent {
		found.Unread = err
	}
	lease, isLease := object.(*coordinationv1.Lease)
	if err != nil || !isLease {
		return found
	}
	reported := stamp.CopyProgressOn(lease)
	if reported != nil && reported.Holder != "" && reported.Holder == ptr.Deref(lease.Spec.HolderIdentity, "") {
		found.Progress = &reported.Progress
	}
	return found
}

func (c *Cluster) copyIsUnconfirmed(ctx context.Context, object *verdict.Object) bool {
	if c.copies == nil {
		c.copies = new(ReadCopyProgress(ctx, c.client))
	}
	if c.copies.Unread != nil {
		return c.deleting
	}
	return c.copies.Progress != nil && !c.copies.Progress.Covers(object.Namespace(), object.Ref(), c.copies.ReadAt)
}

func (*Files) copyIsUnconfirmed(context.Context, *verdict.Object) bool { return false }
