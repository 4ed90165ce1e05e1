package archive

import (
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/cmd/internal/testenv/standin"
	"podlapse.io/podlapse/reaper/archive"
)

// team has a namespace whose alerts the manual's routes send to the room "data".
type team struct {
	keeper
	crons map[string]*batchv1.CronJob
	runs  map[string]int
	// lastEnd gives each run a second of its own, since that is what a status has. It runs ahead of the clock.
	lastEnd time.Time
}

func (r *rig) team(t *testing.T, settings ...string) *team {
	k := r.keeper(t, settings...)
	label := harness.MetadataPatch("labels", map[string]string{"team": "data"})
	_, err := r.Client.CoreV1().Namespaces().Patch(t.Context(), k.Name, types.MergePatchType, label, metav1.PatchOptions{})
	require.NoError(t, err)
	return &team{keeper: k, crons: map[string]*batchv1.CronJob{}, runs: map[string]int{}, lastEnd: time.Now()}
}

// cronRun is a Job that has yet to be told that it has ended.
type cronRun struct {
	*batchv1.Job
	team  *team
	endAt time.Time
	// image and labels are those of its pods.
	image  string
	labels map[string]string
	pods   int
}

func (m *team) begin(cron string) *cronRun { return m.beginWith(cron, nil) }

func (m *team) beginWith(cron string, podLabels map[string]string) *cronRun {
	if m.crons[cron] == nil {
		m.crons[cron] = harness.CronJob(m.Name, cron)
		m.Apply(m.crons[cron])
	}
	m.runs[cron]++
	job := harness.RunOf(m.crons[cron], fmt.Sprintf("%s-%d", cron, m.runs[cron]))
	job.Spec.Template.Labels = maps.Clone(podLabels)
	m.Apply(job)
	m.lastEnd = slices.MaxFunc([]time.Time{m.lastEnd, time.Now()}, time.Time.Compare).Add(time.Second)
	return &cronRun{Job: job, team: m, endAt: m.lastEnd, image: "shop:1.41", labels: podLabels}
}

// pod runs one, which fails if it prints an error.
func (c *cronRun) pod(failure string) *corev1.Pod {
	m := c.team
	c.pods++
	pod := harness.OwnedBy(c.Job, archiving.Pod(m.Name, fmt.Sprintf("%s-%d", c.Name, c.pods)))
	pod.Spec.Containers[0].Image = c.image
	pod.Labels = c.labels
	if failure == "" {
		return m.r.ran(m.Space, pod, 0, "all is well\n")
	}
	return m.r.ran(m.Space, pod, 1, "starting\n"+failure+"\ncleaning up\n")
}

func (c *cronRun) end(hasPassed bool) {
	job := harness.FinishedJob(c.Job, hasPassed, c.endAt)
	job.Status.StartTime = &c.CreationTimestamp
	for i := range job.Status.Conditions {
		if !hasPassed {
			job.Status.Conditions[i].Reason = "BackoffLimitExceeded"
		}
	}
	job.ResourceVersion = ""
	_, err := c.team.Client.BatchV1().Jobs(c.Namespace).UpdateStatus(c.team.t.Context(), job, metav1.UpdateOptions{})
	require.NoError(c.team.t, err)
}

func (c *cronRun) finish(failure string) *cronRun {
	c.pod(failure)
	c.end(failure == "")
	return c
}

func (m *team) fail(cron, failure string) *cronRun { return m.begin(cron).finish(failure) }

func (m *team) pass(cron string) *cronRun { return m.begin(cron).finish("") }

func (m *team) awaitSaved(run *cronRun) {
	m.awaitCopy(run.Name, func(*archive.Record) bool { return true })
}

const (
	noDatabase = "ERROR: dial tcp 10.0.0.7:5432: connection refused"
	wrongTotal = "AssertionError: total is 1999, want 2000"
	teamLabel  = "--alertmanager-namespace-label=team"
)

