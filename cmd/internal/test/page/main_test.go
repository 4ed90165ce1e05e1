//go:build ui

package page

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/week"
	"podlapse.io/podlapse/reaper/archive"
)

var screenshots = flag.String("screenshots", "", "Folder for a picture of each page, in both themes and in a narrow window")

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	os.Exit(m.Run())
}

// rig is a cluster with all of podlapse, and a browser.
type rig struct {
	*archiving.Rig
	browser context.Context
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	cluster := harness.OwnCluster(t, controlplane.Options{})
	base, err := archiving.New(t.Context(), cluster, dir)
	require.NoError(t, err)
	t.Cleanup(base.Logs.Close)
	_, err = cluster.StartWebhook(t.Context())
	require.NoError(t, err)
	_, err = cluster.StartReaper(t.Context())
	require.NoError(t, err)
	_, err = base.StartArchiver(t.Context())
	require.NoError(t, err)
	return &rig{Rig: base, browser: startBrowser(t)}
}

// serve starts "podlapse ui" with exactly these arguments, and opens its link.
func (r *rig) serve(t *testing.T, kubeconfig string, args ...string) *tab {
	served, err := harness.StartPage(harness.Command(kubeconfig, append([]string{"ui", "--port=0"}, args...)...))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, served.Stop()) })
	opened := r.newTab(t, served.Base)
	opened.visit(served.Link)
	return opened
}

// admin is serve for an administrator, with the archive.
func (r *rig) admin(t *testing.T, args ...string) *tab {
	return r.serve(t, r.Kubeconfig, r.ReaderArgs(args...)...)
}

func (r *rig) writerFor(t *testing.T, name string) *week.Writer {
	namespace, err := r.Client.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	writer, err := week.Open(t.Context(), r.Dir, r.Identity, namespace)
	require.NoError(t, err)
	return writer
}

// failedPod ended an hour ago.
func failedPod(name, text string) week.Entry {
	end := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	start := end.Add(-time.Minute)
	return week.Entry{Texts: []string{text}, Record: &archive.Record{
		Name: name, Outcome: archive.Failed, Cause: "container main exited with 1", CreatedAt: start, FinishedAt: end,
		Logs: []archive.Log{{Container: "main", Attempt: 1, ExitCode: new(int32(1)), Reason: "Error", StartedAt: start, FinishedAt: end}},
	}}
}

func (r *rig) running(s *harness.Space, name, text string, settings ...string) *corev1.Pod {
	pod := s.Run(s.Create(archiving.Pod(s.Name, name, settings...)))
	r.Logs.Start(pod, "main").Print(text)
	return pod
}
