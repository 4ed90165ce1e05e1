package edits

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestALongerDelayAppliesByItselfAndAShorterOneAfterARestamp(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=5s")
	pod := s.Succeed(s.Pod("build"))
	require.NoError(t, s.Configure("delay=1w"))
	sleepPast(pod, 5*time.Second)
	s.Stay(pod)
	assert.Regexp(t, `build .* in 6d23h .*succeeded-delay 168h, from Namespace/\S+\n`, s.cli("plan").Stdout)

	require.NoError(t, s.Configure("delay=0"))
	s.AwaitShorter(pod)
	s.Must(s.Annotate(pod, "disrupted-delay=1m"))
	s.Stay(pod)
	const waiting = `today's succeeded-delay would remove it sooner, after "podlapse restamp --confirm"`
	assert.Regexp(t, "in 6d23h .*"+waiting, s.cli("plan").Stdout)
	s.cli("restamp", "--confirm")
	s.AwaitGone(pod)
}

func TestNeverOnACronJobSavesItsPodAndItsJob(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=8s", "run-delay=8s")
	cronJob := harness.CronJob(s.Name, "nightly")
	s.Apply(cronJob)
	job := harness.RunOf(cronJob, "nightly-1")
	s.Apply(job)
	pod := s.Succeed(s.NewPodOf("nightly"))
	s.annotate(cronJob, "strategy=Never")
	s.awaitSetting(pod, stamp.KeyStrategy, "Never")
	s.Await(func() error {
		if plan := s.cli("plan", "--runs").Stdout; !strings.Contains(plan, "strategy Never, from CronJob/nightly") {
			return errors.New(plan)
		}
		return nil
	})
	sleepPast(pod, 8*time.Second)
	s.Stay(pod)
}

func TestArgosWorkflowDefaultsReachTheFirstPods(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=0")
	var firsts []*corev1.Pod
	for i := range 6 {
		workflow := harness.Workflow.New(s.Name, fmt.Sprint("etl-", i))
		s.Apply(workflow)
		firsts = append(firsts, s.podOf(workflow, workflow.GetName()))
		// Argo stores the defaults and the phase in one update, after it has made the pod.
		s.patch(workflow, []byte(`{"metadata":{"annotations":{"podlapse.io/strategy":"Never"},"labels":{"workflows.argoproj.io/phase":"Running"}}}`))
	}
	for _, pod := range firsts {
		s.awaitSetting(pod, stamp.KeyStrategy, "Never")
	}
}

func TestAnEditOfAPodReachesThePodsThatItOwns(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared)
	driver := s.Run(s.Pod("driver"))
	executor := s.podOf(driver, "executor")
	s.Must(s.Annotate(driver, "failed-delay=30d"))
	s.awaitSetting(executor, stamp.KeyFailedDelay, "720h")
}

func TestWhatAStampHadFromAnOwnerThatHasGoneStands(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=2h")
	job := harness.UnmanagedJob(s.Name, "report", "succeeded-delay=1h")
	s.Apply(job)
	pod := s.Succeed(s.podOf(job, "report"))
	s.remove(job, metav1.DeletePropagationOrphan)
	require.NoError(t, s.Configure("delay=3h"))
	after := s.awaitSetting(pod, stamp.KeyFailedDelay, "3h")
	assert.Equal(t, "1h", after.Value(stamp.KeySucceededDelay))
	assert.Equal(t, job.UID, after.Owner.UID)
	assert.Empty(t, after.Shorter)
	assert.Zero(t, after.StampedAt)
}

func TestOptingInAndOutNeedsNoCommand(t *testing.T) {
	t.Parallel()
	s := &space{shared.Space(t, "", "delay=1h"), shared, t}
	pod := s.Succeed(s.Pod("earlier"))
	s.Enable("true")
	assert.NotZero(t, s.awaitSetting(pod, stamp.KeySucceededDelay, "1h").StampedAt)
	s.Enable("dry-run")
	s.awaitPod(pod, func(pod *corev1.Pod) bool { return s.Stamp(pod).DryRun })
	s.RemoveOptIn()
	s.awaitPod(pod, func(pod *corev1.Pod) bool { return len(pod.Annotations)+len(pod.Labels) == 0 })
}

