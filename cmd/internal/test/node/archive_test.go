//go:build node

package node

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// archiveVolume stands in for a provisioner. A host's folder gets no fsGroup, so a pod opens it to all.
func archiveVolume(t *testing.T, name string) {
	s := space(t, "")
	path := &corev1.HostPathVolumeSource{Path: "/var/lib/kubelet/" + name, Type: new(corev1.HostPathDirectoryOrCreate)}
	opener := taskPod(s.Name, "opener", "share=/archive")
	opener.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))}
	opener.Spec.Volumes = []corev1.Volume{{Name: "archive", VolumeSource: corev1.VolumeSource{HostPath: path}}}
	opener.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "archive", MountPath: "/archive"}}
	require.Equal(t, corev1.PodSucceeded, awaitPod(t, s, s.Create(opener).Name, finished).Status.Phase)
	s.Apply(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}, StorageClassName: "podlapse-test",
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: path},
	}})
	t.Cleanup(func() { typed(t, "kubectl delete persistentvolume --wait=false "+name) })
}

// read goes through the port-forward.
func read(t *testing.T, s *harness.Space, args ...string) string {
	t.Helper()
	result := cluster.Podlapse(append(args, "-n", s.Name)...)
	require.Zero(t, result.Code, result.Stderr)
	return result.Stdout
}

func TestTheArchiveAndRuns(t *testing.T) {
	archiveVolume(t, "podlapse-test-archive")
	removeAfterwards(t)
	restrictedNamespace(t)
	newCertificate(t, 30*24*time.Hour)
	typed(t, `helm install podlapse manifests/chart -n podlapse-system --set image.repository=YOUR_IMAGE --set certificates.certManager=false \
		--set webhook.replicas=1 --set reaper.replicas=1 --set runs.enabled=true --set archive.enabled=true --set archive.volume.storageClassName=podlapse-test`)
	awaitHealthy(t)

	s := space(t, "true", "delay=0", "run-delay=0")
	job := taskJob(s.Name, "nightly", "print=first", "print="+strings.Repeat("x", 40_000), "exit=3")
	job.Spec.Template.Spec.InitContainers = []corev1.Container{task("prepare", "print=prepared")}
	broken := taskPod(s.Name, "broken", "print=never")
	broken.Spec.InitContainers = []corev1.Container{task("prepare", "print=no luck", "exit=1")}
	evicted := taskPod(s.Name, "evicted", "on-stop=143", "print=working", "sleep=600")
	evicted.Annotations = harness.Settings("max-lifetime=10s", "force=true")
	overdue := taskJob(s.Name, "overdue", "on-stop=0", "print=working", "sleep=600")
	overdue.Spec.ActiveDeadlineSeconds = new(int64(15))
	s.Apply(job, broken, evicted, overdue, taskPod(s.Name, "fine", "print=fine"), taskPod(s.Name, "late", "sleep=4", "print=late"))
	held := taskJob(s.Name, "held", "print=kept")
	held.Annotations = harness.Settings("hold=true")
	s.Apply(held)
	awaitJob(t, held, 1, 0)
	awaitJobs := func(want string) {
		await(t, func() error {
			if left := typed(t, "kubectl get jobs -o name -n "+s.Name); left != want {
				return errors.New(read(t, s, "plan", "--runs"))
			}
			return nil
		})
	}
	awaitJobs("job.batch/held\n")
	assert.Equal(t, "kept\n", typed(t, "kubectl logs job/held -n "+s.Name), "a held Job keeps its pod")
	read(t, s, "release", "job/held")
	awaitJobs("")
	awaitEmpty(t, s.Name)

	assert.Equal(t, "first\n"+strings.Repeat("x", 40_000)+"\n", read(t, s, "logs", "job/nightly"))
	assert.Equal(t, "prepared\n", read(t, s, "logs", "job/nightly", "-c", "prepare"))
	assert.Equal(t, "no luck\n", read(t, s, "logs", "broken", "-c", "prepare"))
	assert.Regexp(t, "never.started", cluster.Podlapse("logs", "broken", "-n", s.Name).Stderr)
	await(t, func() error {
		if history := read(t, s, "history"); !strings.Contains(history, "evicted") {
			return errors.New(history)
		}
		return nil
	})
	assert.Equal(t, "working\nstopping\n", read(t, s, "logs", "evicted"), "followed to its last word")
	assert.Equal(t, "fine\n", read(t, s, "logs", "fine"), "successes are saved by default")
	assert.Contains(t, cluster.Podlapse("logs", "late", "-n", s.Name).Stderr, "its start may have been rotated away")
	await(t, func() error {
		if history := read(t, s, "history"); !strings.Contains(history, "overdue") {
			return errors.New(history)
		}
		return nil
	})
	t.Log(read(t, s, "history"), read(t, s, "explain", "evicted"))
	assert.Regexp(t, `overdue\S* +Disrupted`, read(t, s, "history"), "it exited with 0 when its Job's deadline stopped it")
	assert.Equal(t, "working\nstopping\n", read(t, s, "logs", "job/overdue"))
	assert.Regexp(t, `archiver +ok[\s\S]*GiB are free`, read(t, s, "status"))

	assert.Regexp(t, `Job/overdue +Failed .*DeadlineExceeded`, read(t, s, "history", "--runs"))
	assert.Regexp(t, `overdue-\S+ .*Job/overdue ran past its activeDeadlineSeconds`, read(t, s, "history"))
	assert.Regexp(t, `(?s)BackoffLimitExceeded.*The last lines.*first.*SuccessfulCreate.*exited with 3`, read(t, s, "explain", "job/nightly"))
	t.Log(read(t, s, "explain", "job/overdue"), read(t, s, "report"))
	t.Run("a developer with view needs no more", func(t *testing.T) { testViewer(t, s) })

	page, err := harness.StartPage(harness.Command(cluster.Kubeconfig, "ui", "--port=0"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, page.Stop()) }()
	assert.Contains(t, pageAt(t, page, "/ns/"+s.Name+"/pod/broken"), "no luck")
	typed(t, "kubectl delete pod -n podlapse-system -l app.kubernetes.io/component=archiver")
	awaitRollout(t)
	assert.Contains(t, pageAt(t, page, "/ns/"+s.Name+"/pod/broken"), "no luck", "through a new port-forward")
	assert.Regexp(t, `failed[\s\S]*prepare`, read(t, s, "explain", "broken"), "from the volume, after a restart")
	assert.Regexp(t, `agents +warning +1 node with no working agent`, read(t, s, "status"), "its namespace refuses the agent's pod")

	t.Run("with the agent", testAgent)
}

