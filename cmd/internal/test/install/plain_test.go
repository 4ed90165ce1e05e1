package install

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

// age replaces the serving certificate with one whose five years are nearly over.
func (r *release) age() {
	secrets := r.Client.CoreV1().Secrets(namespace)
	stored, err := secrets.Get(r.t.Context(), "podlapse-helm-ca", get)
	require.NoError(r.t, err)
	ca, err := tls.X509KeyPair(stored.Data[corev1.TLSCertKey], stored.Data[corev1.TLSPrivateKeyKey])
	require.NoError(r.t, err)
	leaf, _ := r.served()
	leaf.NotBefore = time.Now().AddDate(-5, 0, 80)
	leaf.NotAfter = time.Now().AddDate(0, 0, 80)
	aged, err := x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
	require.NoError(r.t, err)
	secret, err := secrets.Get(r.t.Context(), "podlapse-webhook-tls", get)
	require.NoError(r.t, err)
	secret.Data[corev1.TLSCertKey] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: aged})
	updated, err := secrets.Update(r.t.Context(), secret, metav1.UpdateOptions{})
	require.NoError(r.t, err)
	// Time is no field manager, so the fields stay Helm's.
	updated.ManagedFields = secret.ManagedFields
	_, err = secrets.Update(r.t.Context(), updated, metav1.UpdateOptions{})
	require.NoError(r.t, err)
}

func TestOnAClusterWithNoCertManager(t *testing.T) {
	t.Parallel()
	underEachHelm(t, func(t *testing.T, r *release) {
		_, err := r.try("--set=certificates.certManager=true")
		require.ErrorContains(t, err, "cert-manager is not installed")

		notes := r.apply("")
		assert.Regexp(t, `(?s)Next,.*status --install-namespace ops.*podlapse.io/enabled=true.*archive.enabled=true.*five years`, notes)
		first, bundle := r.served()
		assert.WithinDuration(t, time.Now().AddDate(5, 0, 0), first.NotAfter, 72*time.Hour)

		r.installCertManagersKinds()
		notes = r.apply("--set=archive.enabled=true")
		kept, _ := r.served()
		assert.Equal(t, first.Raw, kept.Raw, "an upgrade keeps it, also once cert-manager has come")
		assert.Empty(t, r.run("kubectl", "get", "certificates", "-o", "name"))
		assert.Contains(t, notes, "WARNING: this cluster has no default StorageClass")
		assert.Contains(t, r.apply("--set=archive.enabled=true,archive.volume.storageClassName=fast"), "no StorageClass fast")
		fast := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, Provisioner: "example.com/fast"}
		require.NoError(t, r.Apply(t.Context(), fast))

		r.age()
		status := r.Podlapse("status", "--install-namespace="+namespace)
		assert.Regexp(t, `certificate +warning .*in (79|80)d`, status.Stdout)
		fix := regexp.MustCompile(`certificate: run "helm (.*)"`).FindStringSubmatch(status.Stderr)
		require.NotNil(t, fix, status.Stderr)
		assert.NotContains(t, r.run(r.helm, strings.Fields(strings.Replace(fix[1], "CHART", chart, 1))...), "WARNING")
		renewed, sameBundle := r.served()
		assert.WithinDuration(t, first.NotAfter, renewed.NotAfter, time.Hour)
		assert.NotEqual(t, first.Raw, renewed.Raw)
		assert.Equal(t, bundle, sameBundle, "so no request fails while the webhook still serves the old one")
		r.apply("")
		kept, _ = r.served()
		assert.Equal(t, renewed.Raw, kept.Raw)

		testPlanAfterAnUninstall(t, r)
		r.apply("--set=archive.enabled=true,archive.retention=never,reaper.replicas=0")
		claim := r.run("kubectl", "get", "persistentvolumeclaim", "podlapse-archiver", "-o", "jsonpath={.spec.storageClassName}")
		assert.Equal(t, "fast", claim, "a new install takes up the old archive")
	})
}

