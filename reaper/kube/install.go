package kube

import (
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ConfigurationName is the name of both of podlapse's webhook configurations.
const ConfigurationName = "podlapse"

func (c *Client) webhookEntries(ctx context.Context) ([]admissionregistrationv1.MutatingWebhook, error) {
	api, err := c.REST(admissionregistrationv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	var config admissionregistrationv1.MutatingWebhookConfiguration
	err = api.Get().Resource("mutatingwebhookconfigurations").Name(ConfigurationName).Do(ctx).Into(&config)
	return config.Webhooks, err
}

// StampsRuns reports whether the cluster's podlapse cleans up runs. It fails if there is none, or its configuration cannot be read.
func (c *Client) StampsRuns(ctx context.Context) (bool, error) {
	entries, err := c.webhookEntries(ctx)
	stampsRuns := slices.ContainsFunc(entries, func(entry admissionregistrationv1.MutatingWebhook) bool {
		return entry.Name == "stamp-run.podlapse.io" && len(entry.Rules) > 0
	})
	return stampsRuns, err
}

// WebhookNamespace returns the namespace of the Service that the API server calls, or nothing if that cannot be seen.
func (c *Client) WebhookNamespace(ctx context.Context) string {
	entries, _ := c.webhookEntries(ctx)
	if len(entries) == 0 || entries[0].ClientConfig.Service == nil {
		return ""
	}
	return entries[0].ClientConfig.Service.Namespace
}

// AccountMay asks whether a service account of the install in a namespace may do something in all namespaces.
func (c *Client) AccountMay(ctx context.Context, namespace, account, verb string, resource schema.GroupResource) (bool, error) {
	api, err := c.REST(authorizationv1.SchemeGroupVersion)
	if err != nil {
		return false, err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + namespace + ":" + account,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource},
	}}
	err = api.Post().Resource("subjectaccessreviews").Body(review).Do(ctx).Into(review)
	return review.Status.Allowed, err
}

// IsUninstalled reports whether the cluster is known to have neither podlapse's webhook nor the role of its reaper.
func (c *Client) IsUninstalled(ctx context.Context) bool {
	lacks := func(version schema.GroupVersion, resource, name string) bool {
		api, err := c.REST(version)
		return err == nil && Classify(api.Get().Resource(resource).Name(name).Do(ctx).Error()) == Absent
	}
	return lacks(admissionregistrationv1.SchemeGroupVersion, "mutatingwebhookconfigurations", ConfigurationName) &&
		lacks(rbacv1.SchemeGroupVersion, "clusterroles", "podlapse-reaper")
}
