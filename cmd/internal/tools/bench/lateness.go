package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// A pod's times are whole seconds, so each second's ten pods fall due together.
const (
	latenessDelay = 10 * time.Second
	latenessPods  = 300
	finishEvery   = 100 * time.Millisecond
)

// lateness is the time from a pod's deadline until a watch shows it deleted,
// with a reaper that waits for the webhook, as the chart's does.
func (b *bench) lateness(ctx context.Context) error {
	webhook, err := harness.Start(ctx, b.webhookCommand(b.WebhookConfig, "--leader-elect", "--shutdown-delay=0"))
	if err != nil {
		return err
	}
	defer webhook.Stop()
	if err := b.Register(ctx); err != nil {
		return err
	}
	reaper, err := b.startReaper(ctx, b.ReaperConfig, harness.WaitForWebhook)
	if err != nil {
		return err
	}
	defer reaper.Stop()
	ctx, cancel := context.WithTimeout(ctx, latenessPods*finishEvery+harness.Patience)
	defer cancel()
	events, err := b.Client.CoreV1().Pods(namespace).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer events.Stop()
	var finishing errgroup.Group
	finishing.Go(func() error { return b.finishSteadily(ctx) })
	var late []float64
	for event := range events.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Deleted {
			if late = append(late, time.Since(harness.FinishedAt(pod).Add(latenessDelay)).Seconds()); len(late) == latenessPods {
				break
			}
		}
	}
	if err := finishing.Wait(); err != nil || len(late) < latenessPods {
		return errors.Join(errors.New("not every pod was deleted"), err)
	}
	notef("late by %.1f ms at least, %.1f ms at p50, %.1f ms at p99", 1e3*slices.Min(late), 1e3*median(late), 1e3*quantile(late, 0.99))
	b.report.atMost("lateness at p99 / the 10 s delay", quantile(late, 0.99)/latenessDelay.Seconds(), 0.01)
	b.report.atLeast("least lateness, seconds", slices.Min(late), 0)
	return nil
}

func (b *bench) finishSteadily(ctx context.Context) error {
	ticker := time.NewTicker(finishEvery)
	defer ticker.Stop()
	for i := range latenessPods {
		pod := harness.Pod(namespace, fmt.Sprint("pod-", i), "delay="+latenessDelay.String())
		pod, err := b.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if _, err := kubelet.Succeed(ctx, b.Client, pod, time.Now()); err != nil {
			return err
		}
		<-ticker.C
	}
	return nil
}
