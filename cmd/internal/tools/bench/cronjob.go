package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

const (
	runsPerSecond = 10
	// cronRuns last for long enough to have the journal folded.
	cronRuns = 1200
	cronLog  = 1000

	maxWritesForARun = 2.5
)

// cronRun is a Job of a CronJob, and its pod.
type cronRun struct {
	job *batchv1.Job
	pod *corev1.Pod
}

// writes counts the requests to S3 that a CronJob's runs take.
func (b *bench) writes(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		return withS3(ctx, func(s3 *distantS3) error {
			if err := a.saveCronRuns(ctx, time.Second/runsPerSecond, s3.flag()); err != nil {
				return err
			}
			forEachRun := float64(s3.puts.Load()) / cronRuns
			a.report.atMost("writes: for a CronJob's pod and its Job, at ten runs a second", forEachRun, maxWritesForARun)
			a.report.figure("writes: lists for each such run", float64(s3.lists.Load())/cronRuns)
			a.report.figure("writes: reads for each such run", float64(s3.gets.Load())/cronRuns)
			return nil
		})
	})
}

// volume measures the room that the same runs take in a folder.
func (b *bench) volume(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := errors.Join(a.saveCronRuns(ctx, 0), a.fold(ctx)); err != nil {
			return err
		}
		inodes, bytes, err := roomOf(filepath.Join(a.rig.Dir, archive.Root))
		a.report.atMost("volume: inodes for a CronJob's pod and its Job", float64(inodes)/cronRuns, 3)
		a.report.atMost("volume: disk for each such run, KiB", float64(bytes)/1024/cronRuns, 16)
		return err
	})
}

// roomOf counts as du does, with the folders.
func roomOf(dir string) (inodes, bytes int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		stat, ok := info.Sys().(*syscall.Stat_t)
		if !ok {
			return os.ErrInvalid
		}
		inodes++
		bytes += stat.Blocks * 512
		return nil
	})
	return inodes, bytes, err
}

// saveCronRuns has an archiver see each run end: first its pod, and then its Job.
func (a *archiveBench) saveCronRuns(ctx context.Context, every time.Duration, flags ...string) error {
	a.serve(buildLog(cronLog))
	runs, err := a.planCronRuns(ctx)
	if err != nil {
		return err
	}
	process, err := harness.Start(ctx, a.archiverCommand(flags...))
	if err != nil {
		return err
	}
	defer process.Stop()
	if err := awaitIdle(ctx, process); err != nil {
		return err
	}
	if err := a.startCronRuns(ctx, runs); err != nil {
		return err
	}
	var ends errgroup.Group
	ends.SetLimit(16)
	begun := time.Now()
	for i, run := range runs {
		time.Sleep(time.Until(begun.Add(time.Duration(i) * every)))
		ends.Go(func() error { return a.finishCronRun(ctx, run) })
	}
	if err := ends.Wait(); err != nil {
		return err
	}
	ended := time.Now()
	err = errors.Join(awaitSaved(ctx, process, cronRuns), awaitMetric(ctx, process, "podlapse_archive_runs_total", cronRuns))
	notef("%.1f runs ended in a second, and the last was saved %.1f s later", cronRuns/ended.Sub(begun).Seconds(), time.Since(ended).Seconds())
	if log := process.Log(); log != "" {
		notef("the archiver logged:\n%.3000s", log)
	}
	return err
}

func (a *archiveBench) finishCronRun(ctx context.Context, run cronRun) error {
	if _, err := kubelet.Succeed(ctx, a.Client, run.pod, time.Now()); err != nil {
		return err
	}
	_, err := a.Client.BatchV1().Jobs(namespace).UpdateStatus(ctx, harness.FinishedJob(run.job, true, time.Now()), metav1.UpdateOptions{})
	return err
}

// planCronRuns stores only the Events that Kubernetes would give them.
func (a *archiveBench) planCronRuns(ctx context.Context) ([]cronRun, error) {
	job, jobs := harness.Job(namespace, "template"), a.Client.BatchV1().Jobs(namespace)
	job.Spec.Template.Spec = realisticPod(namespace, "").Spec
	job, err := jobs.Create(ctx, job, metav1.CreateOptions{})
	if err := errors.Join(err, jobs.Delete(ctx, "template", inBackground)); err != nil {
		return nil, err
	}
	cronJob := ownerReference("batch/v1", "CronJob", "build-and-test")
	runs := make([]cronRun, cronRuns)
	var events []harness.Object
	for i := range runs {
		runs[i], err = a.newCronRun(job, cronJob, i)
		if err != nil {
			return nil, err
		}
		for _, reason := range []string{"Scheduled", "Pulled", "Created", "Started"} {
			events = append(events, eventOf("v1", "Pod", runs[i].pod, reason))
		}
		for _, reason := range []string{"SuccessfulCreate", "Completed"} {
			events = append(events, eventOf("batch/v1", "Job", runs[i].job, reason))
		}
	}
	resource := corev1.SchemeGroupVersion.WithResource("events")
	return runs, a.store.add(ctx, resource, len(events), func(i int) (harness.Object, error) { return events[i], nil })
}

// startCronRuns comes after the archiver's start, since that looks for an earlier copy of any run that it has not seen begin.
// Each has its own transaction: a watch that resumes skips the rest of one.
func (a *archiveBench) startCronRuns(ctx context.Context, runs []cronRun) error {
	for _, run := range runs {
		run.job.CreationTimestamp = metav1.Now()
		run.pod.CreationTimestamp = run.job.CreationTimestamp
		if err := errors.Join(
			a.store.add(ctx, harness.Jobs.Resource(), 1, func(int) (harness.Object, error) { return run.job, nil }),
			a.store.add(ctx, corev1.SchemeGroupVersion.WithResource("pods"), 1, func(int) (harness.Object, error) { return run.pod, nil }),
		); err != nil {
			return err
		}
	}
	return a.store.awaitCache(ctx)
}

func (a *archiveBench) newCronRun(template *batchv1.Job, cronJob metav1.OwnerReference, i int) (cronRun, error) {
	owner := ownerReference("batch/v1", "Job", jobName(i))
	job := template.DeepCopy()
	job.Name, job.UID, job.ResourceVersion, job.OwnerReferences = owner.Name, owner.UID, "", []metav1.OwnerReference{cronJob}
	pod, err := clone(a.store.running, namespace, podName(i), archivedPolicy(), owner)
	if err != nil {
		return cronRun{}, err
	}
	pod.Spec.NodeName = kubelet.LogNode
	return cronRun{job: job, pod: pod}, nil
}

func eventOf(apiVersion, kind string, object metav1.Object, reason string) *corev1.Event {
	now, name := metav1.Now(), object.GetName()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: name + "." + reason, UID: uuid.NewUUID()},
		InvolvedObject: corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name, UID: object.GetUID()},
		Type:           corev1.EventTypeNormal, Reason: reason, Source: corev1.EventSource{Component: "kubelet", Host: nodeName},
		Message:        fmt.Sprintf(`%s %s with image "example.com/shop/build:1.4"`, reason, name),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}
