package archive

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/reaper/archive"
)

func TestTheGateOpensOnlyOnACopy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	front := harness.Interpose(t, &r.ArchiverConfig)
	s := r.Space(t, "true", "delay=0", "archive=finished")

	t.Run("a timeout does not count from a deadline that a restamp put in the past", func(t *testing.T) {
		plain := r.Space(t, "true", "delay=48h")
		pod := plain.Create(archiving.Pod(plain.Name, "old"))
		pod = plain.Must(kubelet.Fail(t.Context(), plain.Client, pod, 1, time.Now()))
		time.Sleep(2 * time.Second)
		restamped := time.Now()
		pod = plain.Must(plain.Annotate(pod, "delay=0", "archive=failed", "archive-timeout=1s"))
		assert.False(t, plain.Stamp(pod).ArchiveSince.Before(restamped))
		assert.True(t, plain.AwaitGone(pod).After(restamped.Add(time.Second)))
	})

	t.Run("a restamp that changes nothing does not start the timeout again", func(t *testing.T) {
		pod := s.Must(s.Annotate(s.Create(archiving.Pod(s.Name, "steady")), "archive-timeout=1h"))
		since := s.Stamp(pod).ArchiveSince
		time.Sleep(time.Second)
		assert.NotZero(t, since)
		assert.Equal(t, since, s.Stamp(s.Must(s.Annotate(pod, "archive-timeout=60m"))).ArchiveSince)
	})

	t.Run("with no timeout set a pod waits without end, and prune does not take it", func(t *testing.T) {
		pod := s.Create(archiving.Pod(s.Name, "patient"))
		assert.False(t, s.Stamp(pod).ArchiveWait().IsFinite())
		timed := s.Fail(s.Create(archiving.Pod(s.Name, "timed", "delay=1h", "archive-timeout=0")))
		r.Podlapse("prune", "pods", "-n", s.Name, "--keep-younger-than=0", "--keep-failed=0", "--orphans", "--confirm")
		s.Stay(s.Fail(pod), timed)
	})

	archiver := r.start("--retry-for=1ms")
	outlasts := func(t *testing.T, name, node string, begin, end func()) {
		pod := archiving.Pod(s.Name, name)
		pod.Spec.NodeName = node
		pod = s.Run(s.Create(pod))
		log := r.Logs.Start(pod, "main").Print("one\n", "two\n").Exit()
		failures, err := archiver.Metric(readErrors)
		require.NoError(t, err)
		begin()
		s.Fail(pod)
		awaitMetric(s, archiver, readErrors, failures+3)
		s.Stay(pod)
		end()
		s.AwaitGone(pod)
		assert.Equal(t, archive.Saved, r.record(s, pod).Logs[0].State)
		assert.Equal(t, log.Written(), r.text(s, pod))
	}
	misbehave := func(faults kubelet.Faults) func() { return func() { r.Logs.Misbehave(faults) } }
	inject := func(fault proxy.Fault) func() { return func() { front.Inject(fault) } }
	t.Run("a node that is down", func(t *testing.T) {
		outlasts(t, "node-down", kubelet.LogNode, misbehave(kubelet.Faults{Down: true}), misbehave(kubelet.Faults{}))
	})
	t.Run("a container runtime that is down", func(t *testing.T) {
		require.NoError(t, r.Logs.AddNode(t.Context(), r.Client, "unready", corev1.ConditionFalse))
		outlasts(t, "runtime-down", "unready", misbehave(kubelet.Faults{RuntimeDown: true}), misbehave(kubelet.Faults{}))
	})
	for name, fault := range map[string]proxy.Fault{"fails": proxy.Fail, "refuses": proxy.Refuse, "answers-404": proxy.Bare404} {
		t.Run("an API server that "+name, func(t *testing.T) {
			outlasts(t, name, kubelet.LogNode, inject(proxy.Only(http.MethodGet, "/pods/", fault)), inject(nil))
		})
	}

	t.Run("what a failing node has served is stored meanwhile, and kept when its Node is deleted", func(t *testing.T) {
		require.NoError(t, r.Logs.AddNode(t.Context(), r.Client, "doomed", corev1.ConditionTrue))
		r.Logs.Misbehave(kubelet.Faults{StopsAfter: 1})
		defer r.Logs.Misbehave(kubelet.Faults{})
		pod := archiving.Pod(s.Name, "half")
		pod.Spec.NodeName = "doomed"
		r.Logs.Start(pod, "main").Print("one\n", "two\n").Exit()
		pod = s.Fail(s.Create(pod))
		assert.Equal(t, archive.Partial, r.record(s, pod).Logs[0].State)
		s.Stay(pod)
		require.NoError(t, r.Client.CoreV1().Nodes().Delete(t.Context(), "doomed", metav1.DeleteOptions{}))
		s.AwaitGone(pod)
		result := r.admin(s, "logs", pod.Name)
		assert.Equal(t, "one\n", result.Stdout)
		assert.Contains(t, result.Stderr, "partial: its end is missing")
	})

	t.Run("what is saved", func(t *testing.T) { testWhatIsSaved(t, r) })

	held := s.Fail(s.Create(archiving.Pod(s.Name, "held", "hold=true")))
	heldRecord := r.record(s, held)
	isSaved := func() bool {
		return len(r.ZipsOf(heldRecord.Object())) > 0 && s.Get(held).Annotations["podlapse.io/archived"] != ""
	}
	t.Run("a bucket that is emptied under the archiver gets its pods again", func(t *testing.T) {
		require.Eventually(t, isSaved, patience, tick)
		require.NoError(t, os.Rename(filepath.Join(r.Dir, archive.Root), filepath.Join(r.Dir, "moved")))
		require.Eventually(t, isSaved, patience, tick)
	})
	t.Run("a mark does not count for a new volume", func(t *testing.T) {
		archiver.Stop()
		require.NoError(t, os.RemoveAll(r.Dir))
		r.Logs.Misbehave(kubelet.Faults{Down: true})
		archiver = r.start()
		require.Eventually(t, func() bool { return s.Get(held).Annotations["podlapse.io/archived"] == "" }, patience, tick)
		assert.Regexp(t, "not archived .*held", r.Podlapse("status", "-n", s.Name, "--overdue-after=0").Stdout)
		r.Logs.Misbehave(kubelet.Faults{})
		require.Eventually(t, isSaved, patience, tick)
	})
	t.Run("a copy does not expire while its pod exists, or as soon as that has gone", func(t *testing.T) {
		gone := s.Fail(s.Create(archiving.Pod(s.Name, "gone")))
		s.AwaitGone(gone)
		goneRecord := r.record(s, gone)
		archiver.Stop()
		r.backdate(t, goneRecord)
		r.backdate(t, heldRecord)
		hasOutlived := func() bool { return strings.Contains(r.indexText(), "\toutlived\t") }
		archiver = r.start()
		require.Eventually(t, func() bool { return len(r.ZipsOf(goneRecord.Object())) == 0 && hasOutlived() }, patience, tick)
		s.AwaitGone(s.Must(s.Annotate(held, "hold=false")))
		archiver.Stop()
		archiver = r.start()
		require.Eventually(t, func() bool { return !hasOutlived() }, patience, tick)
		names := namesIn(t, r.admin(s, "history", "-o", "json"))
		assert.Contains(t, names, "held")
		assert.NotContains(t, names, "gone")
		assert.Equal(t, kubelet.UsualLog("held", "main"), r.text(s, held))
	})
}