func testPlanAfterAnUninstall(t *testing.T, r *release) {
	s := r.Space(t, "true")
	pod := harness.Pod(s.Name, "done")
	pod.Labels = map[string]string{stamp.ReapLabel: string(stamp.ReapWhenFinished)}
	pod.Annotations = map[string]string{stamp.PolicyAnnotation: `{"v":1,"namespace":"` + s.Name + `","strategy":"OnPodCompletion",` +
		`"delay":{"succeeded":"1h","failed":"1h","disrupted":"1h"},"owner":{"eligible":true}}`}
	s.Succeed(s.Create(pod))
	assert.Regexp(t, `done +Succeeded +wait +in `, r.Podlapse("plan", "-n", s.Name).Stdout)
	r.run(r.helm, "uninstall", "podlapse")
	assert.Regexp(t, `done +Succeeded +keep +- +podlapse is not installed`, r.Podlapse("plan", "-n", s.Name).Stdout)
	assert.Contains(t, r.Podlapse("explain", "done", "-n", s.Name).Stdout, "podlapse is not installed")
	assert.Regexp(t, `done +Succeeded +wait +in `, r.Podlapse("plan", "-n", s.Name, "--resolve").Stdout, "what an install would do")
}

func TestTheArchivesClaimNeverFailsAnUpgrade(t *testing.T) {
	t.Parallel()
	underEachHelm(t, func(t *testing.T, r *release) {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "standard"}, Provisioner: "example.com/standard"}
		class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
		require.NoError(t, r.Apply(t.Context(), class))
		claim := func() string {
			return r.run("kubectl", "get", "pvc", "podlapse-archiver", "-o", "jsonpath={.spec.storageClassName} {.spec.resources.requests.storage}")
		}
		assert.NotContains(t, r.apply("--set=archive.enabled=true,archive.volume.size=5Gi"), "WARNING")
		r.run("kubectl", "patch", "pvc", "podlapse-archiver", "--subresource=status", "-p", `{"status":{"phase":"Bound"}}`)
		assert.Contains(t, r.apply("--set=archive.enabled=true"), "claim stays at 5Gi")
		r.run(r.helm, "rollback", "podlapse", "1")
		assert.Equal(t, "standard 5Gi", claim())

		class.AllowVolumeExpansion = new(true)
		require.NoError(t, r.Apply(t.Context(), class))
		assert.NotContains(t, r.apply("--set=archive.enabled=true"), "stays at")
		assert.Equal(t, "standard 10Gi", claim())
	})
}

func TestAMoveToABucketImportsTheVolume(t *testing.T) {
	t.Parallel()
	underEachHelm(t, func(t *testing.T, r *release) {
		const (
			inBucket    = "--set=archive.bucket=s3://logs,archive.replicas=2"
			fromVolume  = `^1 .*--import-from=file:///var/lib/podlapse.* podlapse-archiver$`
			fromNowhere = `^2 \[.*\] ?$`
		)
		archiver := func() string {
			const claims = "{.spec.template.spec.volumes[*].persistentVolumeClaim.claimName}"
			const path = "jsonpath={.spec.replicas} {.spec.template.spec.containers[0].args} " + claims
			return r.run("kubectl", "get", "statefulset", "podlapse-archiver", "-o", path)
		}
		r.apply("--set=archive.enabled=true")
		r.run("kubectl", "patch", "pvc", "podlapse-archiver", "--subresource=status", "-p", `{"status":{"phase":"Bound"}}`)

		assert.Contains(t, r.apply(inBucket), "copies the claim podlapse-archiver into the bucket")
		assert.Regexp(t, fromVolume, archiver())

		r.apply(inBucket + ",archive.importFrom=none")
		assert.Regexp(t, fromNowhere, archiver())
		assert.NotContains(t, archiver(), "--import-from")
	})
}
