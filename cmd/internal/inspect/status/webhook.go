package status

import (
	"cmp"
	"context"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/server/register"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// maxProbes is how many namespaces may refuse the probe before the check gives up.
const maxProbes = 5

// registration is the entry that stamps new pods, or the error from reading it.
type registration struct {
	admissionregistrationv1.WebhookClientConfig
	// excluded holds the namespaces that the install leaves out by name.
	excluded []string
	// isInjected says that cert-manager writes the CA bundle.
	isInjected bool
	err        error
}

func (i *Inspector) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, into runtime.Object) error {
	client, err := i.Client.REST(resource.GroupVersion())
	if err != nil {
		return err
	}
	return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).Name(name).Do(ctx).Into(into)
}

func (i *Inspector) readRegistration(ctx context.Context) (reg registration) {
	var config admissionregistrationv1.MutatingWebhookConfiguration
	resource := admissionregistrationv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
	reg.err = i.get(ctx, resource, "", register.Name, &config)
	if reg.err != nil {
		return reg
	}
	for _, entry := range config.Webhooks {
		if entry.Name != "stamp.podlapse.io" {
			continue
		}
		reg.WebhookClientConfig = entry.ClientConfig
		reg.isInjected = metav1.HasAnnotation(config.ObjectMeta, "cert-manager.io/inject-ca-from")
		for _, e := range cmp.Or(entry.NamespaceSelector, &metav1.LabelSelector{}).MatchExpressions {
			if e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpNotIn {
				reg.excluded = append(reg.excluded, e.Values...)
			}
		}
		return reg
	}
	return registration{err: apierrors.NewNotFound(resource.GroupResource(), register.Name)}
}

func (i *Inspector) checkWebhook(ctx context.Context, reg registration, namespaces []*Namespace) Check {
	if kube.Classify(reg.err) == kube.Absent {
		return Check{
			Name:    "webhook",
			State:   Failed,
			Message: "not stamping: no podlapse webhook is registered",
			Fix:     `install podlapse, or start "podlapse run"`,
		}
	}
	var refusal error
	for _, namespace := range namespaces[:min(len(namespaces), maxProbes)] {
		check, err := i.probe(ctx, reg, namespace.Name, true)
		if err == nil {
			return check
		}
		refusal = cmp.Or(refusal, err)
	}
	check, err := i.probe(ctx, reg, metav1.NamespaceDefault, false)
	// An answer in default does not show that pods elsewhere get a stamp.
	if err == nil && (refusal == nil || check.State == Failed) {
		return check
	}
	check = couldNotCheck("webhook", fmt.Errorf("a dry-run pod was refused: %w", cmp.Or(refusal, err)))
	check.Fix = "name with -n a namespace in which your rights and the quota allow a new pod"
	return check
}

// probe fails if the API server refuses the pod, which says nothing of the webhook.
func (i *Inspector) probe(ctx context.Context, reg registration, namespace string, optedIn bool) (Check, error) {
	var pod corev1.Pod
	err := i.Client.Core.Post().
		Namespace(namespace).
		Resource("pods").
		Param("dryRun", metav1.DryRunAll).
		Body(register.ProbePod()).
		Do(ctx).
		Into(&pod)
	if err != nil {
		return Check{}, err
	}
	i.noteArchive(&pod)
	_, stamped := pod.Annotations[stamp.PolicyAnnotation]
	answered := pod.Labels[stamp.ReapLabel] != string(stamp.ReapRefresh)
	switch {
	case stamped:
		return Check{Name: "webhook", State: OK, Message: "stamping: a dry-run pod in namespace " + namespace + " got a stamp"}, nil
	case answered && !optedIn:
		return Check{Name: "webhook", State: OK, Message: "answering: it handled a dry-run pod in namespace " + namespace}, nil
	}
	return Check{
		Name:    "webhook",
		State:   Failed,
		Message: "not stamping: a dry-run pod in namespace " + namespace + " got no stamp",
		Fix:     i.webhookFix(reg),
	}, nil
}

func (i *Inspector) webhookFix(reg registration) string {
	if reg.URL != nil {
		return fmt.Sprintf(`start "podlapse run" again, and check that the API server can reach %s`, *reg.URL)
	}
	return fmt.Sprintf(
		`see "kubectl logs -n %s deployment/podlapse-webhook", and check that the API server can reach its pods`,
		i.InstallNamespace,
	)
}