func testWhatIsSaved(t *testing.T, r *rig) {
	// A stamp is needed, and no delete: these pods are removed by others.
	s := r.Space(t, "true", "strategy=Never", "archive=failed")
	start := func(name string, restart corev1.RestartPolicy, settings ...string) (*corev1.Pod, *kubelet.Attempt) {
		pod := archiving.Pod(s.Name, name, settings...)
		pod.Spec.RestartPolicy = restart
		if restart == corev1.RestartPolicyAlways {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: "1"}}
		}
		pod = s.Run(s.Create(pod))
		return pod, r.Logs.Start(pod, "main").Print("working\n")
	}
	exitsCleanly := func(pod *corev1.Pod, log *kubelet.Attempt, followed bool) {
		terminate(t, s, pod)
		if followed {
			awaitServed(s, log, 1)
		}
		log.Remove()
		s.Succeed(pod)
		forceDelete(t, s, pod.Name)
	}

	for _, setting := range []string{"failed", "finished"} {
		pod, log := start("replaced-"+setting, corev1.RestartPolicyAlways, "archive="+setting)
		exitsCleanly(pod, log, false)
	}
	s.Succeed(s.Create(archiving.Pod(s.Name, "succeeded-failed")))

	everything, log := start("replaced-all", corev1.RestartPolicyAlways, "archive=all")
	exitsCleanly(everything, log, true)

	evicted, log := start("evicted", corev1.RestartPolicyAlways, "archive=finished")
	eviction := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}
	evicted.Status.Conditions = append(evicted.Status.Conditions, eviction)
	exitsCleanly(s.Must(s.Pods.UpdateStatus(t.Context(), evicted, metav1.UpdateOptions{})), log, true)

	killed, log := start("killed", corev1.RestartPolicyNever)
	exitsCleanly(killed, log, true)
	assert.Equal(t, "Disrupted", r.record(s, killed).Outcome, "a task that exits with 0 on SIGTERM is no success")
	assert.Equal(t, log.Written(), r.text(s, killed))

	unscheduled := s.Pod("no-node")
	terminate(t, s, unscheduled)
	assert.Equal(t, "Disrupted", r.record(s, unscheduled).Outcome)
	assert.Equal(t, archive.NeverStarted, r.record(s, unscheduled).Logs[0].State)

	succeeded := s.Succeed(s.Create(archiving.Pod(s.Name, "succeeded-finished", "archive=finished")))
	assert.Equal(t, "Succeeded", r.record(s, succeeded).Outcome)

	r.record(s, everything)
	r.record(s, evicted)
	want := []string{"replaced-all", "evicted", "killed", "no-node", "succeeded-finished"}
	assert.ElementsMatch(t, want, namesIn(t, r.admin(s, "history", "-o", "json")))
}
