package kube

import (
	"context"
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

// AnnotateLease sets one annotation to a value's JSON, and leaves the others alone.
func (c *Client) AnnotateLease(ctx context.Context, namespace, name, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{key: string(encoded)}}})
	if err != nil {
		return err
	}
	_, err = c.PatchMetadata(ctx, namespace, stamp.Ref{Kind: Lease, Name: name}, patch)
	return err
}

// CreateLease makes one that has no holder.
func (c *Client) CreateLease(ctx context.Context, namespace, name string) error {
	api, err := c.REST(coordinationv1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return api.Post().Namespace(namespace).Resource("leases").Body(lease).Do(ctx).Error()
}