func TestAlerts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := newChat(t).start()
	flags := []string{"--alertmanager-url=" + c.URL, teamLabel, "--alertmanager-quote-logs", "--page-url=https://logs.example.com/"}
	archiver := r.start(flags...)

	t.Run("the message is the manual's", func(t *testing.T) {
		m := r.team(t)
		m.Space = r.NamedSpace(t, "shop", "true", "delay=0", "archive=finished")
		passed := m.begin("nightly")
		r.record(m.Space, passed.pod(""))
		passed.end(true)
		m.awaitSaved(passed)
		failed := m.begin("nightly")
		failed.image = "shop:1.42"
		failed.finish(wrongTotal)
		got := c.await(t, "shop", "+nightly")[0]
		assert.Equal(t, strings.Replace(blockOf(t, "text", "failed in"), "UID", string(failed.UID), 1), got.String())
		assert.Equal(t, "shop", got.room)
		assert.Equal(t, "https://logs.example.com/ns/shop/job/nightly-2?uid="+string(failed.UID), got.Link)

		alert := c.firing(t, "shop")[0]
		command := strings.Fields(strings.TrimPrefix(alert.Annotations["command"], "kubectl podlapse "))
		explained := r.Read(r.Kubeconfig, command...).Stdout
		assert.Contains(t, explained, "Signature: "+alert.Labels["signature"])
		assert.Contains(t, explained, alert.Annotations["cause"])
	})

	t.Run("like failures are one alert, a new one is another, and a success after a restart resolves both", func(t *testing.T) {
		m := r.team(t)
		for i := range 20 {
			m.fail("nightly", fmt.Sprintf(refused, i))
		}
		m.fail("nightly", wrongTotal)
		assert.Equal(t, "data", c.await(t, m.Name, "+nightly", "+nightly")[0].room)
		m.fail("other", noDatabase)
		c.await(t, m.Name, "+nightly", "+nightly", "+other")
		archiver.Kill()
		m.pass("nightly")
		archiver = r.start(flags...)
		c.await(t, m.Name, "+nightly", "+nightly", "+other", "-nightly", "-nightly")
		assert.Len(t, c.firing(t, m.Name), 1)
	})

	t.Run("a success that is not saved resolves for good", func(t *testing.T) {
		m := r.team(t, "archive=failed")
		m.fail("nightly", noDatabase)
		c.await(t, m.Name, "+nightly")
		passed := m.pass("nightly")
		c.await(t, m.Name, "+nightly", "-nightly")
		remove(t, m.Space, passed.Job)
		archiver.Stop()
		archiver = r.start(flags...)
		m.fail("other", noDatabase)
		c.await(t, m.Name, "+nightly", "-nightly", "+other")
		assert.NotContains(t, m.copies(), passed.Name)
	})

	t.Run("a backlog alerts only where the latest run failed", func(t *testing.T) {
		m := r.team(t)
		archiver.Stop()
		for _, cron := range []string{"healed", "broken"} {
			m.fail(cron, noDatabase)
			m.pass(cron)
		}
		m.fail("broken", wrongTotal)
		archiver = r.start(flags...)
		assert.Contains(t, c.await(t, m.Name, "+broken")[0].Text, wrongTotal)
		m.fail("other", noDatabase)
		c.await(t, m.Name, "+broken", "+other")
	})

	t.Run("runs count in the order of their finish", func(t *testing.T) {
		m := r.team(t)
		earlyFailure := m.begin("healed")
		m.awaitSaved(m.pass("healed"))
		m.awaitSaved(earlyFailure.finish(noDatabase))
		earlySuccess := m.begin("broken")
		m.fail("broken", noDatabase)
		c.await(t, m.Name, "+broken")
		m.awaitSaved(earlySuccess.finish(""))
		m.fail("other", noDatabase)
		c.await(t, m.Name, "+broken", "+other")
	})

	t.Run("a run waits for its pod's log, which has the signature", func(t *testing.T) {
		m := r.team(t)
		released := make(chan struct{})
		r.answer("slow-1-1", func(w http.ResponseWriter, request kubelet.LogRequest, _ int32) {
			<-released
			r.Logs.Usual(w, request)
		})
		m.awaitSaved(m.fail("slow", wrongTotal))
		m.fail("other", noDatabase)
		c.await(t, m.Name, "+other")
		close(released)
		assert.Contains(t, c.await(t, m.Name, "+other", "+slow")[1].Text, wrongTotal)
	})

	t.Run("a retry, a delete and a service open none, and a pod under no run does", func(t *testing.T) {
		m := r.team(t, "archive=failed")
		retried := m.begin("flaky")
		retried.pod(noDatabase)
		m.awaitSaved(retried.finish(""))
		deleted := m.begin("deleted")
		for _, pod := range []*corev1.Pod{archiving.Pod(m.Name, "agent"), harness.OwnedBy(deleted.Job, archiving.Pod(m.Name, "deleted-1-1"))} {
			pod = m.Run(m.Create(pod))
			log := r.Logs.Start(pod, "main").Print("working\n")
			terminate(t, m.Space, pod)
			stop(t, m.Space, pod, log)
			r.record(m.Space, pod)
		}
		remove(t, m.Space, deleted.Job)
		m.awaitSaved(deleted)
		web := harness.ReplicaSet(m.Name, "web")
		m.Apply(web)
		served := harness.OwnedBy(web, archiving.Pod(m.Name, "web-bcdfg"))
		served.Spec.RestartPolicy = corev1.RestartPolicyAlways
		r.record(m.Space, m.Must(kubelet.Evict(t.Context(), m.Client, m.Run(m.Create(served)))))
		r.ran(m.Space, archiving.Pod(m.Name, "task-1"), 1, noDatabase+"\n")
		c.await(t, m.Name, "+Pod/task-*")
		r.ran(m.Space, archiving.Pod(m.Name, "task-2"), 0, "all is well\n")
		c.await(t, m.Name, "+Pod/task-*", "-Pod/task-*")

		hopeless := m.begin("hopeless")
		r.record(m.Space, hopeless.pod(noDatabase))
		remove(t, m.Space, hopeless.Job)
		c.await(t, m.Name, "+Pod/task-*", "-Pod/task-*", "+hopeless")
	})

	t.Run("group-by keeps shards apart, though their Jobs have no stamp", func(t *testing.T) {
		m := r.team(t, "archive=failed", "group-by=shard")
		shard := func(name, failure string) { m.beginWith("tests", map[string]string{"shard": name}).finish(failure) }
		shard("a", noDatabase)
		shard("b", noDatabase)
		c.await(t, m.Name, "+Group/shard=a", "+Group/shard=b")
		shard("b", "")
		c.await(t, m.Name, "+Group/shard=a", "+Group/shard=b", "-Group/shard=b")
		assert.Contains(t, m.do("report").Stdout, "Group/shard=a")

		// A label that differs between a run's pods names no workload.
		for _, failure := range []string{noDatabase, ""} {
			run := m.begin("tasks")
			run.labels = map[string]string{"shard": run.Name}
			run.finish(failure)
			if failure != "" {
				c.await(t, m.Name, "+Group/shard=a", "+Group/shard=b", "-Group/shard=b", "+tasks")
			}
		}
		c.await(t, m.Name, "+Group/shard=a", "+Group/shard=b", "-Group/shard=b", "+tasks", "-tasks")
	})

	t.Run("a log's text stays text, and an erasure takes it back", func(t *testing.T) {
		m := r.team(t)
		failed := m.fail("nightly", "Error: <!channel> {{ .Status }} & \x1b[31mred\x1b[0m \a \xff token=hunter2")
		got := c.await(t, m.Name, "+nightly")[0]
		assert.Contains(t, got.Text, `Error: &lt;!channel&gt; {{ .Status }} &amp; red \a`)
		m.do("archive erase --confirm job/" + failed.Name)
		assert.NotContains(t, c.await(t, m.Name, "+nightly", "-nightly")[1].String(), "hunter2")
		assert.Empty(t, c.firing(t, m.Name))
	})

	t.Run("a namespace that opts out has none", func(t *testing.T) {
		m := r.team(t)
		m.fail("nightly", noDatabase)
		c.await(t, m.Name, "+nightly")
		m.Enable("false")
		c.await(t, m.Name, "+nightly", "-nightly")
	})
}

