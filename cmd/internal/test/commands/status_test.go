package commands

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/certs"
	"podlapse.io/podlapse/cmd/internal/inspect/status"
	"podlapse.io/podlapse/cmd/internal/server/register"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

func checkOf(t *testing.T, result harness.Result, name string) status.Check {
	t.Helper()
	for _, check := range decoded[status.Report](t, result).Checks {
		if check.Name == name {
			return check
		}
	}
	require.Failf(t, "no such check", "%s is not in %s", name, result.Stdout)
	return status.Check{}
}

func TestStatusOfAHealthyNamespace(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	require.NoError(t, shared.InstallCRDs(t.Context(), harness.TaskRun.CRD()))
	run := harness.TaskRun.New(s.Name, "deploy")
	s.Apply(run)
	s.Succeed(s.Create(harness.OwnedBy(run, harness.Pod(s.Name, "deploy-pod"))))
	result := admin(t, 0, s, "status")
	assert.Regexp(t, `webhook +ok +stamping`, result.Stdout)
	assert.Regexp(t, `certificate +ok +the serving certificate at 127.0.0.1`, result.Stdout)
	assert.Regexp(t, s.Name+` +true +1 +0 +0 +1 +0 +0\n`, result.Stdout)
	assert.Len(t, s.List(""), 1, "the probe left a pod")

	viewer := userWith(t, s, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods", "namespaces"}, Verbs: []string{"get", "list"}})
	assert.Regexp(t, `webhook +unknown +could not check`, exits(t, 0, viewer, "status", "-n", s.Name).Stdout)
	s.Pod("bare")
	local := exits(t, 0, viewer, "explain", "bare", "-n", s.Name).Stdout
	assert.Contains(t, local, "the same stamp (resolved locally)")
}

func TestStatusThroughTheLifeOfAnInstall(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	check := func(code int, flags ...string) harness.Result {
		t.Helper()
		return exits(t, code, c.Kubeconfig, append([]string{"status", "-o", "json"}, flags...)...)
	}
	assert.Contains(t, checkOf(t, check(1), "webhook").Fix, "install podlapse")
	plain := c.Space(t, "")
	plain.Succeed(plain.Pod("old"))
	assert.Equal(t, []string{"old"}, names(t, exits(t, 0, c.Kubeconfig, prune("pods", "-A", "--orphans", "--confirm")...)), "prune needs no install")

	run, err := c.Start(t.Context(), c.Kubeconfig, "run", "--reaper=false", "--backfill-interval=0")
	require.NoError(t, err)
	assert.Contains(t, checkOf(t, check(0), "webhook").Message, "namespace default")

	s, left := c.Space(t, "true", "delay=0"), c.Space(t, "true")
	s.Succeed(s.Pod("late"))
	left.Pod("stamped")
	check(0)
	left.Enable("false")
	broken := check(1, "--overdue-after=0")
	assert.Contains(t, checkOf(t, broken, "overdue").Message, "1 pod over 0s past the deadline: late")
	assert.Equal(t, status.OK, checkOf(t, broken, "opted-out").State)
	assert.Contains(t, checkOf(t, broken, "opted-out").Message, "kept since the namespace has opted out: stamped")

	run.Kill()
	s.Pod("missed")
	down := check(1, "-n", s.Name)
	assert.Contains(t, checkOf(t, down, "webhook").Message, "not stamping")
	assert.Contains(t, checkOf(t, down, "certificate").Message, "the CA bundle expires")
	assert.Contains(t, checkOf(t, down, "unstamped").Message, ": missed")
	assert.Contains(t, down.Stderr, "podlapse restamp -n "+s.Name)
	exits(t, 0, c.Kubeconfig, "hold", "late", "-n", s.Name)

	other, quiet := c.Space(t, "true"), c.Space(t, "true")
	other.Pod("missed-too")
	brief := exits(t, 1, c.Kubeconfig, "status")
	assert.Regexp(t, `\nunstamped +failed +2 pods with a missing or stale stamp, in 2 namespaces: `, brief.Stdout)
	assert.Regexp(t, `\n`+other.Name+` +true +1 +1 +0 +0 +0 +0 +unstamped\n`, brief.Stdout)
	assert.NotContains(t, brief.Stdout, "\n"+quiet.Name+" ")
	assert.Contains(t, brief.Stderr, "podlapse restamp -A --stale")
	assert.Contains(t, brief.Stderr, "-o wide adds 1 namespace")
	wide := exits(t, 1, c.Kubeconfig, "status", "-o", "wide").Stdout
	assert.Regexp(t, `unstamped in `+other.Name+` +failed .*: missed-too\n`, wide)
	assert.Contains(t, wide, "\n"+quiet.Name+" ")
	assert.Len(t, decoded[status.Report](t, check(1)).Namespaces, 3)

	installBehindAService(t, c, 3*24*time.Hour)
	inCluster := check(1, "-n", s.Name)
	assert.Equal(t, status.Failed, checkOf(t, inCluster, "reaper").State)
	assert.Equal(t, status.Warning, checkOf(t, inCluster, "certificate").State)
	assert.Contains(t, checkOf(t, inCluster, "certificate").Message, "in Secret podlapse-system/tls")
	for renewed, want := range map[time.Duration]status.State{0: status.OK, time.Hour: status.Failed} {
		s.Apply(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: harness.InstallNamespace, Name: stamp.ReaperLease},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new("reaper-0"), LeaseDurationSeconds: new(int32(600)), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-renewed)},
			},
		})
		assert.Equal(t, want, checkOf(t, check(1, "-n", s.Name), "reaper").State)
	}
}

// installBehindAService stores what status reads of an install in the cluster.
func installBehindAService(t *testing.T, c *harness.Cluster, certificateLife time.Duration) {
	t.Helper()
	bundle, err := certs.New([]string{"podlapse-webhook.podlapse-system.svc"}, time.Now(), certificateLife)
	require.NoError(t, err)
	deployment := harness.Deployment(harness.InstallNamespace, "podlapse-webhook")
	deployment.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "certs", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}}}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.InstallNamespace, Name: "tls"}, Data: map[string][]byte{corev1.TLSCertKey: bundle.Cert}}
	configurations := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configurations.Get(t.Context(), register.Name, metav1.GetOptions{})
	require.NoError(t, err)
	config.Webhooks[0].ClientConfig = admissionregistrationv1.WebhookClientConfig{
		Service: &admissionregistrationv1.ServiceReference{Namespace: harness.InstallNamespace, Name: deployment.Name}, CABundle: bundle.CA,
	}
	// No request matches, so the API server never looks up the Service's name.
	config.Webhooks[0].Rules = nil
	_, err = configurations.Update(t.Context(), config, metav1.UpdateOptions{})
	require.NoError(t, errors.Join(err, c.Apply(t.Context(), deployment, secret)))
}

func TestStatusNamesAKindWhoseSettingsAreLost(t *testing.T) {
	t.Parallel()
	s, kind := shared.Space(t, "true"), harness.Kind{Group: "example.com", Version: "v1", Name: "Gadget", Plural: "gadgets"}
	require.NoError(t, shared.InstallCRDs(t.Context(), kind.CRD()))
	owner := kind.New(s.Name, "g")
	s.Apply(owner)
	s.Create(harness.OwnedBy(owner, harness.Pod(s.Name, "part")))
	assert.Contains(t, s.Warnings(), "may not read Gadget/g")
	assert.Contains(t, checkOf(t, admin(t, 0, s, "status", "-o", "json"), "unread-owner").Fix,
		"add {group: example.com, kind: Gadget, resource: gadgets} to the chart's ownerRules")
}
