package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	controllerLag  = 500 * time.Millisecond
	reconcileEvery = 100 * time.Millisecond
)

// laggingCache shows a run as it was controllerLag ago. It polls, since the lag of
// a real informer has no bound while the API server is away.
type laggingCache struct{ snapshots []snapshot }

type snapshot struct {
	at  time.Time
	run *unstructured.Unstructured
}

func (c *laggingCache) view() (newest snapshot) {
	for _, s := range c.snapshots {
		if time.Since(s.at) >= controllerLag {
			newest = s
		}
	}
	return newest
}

func (s snapshot) tooOld() bool { return time.Since(s.at) > 2*controllerLag }

// ofLaggingController behaves as Tekton does, until its own cache shows the run finished. It finds its pod by name alone.
func (a *actor) ofLaggingController(name string) {
	a.taskRuns.RLock()
	defer a.taskRuns.RUnlock()
	a.applyWhileLocked(harness.TaskRun.New(a.space.Name, name))
	runs, cache, made := a.rig.Dynamic.Resource(harness.TaskRun.Resource()).Namespace(a.space.Name), laggingCache{}, false
	// A conflict or an outage is mended by the next round.
	update := func(run *unstructured.Unstructured) {
		if _, err := runs.Update(a.ctx, run, metav1.UpdateOptions{}); err != nil && strings.Contains(err.Error(), "podlapse") {
			a.ledger.refused(err)
		}
	}
	for ; a.ctx.Err() == nil; time.Sleep(reconcileEvery) {
		at := time.Now()
		if run, err := runs.Get(a.ctx, name, metav1.GetOptions{}); err == nil {
			cache.snapshots = append(cache.snapshots, snapshot{at, run})
		}
		seen := cache.view()
		existing, err := a.space.Pods.Get(a.ctx, name, metav1.GetOptions{})
		switch run := seen.run.DeepCopy(); {
		case seen.tooOld():
		case run.Object["status"] != nil:
			return
		case len(run.GetAnnotations()) == 0:
			run.SetAnnotations(harness.Settings("delay=0s"))
			update(run)
		case apierrors.IsNotFound(err):
			if made {
				a.ledger.repeated(name)
			}
			pod := harness.OwnedBy(run, harness.Pod(a.space.Name, name))
			pod.Annotations, made = run.GetAnnotations(), true
			a.finish(a.create(pod))
		case err == nil:
			if !metav1.IsControlledBy(existing, run) {
				a.ledger.locked(func() { a.ledger.borrowed = append(a.ledger.borrowed, name) })
			}
			a.ledger.releaseTaskRun(name)
			run.Object["status"] = harness.WithTektonStatus(run, metav1.ConditionTrue, time.Now()).Object["status"]
			update(run)
		}
	}
}

// comesBack holds a run's pod, deletes the run, and runs one of the same name. It needs the garbage collector.
func (a *actor) comesBack(name string) {
	first := a.applyTaskRun(harness.TaskRun.New(a.space.Name, name))
	a.finish(a.create(harness.OwnedBy(first, harness.Pod(a.space.Name, name, "hold=true"))))
	a.pause()
	runs := a.rig.Dynamic.Resource(harness.TaskRun.Resource()).Namespace(a.space.Name)
	a.persist(func() error { return runs.Delete(a.ctx, name, metav1.DeleteOptions{}) })
	a.persist(func() error {
		pod, err := a.space.Pods.Get(a.ctx, name, metav1.GetOptions{})
		if err == nil && metav1.IsControlledBy(pod, first) {
			return errors.New("the garbage collector has yet to see to the pod")
		}
		return err
	})
	a.ofLaggingController(name)
}

func TestTheCheckerCatchesAHeldPodThatOutlivesARunWhoseNameComesBack(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	const careless = "v: 1\nowners: [{group: tekton.dev, kind: TaskRun, resource: taskruns, recorded: {when: at-once}, podNames: generated}]"
	require.NoError(t, os.WriteFile(rules, []byte(careless), 0o600))
	r := newBareRig(t)
	r.startWebhook("--owner-rules", rules)
	r.startGarbageCollector()
	w := &workload{rig: r, space: r.Space(t, "true"), ledger: newLedger()}
	a := &actor{workload: w, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, 0))}
	tasks := 0
	a.space.Await(func() error {
		tasks++
		a.comesBack(fmt.Sprint("task-", tasks))
		if check(nil, a.ledger)[tookOldPod] == nil {
			return errors.New("no run has taken an old pod")
		}
		return nil
	})
}

func TestWithNoGraceALaggingControllerRunsATaskTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.reaperFlags = []string{harness.GraceFlag(t, 0)}
	r.startReaper()
	a := &actor{workload: &workload{rig: r, space: r.Space(t, "true"), ledger: newLedger()}, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, 0))}
	tasks := 0
	a.space.Await(func() error {
		tasks++
		if a.ofLaggingController(fmt.Sprint("task-", tasks)); check(nil, a.ledger)[ranTwice] == nil {
			return errors.New("no task has run twice")
		}
		return nil
	})
}