// asReleased gives a pod the stamp that 9aca99d wrote. It must be called while no webhook is registered.
func asReleased(s *space, name, delay string) *corev1.Pod {
	pod := harness.Pod(s.Name, name)
	pod.Labels = map[string]string{stamp.ReapLabel: "when-finished"}
	pod.Annotations = map[string]string{stamp.PolicyAnnotation: fmt.Sprintf(`{"v":1,"namespace":%[1]q,"strategy":"OnPodCompletion",`+
		`"delay":{"succeeded":%[2]q,"failed":%[2]q,"disrupted":%[2]q},"from":{"delay":"Namespace/%[1]s"},"owner":{"eligible":true}}`, s.Name, delay)}
	return s.Succeed(s.Create(pod))
}

func TestWhileTheWebhookComesAndGoes(t *testing.T) {
	t.Parallel()
	c := harness.OwnCluster(t, controlplane.Options{})
	process := must[*harness.Process](t)
	ofWebhook := harness.Interpose(t, &c.WebhookConfig)
	ofReaper := harness.Interpose(t, &c.ReaperConfig)
	process(c.StartReaper(t.Context(), "--max-deletes-per-second=10"))
	same, raised, lowered := spaceIn(t, c, "delay=0"), spaceIn(t, c, "delay=1h"), spaceIn(t, c, "delay=0")
	goes, saved, waits := asReleased(same, "goes", "0s"), asReleased(raised, "saved", "0s"), asReleased(lowered, "waits", "1h")
	webhook := process(c.StartWebhook(t.Context()))

	t.Run("stamps of the last release go on working, by the later deadline", func(*testing.T) {
		same.AwaitGone(goes)
		raised.Stay(saved)
		lowered.Stay(waits)
		assert.Zero(t, raised.awaitSetting(saved, stamp.KeySucceededDelay, "1h").StampedAt, "its clock goes on")
	})

	t.Run("an edit costs one request for each pod, and being idle none", func(t *testing.T) {
		s := spaceIn(t, c, "delay=1h")
		pods := []*corev1.Pod{s.Pod("running"), s.Fail(s.Pod("failed"))}
		s.Stay(pods...)
		before := len(ofWebhook.Requests())
		require.NoError(t, s.Configure("failed-delay=2h"))
		for _, pod := range pods {
			s.awaitSetting(pod, stamp.KeyFailedDelay, "2h")
		}
		time.Sleep(3 * time.Second)
		var sent []string
		for _, r := range ofWebhook.Requests()[before:] {
			sent = append(sent, r.Method+" "+path.Base(r.Path))
		}
		assert.ElementsMatch(t, []string{"PATCH running", "PATCH failed"}, sent)
	})

	t.Run("an opt-out that is undone while the watch on namespaces is down leaves no pod unstamped", func(t *testing.T) {
		s := spaceIn(t, c, "delay=1h")
		s.Pod("before")
		ofWebhook.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if path.Base(r.URL.Path) == "namespaces" {
				proxy.Fail(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		defer ofWebhook.Inject(nil)
		ofWebhook.DropWatches()
		s.Enable("false")
		pod := s.Pod("between")
		s.Stay(pod)
		time.Sleep(3 * time.Second) // The loop reviews the pod by a live read of its namespace.
		s.Enable("true")
		ofWebhook.Inject(proxy.ExpireVersions)
		s.awaitSetting(pod, stamp.KeyFailedDelay, "1h")
	})

	t.Run("an edit stops a drain, though the reaper's watch is behind", func(t *testing.T) {
		s := spaceIn(t, c, "delay=6s")
		var backlog []*corev1.Pod
		s.Pause("true")
		for i := range 120 {
			backlog = append(backlog, s.Succeed(s.Pod(fmt.Sprint("old-", i), "delay=0")))
		}
		s.Pause("false")
		// They go in no set order, so any one of them may be the last.
		s.Await(func() error {
			if len(s.List("")) == len(backlog) {
				return errors.New("the drain has not begun")
			}
			return nil
		})
		ofReaper.StallWatchesOf("namespaces", harness.Patience)
		defer ofReaper.DropWatches()
		defer ofReaper.StallWatches(0)
		pod := s.Succeed(s.Pod("new"))
		webhook.Kill()
		require.NoError(t, s.Configure("delay=1h"))
		time.Sleep(2 * time.Second)
		left := len(s.List(""))
		require.Greater(t, left, 1, "the drain was over before the edit")
		sleepPast(pod, 9*time.Second)
		assert.Len(t, s.List(""), left)
		assert.Nil(t, s.Get(pod).DeletionTimestamp)
		assert.Regexp(t, `new .* in 59m`, s.cli("plan").Stdout, "plan foresees the stamp")
		assert.Regexp(t, `outdated in \S+ +failed`, c.Podlapse("status", "-n", s.Name, "--overdue-after=0").Stdout)

		ofReaper.StallWatches(0)
		ofReaper.DropWatches()
		webhook = process(c.StartWebhook(t.Context()))
		for _, old := range backlog {
			s.AwaitGone(old)
		}
		s.Stay(pod)
	})

	t.Run("new cluster defaults apply where they keep longer", func(t *testing.T) {
		s := spaceIn(t, c)
		pod := s.Fail(s.Pod("failed"))
		require.Zero(t, webhook.Stop())
		webhook = process(c.StartWebhook(t.Context(), "--default=failed-delay=3d", "--default=succeeded-delay=1m"))
		assert.Equal(t, "15m", s.awaitSetting(pod, stamp.KeyFailedDelay, "72h").Value(stamp.KeySucceededDelay))
	})

	t.Run("a standby watches no pods until the leader has been killed", func(t *testing.T) {
		require.Zero(t, webhook.Stop())
		address := must[string](t)(harness.FreeAddress())
		leader := process(c.Start(t.Context(), c.Kubeconfig, "webhook", "--leader-elect", "--listen="+address, "--cert-dir="+c.CertDir))
		s := spaceIn(t, c)
		s.Await(func() error {
			if !strings.Contains(leader.Log(), "keeping stamps") {
				return errors.New("it does not lead yet")
			}
			return nil
		})
		before := len(ofWebhook.Requests())
		process(c.StartWebhook(t.Context(), "--leader-elect"))
		pod := s.Fail(s.Pod("failed"))
		require.NoError(t, s.Configure("failed-delay=4d"))
		s.awaitSetting(pod, stamp.KeyFailedDelay, "96h")
		for _, r := range ofWebhook.Requests()[before:] {
			assert.NotContains(t, r.Path, "/pods")
		}
		leader.Kill()
		require.NoError(t, s.Configure("failed-delay=5d"))
		s.awaitSetting(pod, stamp.KeyFailedDelay, "120h")
	})
}

func TestATenantCannotPassForTheLoopToForgeAStamp(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "delay=1h", "max-delay=2h")
	pod := s.Pod("sly")
	forged := s.Stamp(pod)
	forged.MaxDelay = stamp.Duration{}
	forged.Strategy = stamp.StrategyNever
	patch := harness.MetadataPatch("annotations", map[string]string{stamp.PolicyAnnotation: must[string](t)(forged.Encode())})
	after := s.Must(s.Pods.Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "podlapse-refresh"}))
	assert.Equal(t, pod.Annotations, after.Annotations)
}

func TestPlanMentionsAWaitingLimitOnlyWhereItComesFirst(t *testing.T) {
	t.Parallel()
	s := spaceIn(t, shared, "succeeded-delay=5m", "failed-delay=30d")
	pods := []*corev1.Pod{s.Succeed(s.Pod("soon")), s.Fail(s.Pod("late")), s.Succeed(s.Pod("held", "hold=true"))}
	require.NoError(t, s.Configure("max-delay=7d"))
	for _, pod := range pods {
		s.AwaitShorter(pod)
	}
	plan := s.cli("plan").Stdout
	assert.NotRegexp(t, `soon .*max-delay`, plan)
	assert.Regexp(t, `late .*today's max-delay would remove it sooner`, plan)
	assert.Regexp(t, `held .*today's max-delay would remove it sooner`, plan)
}
