package runs

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
)

func TestARealJobGoesAfterItsPod(t *testing.T) {
	t.Parallel()
	s := shared.space(t, "delay=2s", "run-delay=0")
	job := s.create(harness.Job(s.Name, "report"))
	pod := s.Succeed(s.NewPodOf("report"))
	s.goes(job)
	s.Await(func() error {
		if !regexp.MustCompile(`"deleted pod".*` + string(pod.UID) + `[\s\S]*"deleted run".*"run":"Job/report","uid":"` + string(job.UID) + `.*"rule":"run-succeeded-delay"`).MatchString(shared.reaper.Log()) {
			return errors.New("the log lacks the pod, and then its run")
		}
		return nil
	})
	deletes, err := shared.reaper.Metric(`podlapse_run_deletes_total{kind="Job.batch",outcome="Succeeded"}`)
	require.NoError(t, err)
	assert.Positive(t, deletes)
}

func TestEachSortOfPodKeepsItsRunAtAnyDepth(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		finished bool
		// free lets the pod go by podlapse's own hand.
		free string
	}{
		"held":       {[]string{"hold=true"}, true, "hold=false"},
		"unarchived": {[]string{"archive=all"}, true, "archive=never"},
		"running":    {},
		"unstamped":  {finished: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shared.space(t, "delay=0", "run-delay=0")
			run, task := s.pipeline("release")
			job := s.job("nightly")
			if name == "unstamped" {
				s.Enable("false")
			}
			pods := []*corev1.Pod{s.podOf(task, "of-task", c.settings...), s.podOf(job, "of-job", c.settings...)}
			for _, pod := range pods {
				if c.finished {
					s.Succeed(pod)
				}
			}
			s.Enable("true")
			s.finishTekton(task, run)
			s.finish(job, true)
			s.stays("PodsLeft +pod of-(task|job) is still under it", run, job)
			s.stays("Owned +it belongs to PipelineRun/release", task)

			for _, pod := range pods {
				if c.free == "" {
					s.deletePod(pod)
				} else {
					s.Must(s.Annotate(pod, c.free))
				}
			}
			s.goes(run, job, task)
		})
	}
}

func TestAPodThatNoWatchHasShownKeepsItsRun(t *testing.T) {
	t.Parallel()
	r := own(t)
	s := r.space(t, "run-delay=0")
	job := s.job("late")
	var once sync.Once
	// The pod is made after the run has fallen due, and as its last check leaves.
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, s.Name+"/pods") {
			once.Do(func() {
				_, err := s.Pods.Create(t.Context(), harness.OwnedBy(job, harness.Pod(s.Name, "sudden")), metav1.CreateOptions{})
				assert.NoError(t, err)
			})
		}
		next.ServeHTTP(w, request)
	})
	s.stays("pod sudden", s.finish(job, true))

	other := r.space(t, "run-delay=0")
	r.proxy.Inject(proxy.Only(http.MethodGet, other.Name+"/pods", proxy.Bare404))
	unlisted := other.finish(other.job("unlisted"), true)
	other.stays("delete", unlisted)
	r.proxy.Inject(nil)
	other.goes(unlisted)
}

func TestAListFromBeforeARunWasDueDoesNotServeIt(t *testing.T) {
	t.Parallel()
	s := shared.space(t, "run-delay=0")
	var free, withPods []harness.Object
	for i := range 15 {
		job := s.job(fmt.Sprint("with-pod-", i))
		free = append(free, s.finish(s.job(fmt.Sprint("free-", i)), true))
		s.podOf(job, job.Name)
		withPods = append(withPods, s.finish(job, true))
	}
	s.goes(free...)
	s.stays("PodsLeft", withPods...)
}

func TestAPodBehindAnUnreadableOwnerKeepsTheRunsThatItMayBeUnder(t *testing.T) {
	t.Parallel()
	s := shared.space(t, "run-delay=0")
	run := harness.PipelineRun.New(s.Name, "release")
	s.store(run)
	between := harness.OwnedBy(run, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "between"}})
	s.store(between)
	pod := s.podOf(between, "hidden")
	s.finishTekton(run)
	s.goes(s.finish(s.job("plain"), true))
	s.stays("pod hidden", run)
	s.deletePod(pod)
	s.goes(run)
}

func TestAHoldOnARunKeepsItAndItsPods(t *testing.T) {
	t.Parallel()
	s := shared.space(t, "delay=0", "run-delay=0")
	run, task := s.pipeline("release")
	job, podless := s.job("nightly", "run-delay=never"), s.job("podless", "hold=true")
	pods := []*corev1.Pod{s.podOf(task, "of-task"), s.podOf(job, "of-job")}
	held := s.cli("hold", "pipelinerun/release", "job/nightly")
	assert.Equal(t, "pipelinerun/release held\njob/nightly held\n", held.Stdout)
	assert.Regexp(t, `^warning: podlapse keeps it and its pods, but deleting the run takes the pods.*/release\n$`, held.Stderr)
	assert.Contains(t, s.cli("hold", "taskrun/release-task").Stderr, "it goes with PipelineRun/release")
	s.stays("", run) // The reaper has seen the holds.

	pods = append(pods, s.podOf(task, "made-under-the-hold"))
	for _, pod := range pods {
		s.Succeed(pod)
	}
	s.finishTekton(task, run)
	s.finish(podless, true)
	s.stays("Held", run, podless)
	s.Stay(pods...)
	assert.Regexp(t, `of-task +Succeeded +keep .*PipelineRun/release is held`, s.cli("plan").Stdout)
	assert.Regexp(t, `(?m)^Hold: +true`, s.cli("explain", "pr/release").Stdout)
	assert.Zero(t, s.cli("prune", "pods", "--keep-younger-than=0", "--keep-complete=0", "--confirm").Code)
	s.Stay(pods...)

	require.Zero(t, s.cli("release", "pr/release", "job/nightly", "job/podless").Code)
	s.goes(run, podless)
	s.AwaitGone(pods[1])
}