func testViewer(t *testing.T, s *harness.Space) {
	typed(t, "kubectl create serviceaccount developer -n "+s.Name)
	typed(t, "kubectl create role look --verb=get,list --resource=pods,pods/log,events,jobs -n "+s.Name)
	typed(t, "kubectl create rolebinding look --role=look --serviceaccount="+s.Name+":developer -n "+s.Name)
	kubeconfig, err := cluster.ServiceAccountKubeconfig(t.Context(), s.Name, "developer")
	require.NoError(t, err)
	found := harness.Run(harness.Command(kubeconfig, "grep", "no luck", "-A"))
	assert.Equal(t, harness.Result{Stdout: s.Name + "/broken/prepare:no luck\n"}, found)

	mayForward := func(pod string) bool {
		review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "anyone", Groups: []string{"system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: harness.InstallNamespace, Verb: "create", Resource: "pods", Subresource: "portforward", Name: pod,
				},
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		return review.Status.Allowed
	}
	for pod := range strings.FieldsSeq(typed(t, "kubectl get pods -n podlapse-system -o jsonpath='{.items[*].metadata.name}'")) {
		assert.Equal(t, pod == "podlapse-archiver-0", mayForward(pod), pod)
	}
}

func pageAt(t *testing.T, page *harness.Page, path string) string {
	client, err := page.Client()
	require.NoError(t, err)
	response, err := client.Get(page.Base + path)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}
