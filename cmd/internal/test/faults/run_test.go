package faults

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

var (
	soak     = flag.Bool("soak", false, "Repeat the faults for -soak.time, not just once each")
	soakTime = flag.Duration("soak.time", 10*time.Minute, "Length of a soak")
	seed     = flag.Uint64("seed", 1, "Seed of the workload and of the order of the faults")
)

func TestFaults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withArchive()
	r.withRuns()
	r.startReaper()
	w, faults := startWorkload(r, *seed), slices.Concat(faults, namespaceFaults, archiveFaults, agentFaults)
	random, end, applied := rand.New(rand.NewPCG(*seed, actors)), time.Now().Add(*soakTime), 0
	for applied == 0 || *soak && time.Now().Before(end) {
		for _, i := range random.Perm(len(faults)) {
			// Each fault meets a reaper at work, not one that still waits out the last.
			w.space.Await(func() error { return errorOf(r.reaper().Get("/readyz")) })
			time.Sleep(time.Second / 2)
			t.Log(time.Now().Format(time.StampMilli), faults[i].name)
			faults[i].apply(r, w)
			applied++
		}
	}
	w.stop()

	w.awaitDuePods()
	w.awaitRuns()
	require.Zero(t, r.reaper().Stop())

	deletions, err := readDeletions(r.auditLog, "pods")
	require.NoError(t, err)
	require.Greater(t, len(deletions), 100, "too few deletes to show anything")
	assert.Empty(t, check(deletions, w.ledger, r.reaperTraffic(), r.webhookTraffic()))
	assert.Len(t, w.space.List(""), keptByCount)
	runs, err := readDeletions(r.auditLog, "jobs")
	require.NoError(t, err)
	assert.Empty(t, checkRuns(runs, deletions, w.ledger))
	assert.Empty(t, checkRunRecords(r.bucket, runs))
	assert.Empty(t, checkOff(slices.Concat(deletions, runs), w.ledger))
	assert.Greater(t, len(runs), 10, "too few runs to show anything")
	r.checkArchive(deletions, runs)
	r.checkAgentLogs(w.ledger.off)
	r.checkLogs(deletions)
	t.Logf("seed %d: %d faults, %d deletes, %d requests by the reaper", *seed, applied, len(deletions), len(r.reaperProxy.Requests()))
}

// awaitDuePods waits for what should be gone once the workload has stopped. Pods whose names have one of the prefixes stay.
func (w *workload) awaitDuePods(staying ...string) {
	stays := func(pod corev1.Pod) bool {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(pod.Name, prefix) }
		return slices.Contains(w.ledger.newest(), pod.Name) || slices.ContainsFunc(staying, hasPrefix)
	}
	w.space.Await(func() error {
		if left := slices.DeleteFunc(w.space.List(""), stays); len(left) > 0 {
			return fmt.Errorf("%d due pods are left:\n%s", len(left), w.rig.Podlapse("plan", "-A").Stdout)
		}
		return nil
	})
}

// checkLogs wants one line for each delete, even where its reply was lost. Only
// a reaper that was killed with a request in flight may have missed one.
func (r *rig) checkLogs(deletions []deletion) {
	lines, terminating, lostReplies := map[string]int{}, map[string]bool{}, 0
	for _, reaper := range r.reapers {
		for line := range strings.Lines(reaper.Log()) {
			_, rest, _ := strings.Cut(line, `"uid":"`)
			uid, _, _ := strings.Cut(rest, `"`)
			terminating[uid] = terminating[uid] || strings.Contains(line, `"pod is terminating"`)
			if strings.Contains(line, `"deleted pod"`) {
				lines[uid]++
				lostReplies += strings.Count(line, `"replyLost":true`)
			}
		}
	}
	assert.Positive(r.t, lostReplies)
	var unlogged []string
	for _, d := range deletions {
		assert.LessOrEqual(r.t, lines[string(d.pod.UID)], 1, d.pod.Name)
		if lines[string(d.pod.UID)] == 0 && !terminating[string(d.pod.UID)] {
			unlogged = append(unlogged, d.pod.Name+" at "+d.At.Format(time.StampMilli))
		}
	}
	assert.LessOrEqual(r.t, len(unlogged), actors*(len(r.reapers)-1), unlogged)
}

const carelessRules = `v: 1
owners: [{group: tekton.dev, kind: TaskRun, resource: taskruns, recorded: {when: at-once}}]
`

// sabotage takes the preconditions off each delete, and the delay out of each stamp.
func sabotage(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.Method == http.MethodDelete {
		r.Body, r.ContentLength = http.NoBody, 0
	}
	next.ServeHTTP(hastyWriter{w}, r)
}

type hastyWriter struct{ http.ResponseWriter }

func (w hastyWriter) Write(data []byte) (int, error) {
	return w.ResponseWriter.Write(bytes.ReplaceAll(data, []byte(`"failed":"2s"`), []byte(`"failed":"1s"`)))
}

func (w hastyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestTheCheckerCatchesABrokenReaper(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(rules, []byte(carelessRules), 0o600))
	r.reaperFlags = []string{"--owner-rules", rules}
	r.reaperProxy.Inject(sabotage)
	r.startReaper()
	w := startWorkload(r, *seed)
	a := &actor{workload: w, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, actors))}

	want := []offence{anotherPod, early, held, unacknowledged}
	round := 0
	w.space.Await(func() error {
		round++
		a.tempt(fmt.Sprint("round-", round))
		deletions, err := readDeletions(r.auditLog, "pods")
		if err != nil {
			return err
		}
		var found offences
		w.ledger.locked(func() { found = check(deletions, w.ledger) })
		if slices.ContainsFunc(want, func(o offence) bool { return found[o] == nil }) {
			return fmt.Errorf("the checker found only %q", slices.Sorted(maps.Keys(found)))
		}
		return nil
	})
}

// tempt gives a broken reaper the offences that the workload's timing seldom does. One pod fails in plain view. While
// the reaper's watches then stall, a second is replaced and a third is held, and both fall due.
func (a *actor) tempt(name string) {
	const (
		delay = 5 * time.Second
		// The reaper has this long to see the finishes, and only the first pod is due by then.
		timeToSee = 3 * time.Second
	)
	failed := a.create(harness.Pod(a.space.Name, name+"-failed"))
	reused := a.create(harness.Pod(a.space.Name, name+"-reused", "delay="+delay.String()))
	onHold := a.create(harness.Pod(a.space.Name, name+"-held", "delay="+delay.String()))
	a.persist(func() error { return errorOf(kubelet.Fail(a.ctx, a.space.Client, failed, 1, time.Now())) })
	a.finish(reused)
	a.finish(onHold)
	time.Sleep(timeToSee)

	a.rig.reaperProxy.StallWatches(delay)
	a.annotate(onHold, "hold=true")
	a.persist(func() error { return a.space.Pods.Delete(a.ctx, reused.Name, metav1.DeleteOptions{}) })
	a.create(harness.Pod(a.space.Name, reused.Name))
	time.Sleep(delay)
}