func TestAlertsOfTwoArchivers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.AddAgentNode(t.Context()))
	c := newChat(t).start()
	var replicas []*archiving.Member
	for _, flags := range [][]string{nil, {"--listen="}} {
		replica, err := r.NewReplica(t.Context(), "", append(flags, "--alertmanager-url="+c.URL, teamLabel)...)
		require.NoError(t, err)
		require.NoError(t, replica.Start(t.Context()))
		replicas = append(replicas, replica)
	}
	m := r.team(t, "archive=failed")
	for i := range 20 {
		m.fail("nightly", fmt.Sprintf(refused, i))
	}
	m.fail("nightly", wrongTotal)
	m.fail("healed", noDatabase)
	messages := c.await(t, m.Name, "+nightly", "+nightly", "+healed")
	assert.NotContains(t, fmt.Sprint(messages), "AssertionError", "no log is quoted by default")
	m.pass("healed")
	c.await(t, m.Name, "+nightly", "+nightly", "+healed", "-healed")

	var open []float64
	for _, replica := range replicas {
		n, err := replica.Metric("podlapse_archive_open_alerts")
		require.NoError(t, err)
		open = append(open, n)
		if n > 0 {
			require.NoError(t, replica.Crash(t.Context()))
		}
	}
	assert.ElementsMatch(t, []float64{0, 2}, open)
	m.fail("other", noDatabase)
	c.await(t, m.Name, "+nightly", "+nightly", "+healed", "-healed", "+other")
	m.pass("nightly")
	c.await(t, m.Name, "+nightly", "+nightly", "+healed", "-healed", "+other", "-nightly", "-nightly")
}

