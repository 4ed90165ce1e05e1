package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	os.Exit(m.Run())
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: RequestResponse
    users: ["system:serviceaccount:podlapse-system:podlapse-reaper"]
    verbs: [delete, deletecollection]
  - level: None
`

// rig is a control plane with an audit log, and podlapse behind two proxies.
type rig struct {
	*harness.Cluster
	t        *testing.T
	auditLog string

	reaperProxy, webhookProxy *proxy.Proxy
	reaperFlags               []string
	// reapers holds every reaper so far, for their logs. The last one is running.
	reapers []*harness.Process
	webhook *harness.Process
	// replicas is set, in place of webhook, by withReplicas.
	replicas [2]*harness.Replica

	// runs is set by withRuns.
	runs bool
	// These are set by withArchive.
	archive   *archiving.Rig
	archiver  *archiving.Member
	agent     *archiving.Member
	agentLogs agentLogs
	printed   *printed
	bucket    string
}

func newRig(t *testing.T) *rig {
	r := newBareRig(t)
	r.startWebhook()
	return r
}

// newBareRig has nothing of podlapse running.
func newBareRig(t *testing.T) *rig {
	dir := t.TempDir()
	policy := filepath.Join(dir, "policy.yaml")
	require.NoError(t, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	r := &rig{t: t, auditLog: filepath.Join(dir, "audit.log"), reaperFlags: []string{harness.GraceFlag(t, grace)}}
	r.Cluster = harness.OwnCluster(t, controlplane.Options{APIServerFlags: []string{
		"--audit-policy-file=" + policy, "--audit-log-path=" + r.auditLog, "--audit-log-maxsize=4000",
	}})
	require.NoError(t, r.InstallCRDs(t.Context(), harness.TaskRun.CRD()))
	r.reaperProxy, r.webhookProxy = harness.Interpose(t, &r.ReaperConfig), harness.Interpose(t, &r.WebhookConfig)
	return r
}

func (r *rig) startGarbageCollector() {
	_, err := r.StartControllerManager(r.t.Context(), "--controllers=garbage-collector-controller,ttl-after-finished-controller")
	require.NoError(r.t, err)
}

func (r *rig) startWebhook(flags ...string) {
	var err error
	r.webhook, err = r.StartWebhook(r.t.Context(), flags...)
	require.NoError(r.t, err)
	webhook := r.webhook
	r.t.Cleanup(func() { inspect(r.t, webhook) })
}

func (r *rig) startReaper() {
	reaper, err := r.StartReaper(r.t.Context(), r.reaperFlags...)
	require.NoError(r.t, err)
	r.reapers = append(r.reapers, reaper)
	r.t.Cleanup(func() { inspect(r.t, reaper) })
}

// launchReaper does not wait for it to be ready.
func (r *rig) launchReaper() {
	reaper, err := r.LaunchReaper(r.reaperFlags...)
	require.NoError(r.t, err)
	r.reapers = append(r.reapers, reaper)
	r.t.Cleanup(func() { inspect(r.t, reaper) })
}

func (r *rig) reaperIsRefusedNamespaces() bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:podlapse-system:podlapse-reaper",
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "watch", Resource: "namespaces"},
	}}
	review, err := r.Client.AuthorizationV1().SubjectAccessReviews().Create(r.t.Context(), review, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed
}

func (r *rig) reaper() *harness.Process { return r.reapers[len(r.reapers)-1] }

// inspect finds what a child process cannot report as a test failure.
func inspect(t *testing.T, p *harness.Process) {
	p.Kill()
	for _, sign := range []string{"DATA RACE", "panic"} {
		if _, rest, found := strings.Cut(p.Log(), sign); found {
			t.Errorf("podlapse logged: %s%.4000s", sign, rest)
		}
	}
}
