package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	podslog "podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	archiveBacklog = 1000
	smallLog       = 20_000
	largeLog       = 200_000_000
	idleFinishes   = 200
)

// archiveBench has a stand-in kubelet behind the real API server.
type archiveBench struct {
	*bench
	rig *archiving.Rig
	// client has the archiver's account.
	client *kube.Client
	// firstRead is when the node was first asked for a log, since it was last cleared.
	firstRead atomic.Pointer[time.Time]
	// served counts the whole logs since then.
	served atomic.Int64
	// peakMiB is the most that an archiver has used in save.
	peakMiB float64
}

func (b *bench) withArchive(ctx context.Context, run func(*archiveBench, context.Context) error) error {
	dir, err := os.MkdirTemp("", "podlapse-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	a := &archiveBench{bench: b}
	if a.rig, err = archiving.New(ctx, b.Cluster, dir); err != nil {
		return err
	}
	defer a.rig.Logs.Close()
	if a.client, err = clientOf(a.rig.ArchiverConfig); err != nil {
		return err
	}
	b.store.finished.Spec.NodeName = kubelet.LogNode
	b.store.failed.Spec.NodeName = kubelet.LogNode
	return run(a, ctx)
}

func (b *bench) smallPods(ctx context.Context) error {
	return b.withArchive(ctx, (*archiveBench).backlog)
}

func (b *bench) archive(ctx context.Context) error { return b.withArchive(ctx, (*archiveBench).all) }

func (a *archiveBench) all(ctx context.Context) error {
	for _, measure := range []func(context.Context) error{a.oneLargeLog, a.firstByte, a.peak} {
		if err := measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// buildLog compresses about as a build's does: few phrases, and a hash on each line.
func buildLog(size int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 1)); text.Len() < size*7/10; {
		fmt.Fprintf(&text, "compiled example.com/shop/package%03d in %4d ms, output %016x\n", random.IntN(400), random.IntN(9000), random.Uint64())
	}
	return kubelet.Timestamped(text.String())
}

func (a *archiveBench) serve(log string) {
	a.rig.Logs.Serve(func(w http.ResponseWriter, r kubelet.LogRequest) {
		a.firstRead.CompareAndSwap(nil, new(time.Now()))
		if r.Answer(w, log); !r.Tail {
			a.served.Add(1)
		}
	})
}

func archivedPolicy() stamp.Policy {
	policy := withDelay(time.Hour)
	policy.Archive = stamp.ArchiveAll
	policy.ArchiveTimeout = stamp.Never()
	return policy
}

func (a *archiveBench) archiverCommand(flags ...string) *exec.Cmd {
	flags = append(flags, clusterFlag, "--kubeconfig="+a.rig.ArchiverConfig, "--log-level=warn")
	cmd := exec.Command(a.binary+"-archiver", a.rig.Flags(flags...)...)
	cmd.Env = append(os.Environ(), archiving.S3Env()...)
	return cmd
}

// saver deals with n finished pods, and returns when it was done.
type saver func(ctx context.Context, n int) (time.Time, error)

// timed gives a contender n pods that have succeeded, and counts seconds from the first read of a log.
func (a *archiveBench) timed(ctx context.Context, name string, n int, contender saver) func() (float64, error) {
	return a.timedWith(ctx, name, n, func(int) *corev1.Pod { return a.store.finished }, contender)
}

func (a *archiveBench) timedWith(ctx context.Context, name string, n int, templateOf templates, contender saver) func() (float64, error) {
	return a.timedAfter(ctx, name, n, func() error { return a.store.addPodsLike(ctx, templateOf, 0, n, archivedPolicy()) }, contender)
}

func (a *archiveBench) timedAfter(ctx context.Context, name string, n int, addPods func() error, contender saver) func() (float64, error) {
	return func() (float64, error) {
		err := errors.Join(os.RemoveAll(filepath.Join(a.rig.Dir, archive.Root)), a.store.removePods(ctx), addPods(), a.collectGarbage(ctx))
		if err != nil {
			return 0, err
		}
		a.firstRead.Store(nil)
		a.served.Store(0)
		ended, err := contender(ctx, n)
		if err != nil {
			return 0, err
		}
		took := ended.Sub(*a.firstRead.Load()).Seconds()
		notef("%-9s %d pods in %.2f s", name, n, took)
		return took, nil
	}
}

// floor reads each log to nowhere, and makes one patch.
func (a *archiveBench) floor(ctx context.Context, n int) (time.Time, error) {
	return a.readAndPatch(ctx, n, func(pod string) error { return discard(ctx, a.logOf(pod)) })
}

// checkedFloor adds the two reads by which the archiver knows that a log is whole, and is this pod's.
func (a *archiveBench) checkedFloor(ctx context.Context, n int) (time.Time, error) {
	return a.readAndPatch(ctx, n, func(pod string) error {
		return errors.Join(discard(ctx, a.logOf(pod)), discard(ctx, a.logOf(pod).Param("tailLines", "1")), discard(ctx, a.get(pod)))
	})
}

func (a *archiveBench) get(pod string) *rest.Request {
	return a.client.Core.Get().Namespace(namespace).Resource("pods").Name(pod)
}

func (a *archiveBench) logOf(pod string) *rest.Request {
	return a.get(pod).SubResource("log").Param("timestamps", "true")
}

func discard(ctx context.Context, request *rest.Request) error {
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

func (a *archiveBench) readAndPatch(ctx context.Context, n int, read func(pod string) error) (time.Time, error) {
	var group errgroup.Group
	group.SetLimit(podslog.Workers)
	patch := harness.MetadataPatch("annotations", map[string]string{stamp.ArchivedAnnotation: "floor"})
	for i := range n {
		group.Go(func() error {
			return errors.Join(read(podName(i)), a.client.Core.Patch(types.MergePatchType).Namespace(namespace).Resource("pods").Name(podName(i)).Body(patch).Do(ctx).Error())
		})
	}
	err := group.Wait()
	return time.Now(), err
}

func (a *archiveBench) save(ctx context.Context, n int) (time.Time, error) {
	process, err := harness.Start(ctx, a.archiverCommand())
	if err != nil {
		return time.Time{}, err
	}
	defer process.Stop()
	return a.awaitBacklog(ctx, process, n)
}

func (a *archiveBench) awaitBacklog(ctx context.Context, process *harness.Process, n int) (time.Time, error) {
	// Each look at the metrics takes processor time, so they start near the end.
	err := errors.Join(wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) {
		return int(a.served.Load()) >= n, nil
	}), awaitSaved(ctx, process, n))
	ended := time.Now()
	busy, _ := process.Metric("process_cpu_seconds_total")
	notef("the archiver took %.2f s of processor time", busy)
	used, memoryErr := residentOf(process.Pid)
	a.peakMiB = max(a.peakMiB, used.peak)
	return ended, errors.Join(err, memoryErr)
}

