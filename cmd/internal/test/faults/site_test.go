package faults

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

// retention is passed by moving the API server's clock, so that no test depends on how fast it runs.
const retention = time.Hour

// site is a cluster whose archiver is behind a proxy. It has no reaper, so that a test says when each pod goes.
type site struct {
	*archiving.Rig
	proxy *proxy.Proxy
}

func newSite(t *testing.T) *site {
	cluster := harness.OwnCluster(t, controlplane.Options{})
	require.NoError(t, cluster.EnableRuns(t.Context()))
	webhook, err := cluster.StartWebhook(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { inspect(t, webhook) })
	archive, err := archiving.New(t.Context(), cluster, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(archive.Logs.Close)
	return &site{Rig: archive, proxy: harness.Interpose(t, &archive.ArchiverConfig)}
}

// scene is one test's namespace and bucket on a site, which has one at a time.
type scene struct {
	*site
	t                 *testing.T
	namespace, bucket string
	archiver          *harness.Process
	written           map[types.UID]string
}

func (s *site) scene(t *testing.T, namespace, bucket string) *scene {
	require.NoError(t, s.Apply(t.Context(), harness.Namespace(namespace, "true", "delay=1h", "archive=all")))
	t.Cleanup(func() { s.proxy.Inject(nil) })
	return &scene{site: s, t: t, namespace: namespace, bucket: bucket, written: map[types.UID]string{}}
}

// start has an archiver expire and sweep, which it does first of all.
func (s *scene) start(flags ...string) {
	archiver, err := s.StartArchiver(s.t.Context(), append(flags, "--bucket=file://"+s.bucket, "--retention="+retention.String())...)
	require.NoError(s.t, err)
	s.archiver = archiver
	s.t.Cleanup(func() { inspect(s.t, archiver) })
}

// serverAhead makes the API server's time seem later than the archiver's, or earlier if d is negative.
func serverAhead(d time.Duration) proxy.Fault { return proxy.ClientAhead(-d) }

// restartUnder kills the archiver, if there is one.
func (s *scene) restartUnder(fault proxy.Fault, flags ...string) {
	if s.archiver != nil {
		s.archiver.Kill()
	}
	s.proxy.Inject(fault)
	s.start(flags...)
}

func (s *scene) await(check func() error) {
	s.t.Helper()
	require.NoError(s.t, harness.Await(s.t.Context(), check), "the archiver logged:\n%s", s.archiver.Log())
}

// finish returns a pod that has printed its own UID, and failed.
func (s *scene) finish(name string) *corev1.Pod {
	pod, err := s.Client.CoreV1().Pods(s.namespace).Create(s.t.Context(), archiving.Pod(s.namespace, name), metav1.CreateOptions{})
	require.NoError(s.t, err)
	s.written[pod.UID] = s.Logs.Start(pod, "main").Print("this is " + string(pod.UID) + "\n").Exit().Written()
	require.NoError(s.t, errorOf(kubelet.Fail(s.t.Context(), s.Client, pod, 1, time.Now())))
	return pod
}

func (s *scene) finishJob(name string) subject {
	jobs := s.Client.BatchV1().Jobs(s.namespace)
	job, err := jobs.Create(s.t.Context(), harness.Job(s.namespace, name, "run-delay=1h"), metav1.CreateOptions{})
	require.NoError(s.t, err)
	status, err := json.Marshal(map[string]batchv1.JobStatus{"status": harness.FinishedJob(job, true, time.Now()).Status})
	require.NoError(s.t, err)
	require.NoError(s.t, errorOf(jobs.Patch(s.t.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status")))
	return subject{"job", name, job.UID}
}

func (s *scene) isMarked(of subject) bool {
	var object metav1.Object
	var err error
	if of.kind == "job" {
		object, err = s.Client.BatchV1().Jobs(s.namespace).Get(s.t.Context(), of.name, metav1.GetOptions{})
	} else {
		object, err = s.Client.CoreV1().Pods(s.namespace).Get(s.t.Context(), of.name, metav1.GetOptions{})
	}
	require.NoError(s.t, err)
	return object.GetAnnotations()["podlapse.io/archived"] != ""
}

func (s *scene) awaitEach(what string, holds func(subject) bool, subjects ...subject) {
	s.t.Helper()
	s.await(func() error {
		for _, of := range subjects {
			if !holds(of) {
				return fmt.Errorf("%s/%s is not %s", of.kind, of.name, what)
			}
		}
		return nil
	})
}

func (s *scene) hasCopy(of subject) bool { return len(readCopies(s.bucket, of)) > 0 }

// save returns a pod that has been marked.
func (s *scene) save(name string) *corev1.Pod {
	s.t.Helper()
	pod := s.finish(name)
	s.awaitEach("marked", s.isMarked, podSubject(pod))
	return pod
}

func (s *scene) remove(pod *corev1.Pod) *corev1.Pod {
	require.NoError(s.t, s.Client.CoreV1().Pods(s.namespace).Delete(s.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	return pod
}

// awaitExpiry waits until a pod has no copy, and the pass that took it has ended.
func (s *scene) awaitExpiry(pod *corev1.Pod) {
	s.t.Helper()
	s.awaitEach("expired", func(of subject) bool {
		return !s.hasCopy(of) && strings.Contains(s.archiver.Log(), "removed old pods and runs")
	}, podSubject(pod))
}

// history returns the UIDs that a user is shown.
func (s *scene) history(args ...string) (uids []types.UID) {
	s.t.Helper()
	result := s.Read(s.Kubeconfig, append([]string{"history", "-n", s.namespace, "-o", "json"}, args...)...)
	require.Zero(s.t, result.Code, result.Stderr)
	var list struct{ Items []struct{ UID types.UID } }
	require.NoError(s.t, json.Unmarshal([]byte(result.Stdout), &list), result.Stdout)
	for _, item := range list.Items {
		uids = append(uids, item.UID)
	}
	return uids
}

// assertHasOnly wants these pods whole and indexed, by the checker's reading and by podlapse's, and no other in the history.
func (s *scene) assertHasOnly(pods ...*corev1.Pod) {
	s.t.Helper()
	var uids []types.UID
	for _, pod := range pods {
		state, text := readSaved(s.bucket, pod)
		require.Equal(s.t, "saved: "+s.written[pod.UID], state+": "+text, pod.Name)
		s.await(func() error { return checkIndex(s.bucket, podSubject(pod)) })
		logs := s.Read(s.Kubeconfig, "logs", "-n", s.namespace, pod.Name, "--uid", string(pod.UID), "--timestamps")
		assert.Equal(s.t, text, logs.Stdout, logs.Stderr)
		uids = append(uids, pod.UID)
	}
	// The rows of what has expired stay for a few seconds.
	s.await(func() error {
		if shown := s.history(); len(shown) != len(uids) || !sets.New(shown...).HasAll(uids...) {
			return fmt.Errorf("the history has %q, and not %q", shown, uids)
		}
		return nil
	})
}
