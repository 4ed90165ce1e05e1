package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// alerts has a control plane for each measure.
func (b *bench) alerts(ctx context.Context) error {
	if err := b.withArchive(ctx, (*archiveBench).saveWhileAlerting); err != nil {
		return err
	}
	var seconds []float64
	for _, teams := range []int{fewTeams, manyTeams} {
		err := onNewPlane(ctx, b.options, b.report, func(other *bench, ctx context.Context) error {
			return other.withPlatform(ctx, teams, func(p *platform) error {
				return withAlertmanager(ctx, func(url string) error {
					took, err := p.takeOverAlerts(ctx, url)
					seconds = append(seconds, took)
					return err
				})
			})
		})
		if err != nil {
			return err
		}
	}
	b.report.figure("alerts: from a start until 2,000 namespaces' alerts are sent, s", seconds[1])
	b.report.atMost("alerts: the same, 2,000 / 200", seconds[1]/seconds[0], manyTeams/fewTeams)
	return nil
}

// saveWhileAlerting gives each failure an alert of its own, which is the most work.
func (a *archiveBench) saveWhileAlerting(ctx context.Context) error {
	a.serve(buildLog(smallLog) + kubelet.Timestamped(compilerError+"\n"+makeError+"\n"))
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer silent.Close()
	return withAlertmanager(ctx, func(url string) error {
		addPods := func() error { return a.addLonePods(ctx, archiveBacklog) }
		took, err := alternate(a.rounds,
			a.timedAfter(ctx, "off", archiveBacklog, addPods, a.save),
			a.timedAfter(ctx, "answers", archiveBacklog, addPods, a.saveAndAlert(url)),
			a.timedAfter(ctx, "hangs", archiveBacklog, addPods, a.saveAndAlert("http://"+silent.Addr().String())))
		if err == nil {
			a.report.figure("alerts: time to save with 200 new alerts / with alerts off", medianRatio(took[1], took[0]))
			a.report.atMost("alerts: the same with an Alertmanager that hangs / that answers", medianRatio(took[2], took[1]), 1.1)
		}
		return err
	})
}

func (a *archiveBench) saveAndAlert(url string) saver {
	return func(ctx context.Context, n int) (time.Time, error) {
		process, err := harness.Start(ctx, a.archiverCommand("--alertmanager-url="+url))
		if err != nil {
			return time.Time{}, err
		}
		defer process.Stop()
		ended, err := a.awaitBacklog(ctx, process, n)
		return ended, errors.Join(err, awaitSeries(ctx, process, "podlapse_archive_open_alerts", n/failEvery))
	}
}

// withAlertmanager starts the real one, which tells no one.
func withAlertmanager(ctx context.Context, run func(url string) error) error {
	dir, err := os.MkdirTemp("", "podlapse-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	const config = "{route: {receiver: none}, receivers: [{name: none}]}"
	alertmanager, err := archiving.NewAlertmanager(dir, map[string]string{"alertmanager.yml": config})
	if err != nil {
		return err
	}
	defer alertmanager.Stop()
	if err := alertmanager.Start(ctx); err != nil {
		return err
	}
	return run(alertmanager.URL)
}

// addLonePods stores pods that have just ended, each a workload of its own.
func (a *archiveBench) addLonePods(ctx context.Context, n int) error {
	err := a.store.add(ctx, corev1.SchemeGroupVersion.WithResource("pods"), n, func(i int) (harness.Object, error) {
		template := a.store.finished
		if i%failEvery == 0 {
			template = a.store.failed
		}
		owner := jobOf(jobName(i))
		owner.APIVersion = "example.com/v1"
		owner.Kind = "Runner"
		pod, err := clone(template, namespace, podName(i), archivedPolicy(), owner)
		pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt = metav1.Now()
		return pod, err
	})
	return errors.Join(err, a.store.awaitCache(ctx))
}

func awaitSeries(ctx context.Context, process *harness.Process, series string, least int) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) {
		n, err := process.Metric(series)
		return int(n) >= least, err
	})
}

// takeOverAlerts returns the seconds from an archiver's start until the real Alertmanager has an alert for each team.
func (p *platform) takeOverAlerts(ctx context.Context, url string) (float64, error) {
	begun := time.Now()
	archiver, err := harness.Start(ctx, p.archiverCommand("--retention=never", "--alertmanager-url="+url))
	if err != nil {
		return 0, err
	}
	defer archiver.Stop()
	sent := fmt.Sprintf("podlapse_archive_alerts_sent_total{alertmanager=%q}", url)
	for _, series := range []string{"podlapse_archive_open_alerts", sent} {
		if err := awaitSeries(ctx, archiver, series, len(p.spaces)); err != nil {
			return 0, err
		}
	}
	took := time.Since(begun).Seconds()
	if len(p.spaces) == manyTeams {
		err = p.reportUpkeepOfAlerts(ctx, archiver)
	}
	return took, err
}

// reportUpkeepOfAlerts covers one round of sending them all again.
func (p *platform) reportUpkeepOfAlerts(ctx context.Context, archiver *harness.Process) error {
	const processorTime = "process_cpu_seconds_total"
	if err := awaitIdle(ctx, archiver); err != nil {
		return err
	}
	before, beforeErr := archiver.Metric(processorTime)
	time.Sleep(time.Minute)
	after, afterErr := archiver.Metric(processorTime)
	used, memoryErr := residentOf(archiver.Pid)
	p.report.figure("alerts: the idle archiver with 2,000 alerts, in cores", (after-before)/time.Minute.Seconds())
	p.report.figure("alerts: its peak, MiB", used.peak)
	return errors.Join(beforeErr, afterErr, memoryErr)
}
