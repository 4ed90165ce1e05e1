package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/reaper"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// runBench has one finished Job, which the API server made, to copy.
type runBench struct {
	*bench
	job *batchv1.Job
}

// finishedJob returns one that the API server has made, and no longer has.
func (b *bench) finishedJob(ctx context.Context) (*batchv1.Job, error) {
	job, jobs := harness.Job(namespace, "template"), b.Client.BatchV1().Jobs(namespace)
	job.Spec.Template.Spec = realisticPod(namespace, "").Spec
	job, err := jobs.Create(ctx, job, metav1.CreateOptions{})
	if err == nil {
		job, err = jobs.UpdateStatus(ctx, harness.FinishedJob(job, true, time.Now()), metav1.UpdateOptions{})
	}
	return job, errors.Join(err, jobs.Delete(ctx, "template", inBackground))
}

func (b *bench) runs(ctx context.Context) error {
	job, err := b.finishedJob(ctx)
	if err := errors.Join(err, b.EnableRuns(ctx)); err != nil {
		return err
	}
	r := &runBench{b, job}
	for _, measure := range []func(context.Context) error{r.drainJobs, r.requestsPerRun, r.peaks, r.heap} {
		if err := measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

var inBackground = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

func stampRun(kind stamp.Kind, run metav1.Object, delay time.Duration) error {
	from := stamp.NewSources(map[stamp.Key]stamp.Source{stamp.KeyRunSucceededDelay: "Namespace/bench", stamp.KeyRunFailedDelay: "Namespace/bench"})
	s := &stamp.Stamp{
		Namespace: run.GetNamespace(),
		Subject:   stamp.Subject{Ref: stamp.Ref{Kind: kind, UID: run.GetUID()}},
		Policy:    stamp.Policy{Delay: stamp.Delays{Succeeded: stamp.After(delay), Failed: stamp.After(delay)}, From: from},
		Owner:     stamp.Owner{Eligible: true},
	}
	s.NamespaceSettings = stamp.NamespaceDigest(harness.Namespace(namespace, "true"))
	return s.SetOn(run)
}

// addJobs gives each Job both a stamp and a TTL, so that every contender gets the same objects.
func (r *runBench) addJobs(ctx context.Context, n int, delay time.Duration) error {
	err := r.store.add(ctx, harness.Jobs.Resource(), n, func(i int) (harness.Object, error) {
		job := r.job.DeepCopy()
		job.Name, job.UID, job.ResourceVersion, job.Spec.TTLSecondsAfterFinished = jobName(i), uuid.NewUUID(), "", new(int32(delay.Seconds()))
		return job, stampRun(owners.Job, job, delay)
	})
	return errors.Join(err, harness.Await(ctx, func() error {
		_, err := r.Client.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{LabelSelector: "absent"})
		return err
	}))
}

func (r *runBench) startTTL(ctx context.Context) (*controlplane.ControllerManager, error) {
	return r.StartControllerManager(ctx, "--controllers=ttl-after-finished-controller", "--kube-api-qps=500", "--kube-api-burst=100")
}

// unwritten counts a Job as gone at its first write. The TTL controller deletes in the
// foreground, and the garbage collector's part in that is not held against it.
func (r *runBench) unwritten(n int) counter {
	first := 0
	return func(ctx context.Context) (int, error) {
		_, revision, err := r.store.count(ctx, "jobs")
		// The first few writes may be the controller manager's own.
		if first = cmp.Or(first, revision); revision-first < n/20 {
			return n, err
		}
		return n - (revision - first), err
	}
}

func (r *runBench) drainJobs(ctx context.Context) error {
	contender := func(name string, n int, start deleter) func() (float64, error) {
		return func() (float64, error) {
			if err := r.addJobs(ctx, n, 0); err != nil {
				return 0, err
			}
			left := r.store.counter("jobs")
			if name == "TTL" {
				left = r.unwritten(n)
			}
			rate, err := r.rateOf(ctx, left, n, start)
			notef("%-9s %5d Jobs, %4.0f/s", name, n, rate)
			return rate, err
		}
	}
	floor := func(ctx context.Context) (func(), error) {
		return r.deleteBacklog(func(client *kube.Client, i int) error {
			return client.Core.Delete().AbsPath("/apis/batch/v1").Namespace(namespace).Resource("jobs").Name(jobName(i)).Body(&inBackground).Do(ctx).Error()
		})
	}
	reaper := func(context.Context) (func(), error) { return r.launchUnlimited("--runs") }
	ttl := func(ctx context.Context) (func(), error) {
		manager, err := r.startTTL(ctx)
		return func() { manager.Stop() }, err
	}
	rates, err := alternate(r.rounds, contender("floor", backlog, floor), contender("podlapse", backlog, reaper), contender("TTL", backlog, ttl))
	if err != nil {
		return err
	}
	r.report.figure("runs: the floor, Jobs/s", median(rates[0]))
	r.report.atLeast("runs: podlapse / the floor", medianRatio(rates[1], rates[0]), 0.9)
	r.report.atLeast("runs: podlapse / the TTL controller", medianRatio(rates[1], rates[2]), 1)
	many, err := contender("podlapse", 10*backlog, reaper)()
	r.report.atMost("runs: time for each of 20,000 / of 2,000", median(rates[1])/many, 2)
	return err
}

func (r *runBench) requestsPerRun(ctx context.Context) error {
	counter, err := proxy.Start(r.ReaperConfig)
	if err != nil {
		return err
	}
	defer counter.Close()
	if err := r.addJobs(ctx, backlog, 0); err != nil {
		return err
	}
	// At the default rate limit deletes come singly, and so share the fewest lists.
	reaper, err := r.startReaper(ctx, counter.Kubeconfig, "--runs")
	if err != nil {
		return err
	}
	defer reaper.Stop()
	_, _, err = r.store.counter("jobs").await(ctx, 0)
	r.report.atMost("runs: API requests for each deleted run", float64(len(counter.Requests()))/backlog, 2.1)
	return err
}

func (r *runBench) peaks(ctx context.Context) error {
	if err := r.addJobs(ctx, r.pods, time.Hour); err != nil {
		return err
	}
	ttl, err := managerPeak(func() (*controlplane.ControllerManager, error) {
		return r.startTTL(ctx)
	})
	if err != nil {
		return err
	}
	reaper, err := r.startUncached(ctx, r.command(r.ReaperConfig, "reaper", "--runs"), streaming)
	if err != nil {
		return err
	}
	defer reaper.Stop()
	if err := harness.Await(ctx, func() error {
		if tracked, err := reaper.Metric(`podlapse_tracked_runs{reason="Delay"}`); err != nil || int(tracked) != r.pods {
			time.Sleep(time.Second)
			return fmt.Errorf("the reaper tracks %v runs (error: %w)", tracked, err)
		}
		return nil
	}); err != nil {
		return err
	}
	used, err := steadyPeak(reaper.Pid)
	r.report.figure("runs: the TTL controller's peak memory, MiB", ttl.peak)
	r.report.atMost("runs: the reaper's peak memory / the TTL controller's", used.peak/ttl.peak, 0.25)
	return err
}

func (r *runBench) heap(ctx context.Context) error {
	bytes, err := heapPerWorkflow(ctx, backlog)
	r.report.atMost("runs: heap for each Workflow with 100 KB of status, bytes", bytes, 1024)
	return err
}

// workflowFeed hands out the sink for Workflows. No run of it falls due.
type workflowFeed struct {
	memoryCluster
	sink chan kube.Sink
}

const workflow stamp.Kind = "Workflow.argoproj.io"

func (f workflowFeed) Follow(ctx context.Context, q kube.Query, sink kube.Sink) {
	if q.Kind == kube.Namespace {
		f.memoryCluster.Follow(ctx, q, sink)
		return
	}
	sink.Synced()
	if q.Kind == workflow {
		f.sink <- sink
	}
}

func heapPerWorkflow(ctx context.Context, n int) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	feed := workflowFeed{sink: make(chan kube.Sink, 1)}
	r := reaper.New(reaper.Config{Cluster: feed, Runs: true, Rules: owners.Builtin(), Leading: leading, Log: slog.New(slog.DiscardHandler)})
	running.Go(func() { r.Run(ctx) })
	sink, before := <-feed.sink, liveHeap()
	for i := range n {
		run := harness.WithStatus(harness.Workflow.New(namespace, jobName(i)), map[string]any{
			"phase": "Succeeded", "finishedAt": time.Now().Format(time.RFC3339), "compressedNodes": strings.Repeat("x", 100_000),
		})
		run.SetUID(uuid.NewUUID())
		run.SetResourceVersion(strconv.Itoa(1e8 + i))
		run.SetLabels(map[string]string{"workflows.argoproj.io/completed": "true", "workflows.argoproj.io/workflow-template": "build"})
		if err := stampRun(workflow, run, time.Hour); err != nil {
			return 0, err
		}
		sink.Put(run)
	}
	return (liveHeap() - before) / float64(n), nil
}
