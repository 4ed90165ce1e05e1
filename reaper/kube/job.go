package kube

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Job returns a pod's owner, for a caller that can do without. It is nil for one that is no Job, has gone, or cannot be read.
func (c *Client) Job(ctx context.Context, namespace string, owner stamp.Ref) *batchv1.Job {
	if owner.Kind != owners.Job {
		return nil
	}
	object, _ := c.Get(ctx, Query{Kind: owners.Job, Form: Whole, Namespace: namespace}, owner.Name)
	job, _ := object.(*batchv1.Job)
	if job == nil || job.UID != owner.UID {
		return nil
	}
	return job
}