// gateway is a proxy with TLS in front of an Alertmanager. It wants a token, and can hang.
type gateway struct {
	*httptest.Server
	hangs atomic.Bool
}

func newGateway(t *testing.T, to *chat, token string) *gateway {
	target, err := url.Parse(to.URL)
	require.NoError(t, err)
	g := &gateway{}
	g.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		for g.hangs.Load() && r.Context().Err() == nil {
			time.Sleep(tick)
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		g.hangs.Store(false)
		standin.Close(g.Server)
	})
	return g
}

func TestAnAlertmanagerThatIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	down, guarded := newChat(t), newChat(t).start()
	g := newGateway(t, guarded, "right")
	tokenFile, caFile := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "ca.crt")
	archiver := r.start("--alertmanager-url="+down.URL+"/api/v2/alerts,"+g.URL, teamLabel,
		"--alertmanager-token-file="+tokenFile, "--alertmanager-ca-file="+caFile)
	m := r.team(t)
	awaitCheck := func(pattern string) {
		t.Helper()
		m.Await(func() error {
			if status := m.try("status").Stdout; !strings.Contains(status, pattern) {
				return errors.New(status)
			}
			return nil
		})
	}

	awaitCheck("ca.crt: no such file")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(tokenFile, []byte("wrong\n"), 0o600))
	awaitCheck("401 Unauthorized")
	g.hangs.Store(true)
	require.NoError(t, os.WriteFile(tokenFile, []byte("right\n"), 0o600))

	m.awaitSaved(m.fail("healed", noDatabase))
	m.awaitSaved(m.fail("broken", noDatabase))
	queued := fmt.Sprintf("podlapse_archive_queued_alerts{alertmanager=%q}", down.URL)
	awaitMetric(m.Space, archiver, queued, 2)
	awaitCheck(down.URL + " has 2 alerts queued")
	m.awaitSaved(m.pass("healed"))
	awaitCheck(down.URL + " has 1 alert queued")

	g.hangs.Store(false)
	guarded.await(t, m.Name, "+broken")
	down.start().await(t, m.Name, "+broken")
	awaitCheck("; 1 firing")
}

func TestAnImportOpensNoAlert(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	source := t.TempDir()
	earlier := r.start("--bucket=file://" + source)
	m := r.team(t)
	imported := m.begin("imported")
	pod := imported.pod(noDatabase)
	imported.end(false)
	m.awaitSaved(imported)
	m.AwaitGone(pod)
	remove(t, m.Space, imported.Job)
	earlier.Stop()

	c := newChat(t).start()
	flags := []string{"--alertmanager-url=" + c.URL, teamLabel, "--import-from=file://" + source}
	importing := r.start(flags...)
	m.awaitSaved(imported)
	importing.Stop()
	r.start(flags...)
	m.fail("other", noDatabase)
	c.await(t, m.Name, "+other")
}
