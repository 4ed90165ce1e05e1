package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	usualPods = 20_000
	// memoryRounds is few, since memory varies little.
	memoryRounds = 3
	// The chart's defaults.
	requestMiB, limitMiB = 64, 256
	webhookCreates       = 1000
)

// The feature gates that choose how a client lists.
const streaming, paging = "WatchListClient=true", "WatchListClient=false"

// memory compares peak resident memory, start-up included, with no pod due.
func (b *bench) memory(ctx context.Context) error {
	if err := errors.Join(
		b.store.addPods(ctx, b.store.finished, 0, b.pods/2, withDelay(time.Hour)),
		b.store.addPods(ctx, b.store.running, b.pods/2, b.pods, withDelay(time.Hour)),
	); err != nil {
		return err
	}
	rounds, err := alternate(min(b.rounds, memoryRounds),
		func() (resident, error) { return b.podGCPeak(ctx, streaming) },
		func() (resident, error) { return b.reaperPeak(ctx, streaming) },
		func() (resident, error) { return b.reaperPeak(ctx, paging) },
		func() (resident, error) { return b.podGCPeak(ctx, paging) })
	if err != nil {
		return err
	}
	peaks, private := column(rounds, func(r resident) float64 { return r.peak }), column(rounds, resident.private)
	notef("MiB of pod GC and reaper, then of reaper and pod GC without streaming: peak %.1f, private %.1f", peaks, private)
	b.report.figure("memory: pod GC, MiB", median(peaks[0]))
	b.report.figure("memory: reaper, MiB", median(peaks[1]))
	b.report.atMost("memory: reaper / pod GC", medianRatio(peaks[1], peaks[0]), 1.0/8)
	b.report.atMost("memory: reaper without streaming lists / pod GC", medianRatio(peaks[2], peaks[0]), 1.0/8)
	b.report.figure("memory: pod GC without streaming lists, MiB", median(peaks[3]))
	b.report.figure("memory: reaper / pod GC, both without streaming lists", medianRatio(peaks[2], peaks[3]))
	b.report.figure("memory: reaper's program file, MiB", median(peaks[1])-median(private[1]))
	b.report.figure("memory: reaper / pod GC, without the program files", medianRatio(private[1], private[0]))
	for _, args := range []string{"plan -A -o json", "restamp -A --stale", "prune pods -A --orphans"} {
		peak, err := b.commandPeak(args)
		if err != nil {
			return err
		}
		b.report.atMost("memory: podlapse "+args+", MiB", peak, b.boundMiB())
	}
	if err := b.webhookMemory(ctx); err != nil {
		return err
	}
	return b.namespaceMemory(ctx)
}

// boundMiB is for the peaks that have no peer.
func (b *bench) boundMiB() float64 {
	if b.pods > usualPods {
		return limitMiB
	}
	return requestMiB
}

func (b *bench) podGCPeak(ctx context.Context, gate string) (resident, error) {
	return managerPeak(func() (*controlplane.ControllerManager, error) {
		return b.startPodGC(ctx, 10*b.pods, "--feature-gates="+gate)
	})
}

func managerPeak(start func() (*controlplane.ControllerManager, error)) (resident, error) {
	program, err := controlplane.Tool("kube-controller-manager")
	if err != nil {
		return resident{}, err
	}
	if err := uncache(program); err != nil {
		return resident{}, err
	}
	manager, err := start()
	if err != nil {
		return resident{}, err
	}
	defer manager.Stop()
	return steadyPeak(manager.Pid)
}

func (b *bench) startUncached(ctx context.Context, cmd *exec.Cmd, gate string) (*harness.Process, error) {
	if err := errors.Join(uncache(b.binary), uncache(b.server())); err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), "KUBE_FEATURE_"+gate)
	return harness.Start(ctx, cmd)
}

func (b *bench) reaperPeak(ctx context.Context, gate string) (resident, error) {
	reaper, err := b.startUncached(ctx, b.command(b.ReaperConfig, "reaper"), gate)
	if err != nil {
		return resident{}, err
	}
	defer reaper.Stop()
	if tracked, err := reaper.Metric(`podlapse_tracked_pods{reason="Delay"}`); err != nil || int(tracked) != b.pods/2 {
		return resident{}, fmt.Errorf("the reaper tracks %v pods (error: %w)", tracked, err)
	}
	return steadyPeak(reaper.Pid)
}

// commandPeak samples, since the peak in a child's exit status starts at its parent's.
func (b *bench) commandPeak(args string) (peak float64, err error) {
	cmd := b.command(b.Kubeconfig, strings.Fields(args)...)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				return 0, fmt.Errorf("podlapse %s: %w", args, err)
			}
			return peak, nil
		case <-time.After(5 * time.Millisecond):
			if now, err := residentOf(cmd.Process.Pid); err == nil {
				peak = now.peak
			}
		}
	}
}

// webhookMemory has the webhook cache a CronJob's many Jobs.
func (b *bench) webhookMemory(ctx context.Context) error {
	job, err := b.cronJobRun(ctx)
	if err != nil {
		return err
	}
	job.Spec.Template.Spec = realisticPod(namespace, "").Spec
	err = b.store.add(ctx, batchv1.SchemeGroupVersion.WithResource("jobs"), b.pods, func(i int) (harness.Object, error) {
		other := job.DeepCopy()
		other.Name, other.UID, other.ResourceVersion = jobName(i), jobOf(jobName(i)).UID, ""
		return other, nil
	})
	if err != nil {
		return err
	}
	if err := b.Apply(ctx, anothersLease()); err != nil {
		return err
	}
	for _, gate := range []string{streaming, paging} {
		used, err := b.webhookPeak(ctx, job, gate, "--leader-elect")
		if err != nil {
			return err
		}
		b.report.atMost(fmt.Sprintf("memory: webhook with %d Jobs and %s, MiB", b.pods, gate), used.peak, b.boundMiB())
	}
	// Every stored pod differs from today's settings, so all of them wait in the loop's queue, as after an upgrade.
	used, err := b.webhookPeak(ctx, job, streaming)
	b.report.atMost(fmt.Sprintf("memory: the leading webhook, with %d pods too, MiB", b.pods), used.peak, limitMiB)
	return err
}

func anothersLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.InstallNamespace, Name: stamp.WebhookLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
}

func (b *bench) webhookPeak(ctx context.Context, job *batchv1.Job, gate string, flags ...string) (resident, error) {
	webhook, err := b.startUncached(ctx, b.webhookCommand(b.WebhookConfig, flags...), gate)
	if err != nil {
		return resident{}, err
	}
	defer webhook.Kill()
	if err := b.Register(ctx); err != nil {
		return resident{}, err
	}
	if _, err := b.createPods(ctx, job, webhookCreates); err != nil {
		return resident{}, err
	}
	return steadyPeak(webhook.Pid)
}
