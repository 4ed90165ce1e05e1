package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

const (
	notWhole   offence = "a log is not whole, though its node's agent ran throughout"
	undeclared offence = "a log has no record"
)

// agentLogs is what the containers on the agent's node wrote, and when the agent could not see it.
type agentLogs struct {
	mu    sync.Mutex
	logs  []copiedLog
	blind [][2]time.Time
}

type copiedLog struct {
	pod      *corev1.Pod
	written  string
	from, to time.Time
	// drained says that its files were removed at its end.
	drained bool
}

// copied rotates its log again and again on the agent's node. It then finishes, or is deleted.
func (a *actor) copied(name string) {
	from := time.Now()
	pod := a.create(archiving.AgentPod(a.space.Name, name, "archive=all", "delay=0s"))
	log := a.rig.archive.Logs.Start(pod, "main").Pass(time.Minute)
	a.persist(func() error { return errorOf(kubelet.Run(a.ctx, a.space.Client, pod, pod.CreationTimestamp.Time)) })
	// A kubelet first rotates after ten seconds. An agent that came later than that would rightly doubt the log's start.
	time.Sleep(time.Second)
	for i := range 1 + a.random.IntN(7) {
		log.Print(fmt.Sprintln(name, "file", i), "split ").Rotate().Print("across\n")
		time.Sleep(time.Second / 2)
	}
	drained := a.random.IntN(2) == 0
	if drained {
		a.persist(func() error { return a.space.Pods.Delete(a.ctx, name, metav1.DeleteOptions{}) })
		log.Print("stopping\n").Remove()
	}
	log.Exit()
	a.finish(pod)
	if drained {
		a.persist(func() error { return a.space.Pods.Delete(a.ctx, name, *metav1.NewDeleteOptions(0)) })
	}
	all := &a.rig.agentLogs
	all.mu.Lock()
	defer all.mu.Unlock()
	// A pod that was made while the webhook could not stamp it is unknown to the agent until the backfill.
	if podstate.Asks(pod) {
		all.logs = append(all.logs, copiedLog{pod: pod, written: log.Written(), from: from, to: time.Now(), drained: drained})
	}
}

// whileBlind is for a fault in which the agent may miss a file, and for lasts afterwards.
func (r *rig) whileBlind(lasts time.Duration, fault func()) {
	from := time.Now()
	fault()
	r.agentLogs.mu.Lock()
	defer r.agentLogs.mu.Unlock()
	r.agentLogs.blind = append(r.agentLogs.blind, [2]time.Time{from, time.Now().Add(lasts)})
}

// watchIsBack is the longest pause of a watch that has failed.
const watchIsBack = 12 * time.Second

var agentFaults = []fault{
	{"the agent is killed", func(r *rig, _ *workload) {
		r.whileBlind(0, func() {
			require.NoError(r.t, r.agent.Crash(r.t.Context()))
			time.Sleep(faultTime)
			r.start(r.agent, nil)
		})
	}},
	{"the agent is frozen", func(r *rig, _ *workload) {
		r.whileBlind(0, func() { r.agent.Freeze(func() { time.Sleep(faultTime) }) })
	}},
	{"the agent is upgraded", func(r *rig, _ *workload) {
		r.whileBlind(0, func() {
			old := r.agent
			r.agent = r.start(r.archive.NewAgent(r.t.Context(), ""))
			require.NoError(r.t, old.Delete(r.t.Context()))
		})
	}},
}

func (r *rig) checkAgentLogs(off [][2]time.Time) {
	var whole int
	r.awaitNoOffence(func() (found offences) {
		found, whole = checkCopies(r.bucket, &r.agentLogs, off)
		return found
	})
	assert.Greater(r.t, whole, 10, "too few logs from the agent to show anything")
	r.t.Logf("%d of the %d logs on the agent's node are whole", whole, len(r.agentLogs.logs))
}

// checkCopies wants each log whole, or else its gap declared. While a namespace is off, its pods lose their stamps.
func checkCopies(bucket string, all *agentLogs, off [][2]time.Time) (found offences, whole int) {
	found = offences{}
	for _, log := range all.logs {
		state, text := readSaved(bucket, log.pod)
		wasBlind := slices.ContainsFunc(slices.Concat(all.blind, off), func(span [2]time.Time) bool {
			return log.from.Before(span[1].Add(time.Second)) && log.to.After(span[0].Add(-offWithin))
		})
		switch {
		case state == "saved" && text == log.written:
			whole++
		case state == "saved", state == damaged:
			found[falseLog] = append(found[falseLog], fmt.Sprintf("%s has %q of %q", log.pod.Name, text, log.written))
		case !wasBlind:
			found[notWhole] = append(found[notWhole], fmt.Sprintf("%s from %s is %q", log.pod.Name, log.from.Format(time.StampMilli), state))
		case state == "" && !log.drained:
			found[undeclared] = append(found[undeclared], log.pod.Name)
		case !log.drained && !strings.HasSuffix(text, "across\n"):
			found[lostBytes] = append(found[lostBytes], log.pod.Name)
		}
	}
	return found, whole
}

func TestTheCheckerCatchesAGapThatTheAgentHadNoCauseFor(t *testing.T) {
	bucket, pod := t.TempDir(), harness.Pod("ci", "build")
	pod.UID = "1"
	at := time.Now()
	all := &agentLogs{logs: []copiedLog{{pod: pod, written: "T one\nT across\n", from: at, to: at.Add(time.Second)}}}
	kinds := func(state, text string) []offence {
		writeSaved(t, bucket, state, text)
		found, _ := checkCopies(bucket, all, nil)
		return slices.Collect(maps.Keys(found))
	}
	assert.Empty(t, kinds("saved", "T one\nT across\n"))
	assert.Equal(t, []offence{notWhole}, kinds("partial", "T across\n"))
	all.blind = [][2]time.Time{{at, at.Add(time.Millisecond)}}
	assert.Empty(t, kinds("partial", "T across\n"))
	assert.Equal(t, []offence{falseLog}, kinds("saved", "T across\n"))
	assert.Equal(t, []offence{lostBytes}, kinds("partial", "T one\n"))
}
