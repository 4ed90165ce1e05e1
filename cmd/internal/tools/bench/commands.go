package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// runPods is the usual size of a wide run.
	runPods = 300
	// bareWorkers make a baseline's requests.
	bareWorkers = 16
	wideJob     = "wide"
)

// commands times what people type about a wide run, at its usual size and at ten times that: first archived, and then live.
func (b *bench) commands(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		sizes := []int{runPods, 10 * runPods}
		for _, pods := range sizes {
			if err := a.fillWideRun(ctx, pods); err != nil {
				return err
			}
		}
		webhook, err := harness.Start(ctx, a.webhookCommand(a.WebhookConfig))
		if err != nil {
			return err
		}
		defer webhook.Kill()
		template, err := a.stampedPodOfWideJob(ctx)
		if err != nil {
			return err
		}
		return a.withListingsOnS3(ctx, func(ctx context.Context, s3 *distantS3, _ *harness.Process) error {
			if err := s3.upload(ctx, a.rig.Dir, func(key string) bool { return strings.HasSuffix(key, archive.CopySuffix) }); err != nil {
				return err
			}
			for _, pods := range sizes {
				if err := errors.Join(a.onArchivedRun(ctx, s3, pods), a.onLiveRun(ctx, template, pods)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// stampedPodOfWideJob has the webhook's own stamp, so that copies of it give the restamp loop no work.
func (a *archiveBench) stampedPodOfWideJob(ctx context.Context) (*corev1.Pod, error) {
	job := harness.UnmanagedJob(namespace, wideJob)
	if err := errors.Join(a.Register(ctx), a.Apply(ctx, job)); err != nil {
		return nil, err
	}
	pod := harness.OwnedBy(job, realisticPod(namespace, podName(0)))
	pod.Spec.NodeName = kubelet.LogNode
	pod, err := a.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return kubelet.Succeed(ctx, a.Client, pod, time.Now())
}

func wideNamespace(pods int) string { return fmt.Sprint("wide-", pods) }

func (a *archiveBench) fillWideRun(ctx context.Context, pods int) error {
	manifest, err := json.Marshal(realisticPod(wideNamespace(pods), podName(0)))
	if err != nil {
		return err
	}
	job := stamp.Ref{Kind: owners.Job, Name: wideJob, UID: uuid.NewUUID()}
	return a.fill(ctx, filling{
		namespace: wideNamespace(pods), pods: pods, logs: pods, logBytes: smallLog, every: time.Second, manifest: manifest, withOneJob: true,
		adjust: func(_ int, pod *archive.Record) {
			pod.Owners = []stamp.Ref{job}
			pod.Labels = map[string]string{"app": "build"}
		},
	})
}

// compare times commands beside one baseline. prepare comes before each, and may be nil.
func (a *archiveBench) compare(pods int, what string, prepare, bare func() error, commands ...string) error {
	timed := func(work func() error) func() (float64, error) {
		return func() (float64, error) {
			if prepare != nil {
				if err := prepare(); err != nil {
					return 0, err
				}
			}
			began := time.Now()
			err := work()
			return time.Since(began).Seconds(), err
		}
	}
	contenders := []func() (float64, error){timed(bare)}
	for _, args := range commands {
		contenders = append(contenders, timed(func() error { return a.mention(args, pods) }))
	}
	took, err := alternate(a.rounds, contenders...)
	if err != nil {
		return err
	}
	for i, args := range commands {
		name := strings.Join(strings.Fields(args)[:2], " ")
		notef("%s: %.2f s, beside %.2f s", args, median(took[i+1]), median(took[0]))
		a.report.figure(fmt.Sprintf("commands: %s, %d pods / %s", name, pods, what), medianRatio(took[i+1], took[0]))
	}
	return nil
}

// mention fails unless a command's output shows that it has dealt with all the pods.
func (a *archiveBench) mention(args string, pods int) error {
	fields := strings.Fields(args)
	if fields[0] != "prune" {
		fields = a.rig.ReaderArgs(fields...)
	}
	result := harness.Run(a.command(a.Kubeconfig, fields...))
	said := result.Stdout + result.Stderr
	// With no install, status has findings.
	hasFailed := result.Code != 0 && fields[0] != "status"
	namesAll := strings.Contains(said, podName(0)) && strings.Contains(said, podName(pods-1))
	if hasFailed || !namesAll && !strings.Contains(said, fmt.Sprint(pods)) {
		return fmt.Errorf("podlapse %s exited with %d: %.1000s\n%.1000s", args, result.Code, result.Stdout, result.Stderr)
	}
	return nil
}

func inParallel(n int, request func(i int) error) error {
	var requests errgroup.Group
	requests.SetLimit(bareWorkers)
	for i := range n {
		requests.Go(func() error { return request(i) })
	}
	return requests.Wait()
}

func (a *archiveBench) onArchivedRun(ctx context.Context, s3 *distantS3, pods int) error {
	b, err := s3.bucket(ctx)
	if err != nil {
		return err
	}
	var keys []string
	s3.refusesSweeps.Store(false)
	err = b.Walk(ctx, archive.Root+clusterID+"/"+wideNamespace(pods)+"_", func(object bucket.Listed) {
		if strings.HasSuffix(object.Key, archive.CopySuffix) {
			keys = append(keys, object.Key)
		}
	})
	if err != nil || len(keys) != pods+1 {
		return errors.Join(fmt.Errorf("the bucket has %d copies for %d pods", len(keys), pods), err)
	}
	readAll := func() error {
		return inParallel(len(keys), func(i int) error {
			part, err := b.Read(ctx, keys[i], 0, -1)
			if err != nil {
				return err
			}
			defer part.Close()
			_, err = io.Copy(io.Discard, part)
			return err
		})
	}
	roundTrip := func() error {
		_, err := s3.roundTrip(ctx)
		return err
	}
	in := " -n " + wideNamespace(pods)
	return errors.Join(
		a.compare(pods, "a round trip to the bucket", nil, roundTrip, "explain job/"+wideJob+in),
		a.compare(pods, "bare reads of the copies", nil, readAll, "logs job/"+wideJob+in, "logs -l=app=build"+in))
}

func (a *archiveBench) onLiveRun(ctx context.Context, template *corev1.Pod, pods int) error {
	a.serve(buildLog(smallLog))
	client := a.Client.CoreV1().Pods(namespace)
	refill := func() error {
		copyOf := func(i int) (harness.Object, error) {
			pod := template.DeepCopy()
			pod.Name = podName(i)
			pod.UID = uuid.NewUUID()
			pod.ResourceVersion = ""
			return pod, nil
		}
		err := errors.Join(a.store.removePods(ctx), a.store.add(ctx, corev1.SchemeGroupVersion.WithResource("pods"), pods, copyOf))
		return errors.Join(err, a.store.awaitCache(ctx))
	}
	list := func() error {
		_, err := client.List(ctx, metav1.ListOptions{})
		return err
	}
	afterList := func(request func(pod string) error) func() error {
		return func() error {
			return errors.Join(list(), inParallel(pods, func(i int) error { return request(podName(i)) }))
		}
	}
	read := afterList(func(pod string) error { return discard(ctx, a.logOf(pod)) })
	patch := afterList(func(pod string) error {
		hold := harness.MetadataPatch("annotations", harness.Settings("hold=true"))
		_, err := client.Patch(ctx, pod, types.MergePatchType, hold, metav1.PatchOptions{})
		return err
	})
	remove := afterList(func(pod string) error { return client.Delete(ctx, pod, metav1.DeleteOptions{}) })
	const in = " -n " + namespace
	return errors.Join(
		refill(),
		a.compare(pods, "a bare list", nil, list, "status -A", "explain job/"+wideJob+" -o wide"+in),
		a.compare(pods, "bare reads of pods/log", nil, read, "logs job/"+wideJob+in),
		a.compare(pods, "bare patches", refill, patch, "hold -l=app=build"+in),
		a.compare(pods, "bare deletes", refill, remove, "prune pods --keep-complete=0 --keep-younger-than=0s --confirm"+in))
}
