package commands

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// forbid lets a namespace have none of a resource. It also does the part of the quota's controller, which does not run.
func forbid(t *testing.T, s *harness.Space, name corev1.ResourceName) {
	t.Helper()
	none := corev1.ResourceList{name: resource.MustParse("0")}
	quotas := s.Client.CoreV1().ResourceQuotas(s.Name)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "tight"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	quota, err := quotas.Create(t.Context(), quota, metav1.CreateOptions{})
	require.NoError(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	_, err = quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	require.NoError(t, err)
}

// startCronJob makes one that has missed its time, so that its controller starts a Job at once.
func startCronJob(t *testing.T, s *harness.Space) {
	t.Helper()
	cronJob := harness.CronJob(s.Name, "nightly")
	cronJob.Spec.ConcurrencyPolicy = batchv1.ForbidConcurrent
	s.Apply(cronJob)
	cronJobs := s.Client.BatchV1().CronJobs(s.Name)
	missed := fmt.Sprintf(`{"status":{"lastScheduleTime":%q}}`, time.Now().Add(-48*time.Hour).Format(time.RFC3339))
	_, err := cronJobs.Patch(t.Context(), "nightly", types.MergePatchType, []byte(missed), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	_, err = cronJobs.Patch(t.Context(), "nightly", types.MergePatchType, []byte(`{"spec":{"suspend":false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
}

func awaitExplanation(s *harness.Space, subject, pattern string) (text string) {
	s.Await(func() error {
		text = shared.Podlapse("explain", subject, "-n", s.Name).Stdout
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%q is not in:\n%s", pattern, text)
		}
		return nil
	})
	return text
}

// dump writes the namespace's objects as the API server lists them.
func dump(t *testing.T, s *harness.Space) (folder string) {
	t.Helper()
	folder = t.TempDir()
	groups := map[string]string{"pods": "/api/v1", "jobs": "/apis/batch/v1", "cronjobs": "/apis/batch/v1", "events": "/apis/events.k8s.io/v1"}
	for plural, group := range groups {
		request := s.Client.CoreV1().RESTClient().Get().AbsPath(group, "namespaces", s.Name, plural)
		list, err := request.SetHeader("Accept", "application/json").DoRaw(t.Context())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, plural+".json"), list, 0o600))
	}
	return folder
}

func namespacePage(t *testing.T, s *harness.Space) string {
	t.Helper()
	page, err := harness.StartPage(harness.Command(shared.Kubeconfig, "ui", "--port=0"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, page.Stop()) }()
	client, err := page.Client()
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page.Base+"/ns/"+s.Name, nil)
	require.NoError(t, err)
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func headline(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return first
}

func TestAQuotaBlocksAForbidCronJob(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	forbid(t, s, corev1.ResourcePods)
	startCronJob(t, s)
	const stuck = `is stuck: .*exceeded quota: tight, .*; it blocks later runs of CronJob/nightly`
	const blocked = `^CronJob/nightly starts no runs: its run Job/nightly-\d+ ` + stuck
	said := awaitExplanation(s, "cronjob/nightly", blocked)
	job := regexp.MustCompile(`Job/nightly-\d+`).FindString(said)

	story := admin(t, 0, s, "explain", job).Stdout
	assert.Regexp(t, "^"+job+" "+stuck, story)
	assert.Equal(t, 1, strings.Count(story, "FailedCreate"))
	assert.Regexp(t, job+" "+stuck, admin(t, 0, s, "plan").Stderr)
	assert.Regexp(t, stuck, admin(t, 0, s, "plan", "--runs").Stdout)
	fields := admin(t, 0, s, "plan", "--runs", "-o", "jsonpath={.items[0]['isStuck','blocks']}").Stdout
	assert.Equal(t, "true CronJob/nightly", strings.TrimSpace(fields))

	assert.Regexp(t, job+" "+stuck, namespacePage(t, s))

	files := dump(t, s)
	assert.Regexp(t, blocked, exits(t, 0, os.DevNull, "explain", "cronjob/nightly", "-f", files).Stdout)
	assert.Regexp(t, stuck, exits(t, 0, os.DevNull, "plan", "--runs", "-f", files).Stdout)

	require.NoError(t, s.Client.CoreV1().ResourceQuotas(s.Name).Delete(t.Context(), "tight", metav1.DeleteOptions{}))
	awaitExplanation(s, "cronjob/nightly", `^CronJob/nightly: its latest run `+job+` has not finished\n`)
	assert.NotContains(t, admin(t, 0, s, "plan").Stderr, "stuck", "the refusal's Event is still there")
}

func TestACronJobThatCannotCreateItsJob(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	forbid(t, s, "count/jobs.batch")
	startCronJob(t, s)
	const cause = "its last try to create a run was refused: exceeded quota: tight"
	awaitExplanation(s, "cronjob/nightly", "^CronJob/nightly starts no runs: "+cause)
	assert.Contains(t, admin(t, 0, s, "plan").Stderr, "CronJob/nightly is stuck: "+cause)
	assert.Contains(t, admin(t, 0, s, "plan", "--runs").Stderr, "CronJob/nightly is stuck: "+cause)

	require.NoError(t, s.Client.CoreV1().ResourceQuotas(s.Name).Delete(t.Context(), "tight", metav1.DeleteOptions{}))
	awaitExplanation(s, "cronjob/nightly", `^CronJob/nightly: its latest run \S+ has not finished\n`)
}

func TestPlanAndExplainAgreeOnWhyPodsAreStuck(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	s.Apply(harness.Job(s.Name, "image"))
	image := s.Must(kubelet.ImagePullBackOff(t.Context(), s.Client, s.NewPodOf("image"), time.Now()))
	s.Must(kubelet.Unschedulable(t.Context(), s.Client, s.Pod("large"), time.Now()))
	volume := s.Pod("volume")
	s.Apply(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: s.Name, Name: "volume.1"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.Name, Name: volume.Name, UID: volume.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount",
		Message: `MountVolume.SetUp failed for volume "db" : secret "db" not found`,
	})
	s.Run(s.Pod("well"))

	want := map[string]string{image.Name: "could not be pulled", "large": "could not be scheduled", "volume": `secret "db" not found`}
	files := dump(t, s)
	type plan struct {
		Items []struct{ Name, Cause string }
	}
	planned := decoded[plan](t, admin(t, 0, s, "plan", "-o", "json"))
	assert.Equal(t, planned, decoded[plan](t, exits(t, 0, os.DevNull, "plan", "-f", files, "-o", "json")))
	require.Len(t, planned.Items, 4)
	for _, pod := range planned.Items {
		said := headline(admin(t, 0, s, "explain", pod.Name).Stdout)
		if want[pod.Name] == "" {
			assert.Empty(t, pod.Cause)
			assert.Contains(t, said, "Pod/well is still running")
			continue
		}
		assert.Contains(t, pod.Cause, want[pod.Name])
		assert.Equal(t, "Pod/"+pod.Name+" is stuck: "+pod.Cause, said)
		assert.Equal(t, said, headline(exits(t, 0, os.DevNull, "explain", pod.Name, "-f", files).Stdout))
	}
	const ofJob = `is stuck: image .* could not be pulled`
	assert.Regexp(t, ofJob, admin(t, 0, s, "plan", "--runs").Stdout)
	assert.Regexp(t, "^Job/image "+ofJob, admin(t, 0, s, "explain", "job/image").Stdout)
	assert.Regexp(t, "is stuck: image .* could not be pulled", namespacePage(t, s))

	limited := exits(t, 0, user(t, s, "list"), "plan", "-n", s.Name)
	assert.Contains(t, limited.Stdout, "could not be pulled")
	assert.Contains(t, limited.Stderr, "this plan may not say all that is stuck: list the events")
}

func TestExplainTellsTheSameOfAClusterAndOfItsDump(t *testing.T) {
	t.Parallel()
	s := shared.Space(t, "true")
	pod := runJob(t, s, harness.Job(s.Name, "build"), s.Fail)
	live := awaitExplanation(s, "job/build", "SuccessfulCreate")
	_, timeline, _ := strings.Cut(live, "Timeline:")
	assert.Equal(t, 1, strings.Count(timeline, "BackoffLimitExceeded"), timeline)
	files := dump(t, s)
	for _, subject := range []string{"job/build", pod.Name} {
		args := []string{"explain", subject, "-o", "jsonpath={['cause','timeline','action','reason']}"}
		assert.Equal(t, admin(t, 0, s, args...).Stdout, exits(t, 0, os.DevNull, append(args, "-f", files)...).Stdout)
	}

	tried := admin(t, 0, s, "explain", pod.Name, "--set", "failed-delay=1h", "--now", "2100-01-01T00:00:00Z")
	assert.Regexp(t, `Verdict: +delete`, tried.Stdout)
	assert.Contains(t, admin(t, 0, s, "explain", pod.Name, "--uid", string(pod.UID)).Stdout, "Verdict:")
	refused := admin(t, 1, s, "explain", pod.Name, "--uid", "other").Stderr
	assert.Contains(t, refused, fmt.Sprintf(`has the UID "other" (the live one has %s)`, pod.UID))
}
