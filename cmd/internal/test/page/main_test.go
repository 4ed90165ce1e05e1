//go:build ui

package page

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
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

	webhook, reaper, archiver *harness.Process
}

func newRig(t *testing.T) *rig {
	r := newCluster(t, controlplane.Options{})
	r.browser = startBrowser(t)
	return r
}

// newCluster is newRig with no browser.
func newCluster(t *testing.T, options controlplane.Options) *rig {
	dir := t.TempDir()
	cluster := harness.OwnCluster(t, options)
	base, err := archiving.New(t.Context(), cluster, dir)
	require.NoError(t, err)
	t.Cleanup(base.Logs.Close)
	r := &rig{Rig: base}
	r.webhook, err = cluster.StartWebhook(t.Context())
	require.NoError(t, err)
	r.reaper, err = cluster.StartReaper(t.Context())
	require.NoError(t, err)
	r.archiver, err = base.StartArchiver(t.Context())
	require.NoError(t, err)
	return r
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

// endedAgo moves a pod of failedPod.
func endedAgo(ago time.Duration, pod week.Entry) week.Entry {
	pod.FinishedAt = time.Now().Add(-ago).UTC().Truncate(time.Second)
	pod.CreatedAt = pod.FinishedAt.Add(-time.Minute)
	pod.Logs[0].StartedAt = pod.CreatedAt
	pod.Logs[0].FinishedAt = pod.FinishedAt
	return pod
}

// awaitSaved waits until the archive has a pod, or with the flag --runs a run.
func (r *rig) awaitSaved(s *harness.Space, object metav1.Object, flags ...string) {
	s.Await(func() error {
		listed := r.Read(r.Kubeconfig, append([]string{"history", "-n", s.Name, "-o", "custom-columns=UID:uid"}, flags...)...)
		if !strings.Contains(listed.Stdout, string(object.GetUID())) {
			return fmt.Errorf("%s is not saved: %s", object.GetName(), listed.Stderr)
		}
		return nil
	})
}

// ran makes a pod that prints a text and exits, and waits until it is saved. Its namespace must archive all pods.
func (r *rig) ran(s *harness.Space, pod *corev1.Pod, end func(*corev1.Pod) *corev1.Pod, text string) *corev1.Pod {
	pod = s.Run(s.Create(pod))
	r.Logs.Start(pod, "main").Print(text).Exit()
	pod = end(pod)
	r.awaitSaved(s, pod)
	return pod
}

// numbered returns the lines from one number to another.
func numbered(from, to int) string {
	var text strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintf(&text, "step %d is done\n", n)
	}
	return text.String()
}

func (r *rig) finish(t *testing.T, job *batchv1.Job, succeeded bool) {
	finished := harness.FinishedJob(job, succeeded, time.Now())
	_, err := r.Client.BatchV1().Jobs(job.Namespace).UpdateStatus(t.Context(), finished, metav1.UpdateOptions{})
	require.NoError(t, err)
}
