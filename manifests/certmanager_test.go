package manifests

import (
	"fmt"
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestTheIssuersFormAChain(t *testing.T) {
	objects := render(t)
	serving := find[certmanagerv1.Certificate](t, objects, "Certificate", "podlapse-webhook")
	issuer := find[certmanagerv1.Issuer](t, objects, serving.Spec.IssuerRef.Kind, serving.Spec.IssuerRef.Name)
	ca := find[certmanagerv1.Certificate](t, objects, "Certificate", "podlapse-ca")
	root := find[certmanagerv1.Issuer](t, objects, ca.Spec.IssuerRef.Kind, ca.Spec.IssuerRef.Name)

	assert.Contains(t, serving.Spec.Usages, certmanagerv1.UsageServerAuth)
	assert.Equal(t, ca.Spec.SecretName, issuer.Spec.CA.SecretName)
	assert.True(t, ca.Spec.IsCA)
	assert.NotNil(t, root.Spec.SelfSigned)
}

func TestTheCertificateSecretMountServiceAndInjectionAgree(t *testing.T) {
	objects := render(t, "--set=certificates.secretName=own,webhook.port=10250")
	certificate := find[certmanagerv1.Certificate](t, objects, "Certificate", "podlapse-webhook")
	pod := find[appsv1.Deployment](t, objects, "Deployment", "podlapse-webhook").Spec.Template
	container := pod.Spec.Containers[0]

	assert.Equal(t, certificate.Spec.SecretName, pod.Spec.Volumes[0].Secret.SecretName)
	assert.Equal(t, pod.Spec.Volumes[0].Name, container.VolumeMounts[0].Name)
	assert.Contains(t, container.Args, "--cert-dir="+container.VolumeMounts[0].MountPath)
	assert.Contains(t, container.Args, fmt.Sprint("--listen=:", container.Ports[0].ContainerPort))

	mutating := find[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration", "podlapse")
	validating := find[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration", "podlapse")
	for _, annotations := range []map[string]string{mutating.Annotations, validating.Annotations} {
		assert.Equal(t, certificate.Namespace+"/"+certificate.Name, annotations[certmanagerv1.WantInjectAnnotation])
	}
	var targets []*admissionv1.ServiceReference
	for _, entry := range mutating.Webhooks {
		targets = append(targets, entry.ClientConfig.Service)
	}
	for _, entry := range validating.Webhooks {
		targets = append(targets, entry.ClientConfig.Service)
	}
	for _, target := range targets {
		service := find[corev1.Service](t, objects, "Service", target.Name)
		assert.Equal(t, service.Namespace, target.Namespace)
		assert.Contains(t, certificate.Spec.DNSNames, target.Name+"."+target.Namespace+".svc")
		assert.Subset(t, pod.Labels, service.Spec.Selector)
		assert.EqualValues(t, 443, service.Spec.Ports[0].Port, "the port that an entry calls by default")
		assert.Equal(t, container.Ports[0].Name, service.Spec.Ports[0].TargetPort.StrVal)
	}
}
