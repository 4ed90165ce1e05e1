package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

const (
	lostWithNode offence = "a line that was written over 35 s before its node vanished is missing"

	// mostLost is how much of a log may go with its node.
	mostLost = 35 * time.Second
	// nodeLife is long enough for a first update to be too old.
	nodeLife = 68 * time.Second
)

// longTask is a pod that prints until its node vanishes.
type longTask struct {
	pod *corev1.Pod
	log *kubelet.Attempt
}

// print has a pace of its own, and may fall quiet.
func (l longTask) print(random *rand.Rand, until time.Time) {
	pause := time.Duration(1+random.IntN(40)) * 50 * time.Millisecond
	if random.IntN(4) == 0 {
		until = until.Add(-nodeLife / 2)
	}
	for i := 0; time.Now().Before(until); i++ {
		l.log.Print(fmt.Sprintln(l.pod.Name, "step", i))
		if random.IntN(int(15*time.Second/pause)) == 0 {
			l.log.Rotate()
		}
		time.Sleep(pause)
	}
}

func TestANodeVanishes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withArchive()
	s := r.Space(t, "true", "archive=finished")
	vanishesAt := time.Now().Add(nodeLife)
	var tasks []longTask
	var printing sync.WaitGroup
	for i := range uint64(12) {
		pod := s.Create(archiving.AgentPod(s.Name, fmt.Sprint("long-", i)))
		task := longTask{pod: pod, log: r.archive.Logs.Start(pod, "main")}
		s.Run(pod)
		tasks = append(tasks, task)
		printing.Go(func() { task.print(rand.New(rand.NewPCG(*seed, i)), vanishesAt) })
		time.Sleep(2 * time.Second)
	}
	require.NoError(t, r.RestartAPIServer(t.Context()))
	printing.Wait()
	time.Sleep(time.Until(vanishesAt))
	require.NoError(t, r.agent.Crash(t.Context()))
	r.linkBucket(os.DevNull)
	require.NoError(t, kubelet.SetNodeReady(t.Context(), r.Client, archiving.AgentNode, corev1.ConditionUnknown))
	time.Sleep(faultTime)
	r.linkBucket(r.bucket)

	r.awaitNoOffence(func() offences {
		found := offences{}
		for _, task := range tasks {
			state, text := readSaved(r.bucket, task.pod)
			if kind := checkSurvivor(state, text, task.log.Written(), vanishesAt); kind != "" {
				found[kind] = append(found[kind], task.pod.Name)
			}
		}
		return found
	})

	require.NoError(t, kubelet.SetNodeReady(t.Context(), r.Client, archiving.AgentNode, corev1.ConditionTrue))
	r.start(r.agent, nil)
	all := &agentLogs{}
	for _, task := range tasks {
		task.log.Print("back\n").Exit()
		s.Succeed(task.pod)
		all.logs = append(all.logs, copiedLog{pod: task.pod, written: task.log.Written()})
	}
	r.awaitNoOffence(func() offences {
		found, _ := checkCopies(r.bucket, all, nil)
		return found
	})
}

func (r *rig) awaitNoOffence(check func() offences) {
	var found offences
	_ = harness.Await(r.t.Context(), func() error { // The assertion below says more.
		found = check()
		if len(found) > 0 {
			return errors.New("there are offences")
		}
		return nil
	})
	assert.Empty(r.t, found)
}

// checkSurvivor wants the start of what was written, called partial, up to the last line that is too old to be lost.
func checkSurvivor(state, text, written string, vanishedAt time.Time) offence {
	rest, isStart := strings.CutPrefix(written, text)
	firstMissing, _ := logtext.CutTime([]byte(rest))
	switch {
	case !isStart, state != "partial" && state != "":
		return falseLog
	case rest != "" && vanishedAt.Sub(firstMissing) > mostLost:
		return lostWithNode
	}
	return ""
}

func TestTheCheckerCatchesALineThatWentWithItsNode(t *testing.T) {
	const old, recent = "2026-03-01T12:00:00Z old\n", "2026-03-01T12:00:02Z recent\n"
	vanishedAt := time.Date(2026, 3, 1, 12, 0, 36, 0, time.UTC)
	assert.Empty(t, checkSurvivor("partial", old, old+recent, vanishedAt))
	assert.Equal(t, lostWithNode, checkSurvivor("", "", old+recent, vanishedAt))
	assert.Equal(t, falseLog, checkSurvivor("saved", old, old+recent, vanishedAt))
	assert.Equal(t, falseLog, checkSurvivor("partial", recent, old+recent, vanishedAt))
}