func awaitSaved(ctx context.Context, process *harness.Process, n int) error {
	return wait.PollUntilContextTimeout(ctx, 40*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) {
		saved, err := process.Metric(`podlapse_archive_logs_total{state="saved"}`)
		return int(saved) >= n, err
	})
}

func (a *archiveBench) backlog(ctx context.Context) error {
	a.serve(buildLog(smallLog))
	took, err := alternate(a.rounds, a.timed(ctx, "floor", archiveBacklog, a.floor), a.timed(ctx, "podlapse", archiveBacklog, a.save),
		a.timed(ctx, "checked", archiveBacklog, a.checkedFloor))
	if err == nil {
		a.report.figure("backlog: the floor, pods/s", archiveBacklog/median(took[0]))
		a.report.atLeast("backlog: podlapse / the floor", medianRatio(took[0], took[1]), 0.7)
		a.report.figure("backlog: the floor with the archiver's two checks / the floor", medianRatio(took[0], took[2]))
	}
	return err
}

func (a *archiveBench) oneLargeLog(ctx context.Context) error {
	log := buildLog(largeLog)
	a.serve(log)
	compress := func() (float64, error) {
		begun := time.Now()
		compressor, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // The level is valid.
		_, err := io.Copy(compressor, struct{ io.Reader }{strings.NewReader(log)})
		return time.Since(begun).Seconds(), errors.Join(err, compressor.Close())
	}
	took, err := alternate(a.rounds, a.timed(ctx, "floor", 1, a.floor), compress, a.timed(ctx, "podlapse", 1, a.save))
	if err == nil {
		a.report.figure("archive: one large log, the floor's MB/s", float64(len(log))/1e6/median(took[0]))
		a.report.figure("archive: one large log, the compressor's MB/s", float64(len(log))/1e6/median(took[1]))
		a.report.atLeast("archive: one large log / the slower of those", max(medianRatio(took[0], took[2]), medianRatio(took[1], took[2])), 0.9)
	}
	return err
}

// firstByte runs from just before the status is written, until the node is asked.
func (a *archiveBench) firstByte(ctx context.Context) error {
	a.serve(buildLog(smallLog))
	if err := a.store.removePods(ctx); err != nil {
		return err
	}
	process, err := harness.Start(ctx, a.archiverCommand())
	if err != nil {
		return err
	}
	defer process.Stop()
	var waits []float64
	for i := range idleFinishes {
		pod, err := clone(realisticPod(namespace, ""), namespace, podName(i), archivedPolicy(), jobOf(jobName(i)))
		if pod.Spec.NodeName = kubelet.LogNode; err == nil {
			pod, err = a.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		}
		a.firstRead.Store(nil)
		finishedAt := time.Now()
		if err == nil {
			_, err = kubelet.Succeed(ctx, a.Client, pod, finishedAt)
		}
		if err != nil {
			return err
		} else if err := awaitSaved(ctx, process, i+1); err != nil {
			return err
		}
		waits = append(waits, a.firstRead.Load().Sub(finishedAt).Seconds())
	}
	a.report.atMost("archive: from a finish to the first read at p99, seconds", quantile(waits, 0.99), 0.1)
	return nil
}

// peak has every worker busy with a large log while the backlog is still whole, and then saves a tenth of it.
func (a *archiveBench) peak(ctx context.Context) error {
	small, large := buildLog(smallLog), buildLog(largeLog/5)
	a.rig.Logs.Serve(func(w http.ResponseWriter, r kubelet.LogRequest) {
		if r.Pod >= podName(500) && r.Pod < podName(500+2*podslog.Workers) {
			r.Answer(w, large)
		} else {
			r.Answer(w, small)
		}
	})
	if err := errors.Join(a.store.removePods(ctx), a.store.addPods(ctx, a.store.finished, 0, a.pods, archivedPolicy()), uncache(a.binary+"-archiver")); err != nil {
		return err
	}
	process, err := harness.Start(ctx, a.archiverCommand())
	if err != nil {
		return err
	}
	defer process.Stop()
	if err := awaitSaved(ctx, process, a.pods/10); err != nil {
		return err
	}
	used, err := residentOf(process.Pid)
	saved, _ := process.Metric("podlapse_archive_bytes_total")
	notef("%.0f MB saved by then; %.0f MiB of the peak are its program file", saved/1e6, used.file)
	a.report.atMost("archive: the archiver's peak memory, MiB", used.peak, 96)
	return err
}
