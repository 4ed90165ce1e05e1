package edits

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/reaper/stamp"
)

// startLeader returns the one replica, once it has reported.
func startLeader(t *testing.T, c *harness.Cluster, flags ...string) *harness.Replica {
	leader := must[*harness.Replica](t)(c.StartReplica(t.Context(), flags...))
	require.NoError(t, c.RouteTo(t.Context(), leader))
	require.NoError(t, c.AwaitProgress(t.Context()))
	return leader
}

func (s *space) awaitBehind(reaper *harness.Process, pods float64) {
	s.t.Helper()
	s.Await(func() error {
		if waiting, err := reaper.Metric(`podlapse_tracked_pods{reason="WebhookBehind"}`); waiting != pods {
			return errors.Join(fmt.Errorf("%v pods wait for the webhook", waiting), err)
		}
		return nil
	})
}

func TestYourWordWinsWhileNoWebhookLeads(t *testing.T) {
	t.Parallel()
	options := asOpenShift
	options.Controllers = controlplane.DefaultControllers
	c := harness.OwnCluster(t, options)
	require.NoError(t, c.EnableRuns(t.Context()))
	leader := startLeader(t, c)
	standby := must[*harness.Replica](t)(c.StartReplica(t.Context()))
	require.NoError(t, c.RouteTo(t.Context(), standby))
	reaper := must[*harness.Process](t)(c.StartReaper(t.Context(), harness.WaitForWebhook, "--leader-elect"))
	s, limited := spaceIn(t, c, "delay=6s"), spaceIn(t, c, "delay=6s", "max-delay=7s")
	edited := harness.UnmanagedJob(s.Name, "edited")
	s.Apply(edited)
	saved, plain, capped := s.podOf(edited, "saved"), s.Pod("plain"), limited.Pod("capped")

	leader.Kill()
	saved = s.Succeed(saved)
	plain = s.Succeed(plain)
	capped = limited.Succeed(capped)
	s.annotate(edited, "delay=1d")
	byTemplate, heldJob := harness.Job(s.Name, "by-template"), harness.Job(s.Name, "held-job", "hold=true")
	byTemplate.Spec.Template.Annotations = harness.Settings("hold=true")
	var held []*corev1.Pod
	for _, job := range []*batchv1.Job{byTemplate, heldJob} {
		job.Spec.TTLSecondsAfterFinished = new(int32(0))
		held = append(held, s.awaitPod(s.failedJob(job), orphaned))
	}
	later := harness.Job(s.Name, "held-later", "delay=1h")
	held = append(held, s.failedJob(later))
	assert.Empty(t, s.cli("hold", held[2].Name).Stderr)
	s.remove(later, metav1.DeletePropagationBackground)

	limited.AwaitGone(capped)
	s.awaitBehind(reaper, 2)
	assert.Regexp(t, `plain .* wait .* WebhookBehind +due, but an edit may have yet to reach its stamp`, s.cli("plan", "-o", "wide").Stdout)
	status := c.Podlapse("status", "-n", s.Name, "--overdue-after=1s")
	assert.Regexp(t, `edits +failed +deletes wait, since the webhook last applied edits`, status.Stdout)
	assert.Regexp(t, `webhook-behind.* warning +2 pods due, but waiting .*: plain, saved`, status.Stdout)
	require.False(t, standby.Leads(), "the machine was too slow to show anything")

	s.AwaitGone(plain)
	s.awaitSetting(saved, stamp.KeySucceededDelay, "24h")
	s.Stay(append(held, saved)...)
	assert.Regexp(t, `edits +ok`, s.cli("status").Stdout)
}

func TestWhatHoldsUpADeleteAndWhatDoesNot(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	require.NoError(t, c.InstallCRDs(t.Context(), harness.TaskRun.CRD()))
	ofWebhook, ofReaper := harness.Interpose(t, &c.WebhookConfig), harness.Interpose(t, &c.ReaperConfig)
	reaper := must[*harness.Process](t)(c.StartReaper(t.Context(), harness.WaitForWebhook))
	s := spaceIn(t, c, "delay=0")

	t.Log("a lease that is missing keeps")
	unelected := must[*harness.Process](t)(c.StartWebhook(t.Context()))
	first := s.Succeed(s.Pod("first"))
	s.awaitBehind(reaper, 1)
	unelected.Kill()
	leader := startLeader(t, c)
	s.AwaitGone(first)

	t.Log("an idle reaper makes no request")
	before := len(ofReaper.Requests())
	require.NoError(t, c.AwaitProgress(t.Context()))
	require.NoError(t, c.AwaitProgress(t.Context()))
	assert.Empty(t, ofReaper.Requests()[before:])

	t.Log("a pod that cannot be refreshed holds up only itself")
	job := harness.UnmanagedJob(s.Name, "report", "delay=6s")
	s.Apply(job)
	stuck := s.Succeed(s.podOf(job, "stuck"))
	ofWebhook.Inject(proxy.Only(http.MethodPatch, "/stuck", proxy.Refuse))
	s.annotate(job, "delay=1d")
	s.awaitBehind(reaper, 1)
	s.AwaitGone(s.Succeed(s.Pod("beside")))
	s.Stay(stuck)
	ofWebhook.Inject(nil)
	s.awaitSetting(stuck, stamp.KeySucceededDelay, "24h")

	t.Log("a kind of owner that the webhook cannot watch holds up only its pods")
	task := harness.TaskRun.New(s.Name, "build", "delay=8s", "wait-for-owner=false")
	s.Apply(task)
	ofTask := s.Succeed(s.podOf(task, "of-task"))
	ofWebhook.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/taskruns") {
			proxy.Refuse(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	ofWebhook.DropWatches()
	s.annotate(task, "delay=1d")
	s.awaitBehind(reaper, 1)
	s.AwaitGone(s.Succeed(s.Pod("unrelated")))
	s.Stay(ofTask)
	ofWebhook.Inject(nil)
	s.awaitSetting(ofTask, stamp.KeySucceededDelay, "24h")

	t.Log("a longer cluster default counts from the upgrade, and not from the end of its rollout")
	byDefault := spaceIn(t, c)
	leader.Stop()
	leader = startLeader(t, c, "--default=delay=6s")
	require.NoError(t, c.Publish(t.Context(), "defaults.delay=1d"))
	pod := byDefault.Succeed(byDefault.Pod("build"))
	byDefault.awaitBehind(reaper, 1)
	leader.Stop()
	startLeader(t, c, "--default=delay=1d")
	byDefault.awaitSetting(pod, stamp.KeySucceededDelay, "24h")
}
