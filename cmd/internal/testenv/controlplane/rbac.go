package controlplane

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/manifests"
)

// InstallRBAC applies the Namespace, published settings, service accounts, roles, bindings and admission
// policy of the shipped install.yaml, and waits until the API server honours the
// roles. It loads the policy within a second.
func (p *Plane) InstallRBAC(ctx context.Context) error {
	objects, err := manifests.Objects()
	if err != nil {
		return err
	}
	var bindings []*unstructured.Unstructured
	for _, object := range objects {
		switch object.GetKind() {
		case "RoleBinding", "ClusterRoleBinding":
			bindings = append(bindings, object)
		case "Namespace", "ConfigMap", "ServiceAccount", "Role", "ClusterRole", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding":
			if err := p.Apply(ctx, object); err != nil {
				return err
			}
		}
	}
	for _, binding := range bindings {
		if err := p.bind(ctx, binding); err != nil {
			return err
		}
	}
	return nil
}

// bind applies a binding, then waits for the authorizer, which reads it from a cache.
func (p *Plane) bind(ctx context.Context, object *unstructured.Unstructured) error {
	if err := p.Apply(ctx, object); err != nil {
		return err
	}
	// A ClusterRoleBinding has the same fields, and no namespace.
	var binding rbacv1.RoleBinding
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &binding); err != nil {
		return err
	}
	rules, err := p.boundRules(ctx, &binding)
	if err != nil {
		return err
	}
	review := accessReview(binding.Subjects[0], binding.Namespace, rules[0])
	return waitFor(ctx, "the binding "+binding.Name, func(ctx context.Context) error {
		answer, err := p.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("%s is still refused", review.Spec.User)
		}
		return err
	})
}

func (p *Plane) boundRules(ctx context.Context, binding *rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	if binding.RoleRef.Kind == "Role" {
		role, err := p.Client.RbacV1().Roles(binding.Namespace).Get(ctx, binding.RoleRef.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return role.Rules, nil
	}
	role, err := p.Client.RbacV1().ClusterRoles().Get(ctx, binding.RoleRef.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return role.Rules, nil
}

// accessReview asks about one request that the rule allows.
func accessReview(account rbacv1.Subject, namespace string, rule rbacv1.PolicyRule) *authorizationv1.SubjectAccessReview {
	request := &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
	}
	if len(rule.ResourceNames) > 0 {
		request.Name = rule.ResourceNames[0]
	}
	return &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		Groups:             []string{"system:authenticated"},
		ResourceAttributes: request,
	}}
}
