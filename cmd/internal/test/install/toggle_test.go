package install

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// issue leaves the Secrets that cert-manager would, and returns the CA.
func (r *release) issue() (ca []byte) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(r.t, err)
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	require.NoError(r.t, err)
	key, _ := parsed.(crypto.Signer)
	authority, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "podlapse CA"}, key)
	require.NoError(r.t, err)
	template := &x509.Certificate{DNSNames: []string{"podlapse-webhook." + namespace + ".svc"}, NotAfter: time.Now().AddDate(0, 0, 90)}
	signed, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), key)
	require.NoError(r.t, err)
	ca, _ = certutil.EncodeCertificates(authority) // A buffer takes all.
	serving, _ := certutil.EncodeCertificates(&x509.Certificate{Raw: signed})
	for name, issued := range map[string]struct {
		issuer      string
		certificate []byte
	}{"podlapse-ca": {"podlapse-self-signed", ca}, "podlapse-webhook-tls": {"podlapse-ca", serving}} {
		annotations := map[string]string{"cert-manager.io/issuer-name": issued.issuer}
		require.NoError(r.t, r.Apply(r.t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: annotations},
			Type:       corev1.SecretTypeTLS,
			Data:       map[string][]byte{corev1.TLSCertKey: issued.certificate, corev1.TLSPrivateKeyKey: keyPEM, "ca.crt": ca},
		}))
	}
	return ca
}

// inject applies the CA server-side as cert-manager's injector does, and so comes to own a part of each entry.
func (r *release) inject(ca []byte) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		var entries []string
		for name := range strings.FieldsSeq(r.run("kubectl", "get", kind, "podlapse", "-o", "jsonpath={.webhooks[*].name}")) {
			entries = append(entries, fmt.Sprintf(`{"name":%q,"clientConfig":{"caBundle":%q}}`, name, base64.StdEncoding.EncodeToString(ca)))
		}
		object := fmt.Sprintf(`{"apiVersion":"admissionregistration.k8s.io/v1","kind":%q,"metadata":{"name":"podlapse"},"webhooks":[%s]}`,
			kind, strings.Join(entries, ","))
		quietly(r.t, r.Plane, object, "kubectl", "apply", "--server-side", "--force-conflicts", "--validate=false",
			"--field-manager=cert-manager-cainjector", "-f-")
	}
}

// shape is what the release's values decide.
func (r *release) shape() string {
	const kinds = "deployments,statefulsets,daemonsets,services,networkpolicies,pdb,mutatingwebhookconfigurations,clusterroles"
	const fields = `{range .items[*]}{.kind} {.metadata.name} {.metadata.labels}` +
		` {.spec.template} {.spec.ports} {.webhooks} {.rules}{"\n"}{end}`
	return r.run("kubectl", "get", kinds, "-l", "app.kubernetes.io/name=podlapse", "-o", "jsonpath="+fields)
}

func TestEveryValueGoesOnAndOffBesideCertManager(t *testing.T) {
	t.Parallel()
	underEachHelm(t, func(t *testing.T, r *release) {
		r.installCertManagersKinds()
		require.NoError(t, r.Apply(t.Context(), harness.Namespace("agents", "")))
		r.apply("")
		assert.Contains(t, r.run("kubectl", "get", "certificates", "-o", "name"), "podlapse-webhook")
		ca := r.issue()
		step := func(flags string) {
			t.Helper()
			r.apply(flags)
			r.inject(ca)
		}
		step("")
		plain := r.shape()
		step("-f testdata/every-value.yaml")
		everything := r.shape()
		archiver := r.run("kubectl", "get", "statefulset", "podlapse-archiver", "-o", "jsonpath={.spec.template.spec.containers[0].args}")
		assert.Contains(t, archiver, `"--default=failed-retention=180d","--default=max-retention=365d","--default=retention=60d"`)
		assert.NotContains(t, archiver, "failed-delay", "an edit of another default must not restart it")
		step("")
		assert.Equal(t, plain, r.shape())
		r.run(r.helm, "rollback", "podlapse")
		r.inject(ca)
		assert.Equal(t, everything, r.shape())

		step("--set=archive.enabled=true,archive.volume.size=20Gi,archive.volume.storageClassName=fast")
		onVolume := r.shape()
		_, err := r.try("--set=archive.enabled=true,archive.volume.storageClassName=slow")
		require.ErrorContains(t, err, "has the class fast, which cannot change")
		step("--set=archive.bucket=s3://logs,archive.replicas=2")
		step("--set=archive.enabled=true,archive.volume.existingClaim=mine,archive.agent.enabled=false")
		step("--set=archive.enabled=true")
		assert.Equal(t, onVolume, r.shape(), "back on its volume")
		const claim = "jsonpath={.spec.storageClassName} {.spec.resources.requests.storage}"
		assert.Equal(t, "fast 20Gi", r.run("kubectl", "get", "persistentvolumeclaim", "podlapse-archiver", "-o", claim))

		r.apply("--set=certificates.certManager=false")
		leaf, bundle := r.served()
		assert.Equal(t, string(ca), bundle, "the API server goes on trusting the old pods")
		assert.True(t, leaf.NotAfter.After(time.Now().AddDate(4, 0, 0)), "nothing would renew cert-manager's")
		step("--set=certificates.certManager=true")
		assert.Equal(t, plain, r.shape())
	})
}

// unchanged names the values of a file that have their defaults.
func unchanged(path string, defaults, given map[string]any) (paths []string) {
	for key, usual := range defaults {
		nested, isMap := usual.(map[string]any)
		givenMap, _ := given[key].(map[string]any)
		value, isGiven := given[key]
		switch {
		case isMap && len(nested) > 0 && !slices.Contains([]string{"resources", "affinity", "nodeSelector", "labels"}, key):
			paths = append(paths, unchanged(path+key+".", nested, givenMap)...)
		case !isGiven || assert.ObjectsAreEqual(usual, value):
			paths = append(paths, path+key)
		}
	}
	return paths
}

func TestEveryValueIsInTheFileOfAll(t *testing.T) {
	read := func(path string) (values map[string]any) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(text, &values))
		return values
	}
	// Each of these would switch others off, and has a step or a test of its own.
	assert.ElementsMatch(t, []string{
		"certificates.certManager", "certificates.caBundle", "certificates.renewal", "archive.agent.enabled",
		"archive.volume.size", "archive.volume.storageClassName", "archive.volume.existingClaim",
	}, unchanged("", read(chart+"/values.yaml"), read("testdata/every-value.yaml")))
}
