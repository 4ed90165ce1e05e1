package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/harness"
	"podlapse.io/podlapse/cmd/internal/proxy"
	"podlapse.io/podlapse/cmd/internal/register"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	warmCreates  = 50
	timedCreates = 1000
	// admissionRounds multiplies the rounds, since a p99 is noisy and a round is short.
	admissionRounds = 3
)

type latency struct{ p50, p99 float64 }

// admission creates a CronJob's pods one at a time. Only one webhook is
// registered at once, so each side pays for its own selectors and conditions.
func (b *bench) admission(ctx context.Context) error {
	counter, err := proxy.Start(b.WebhookConfig)
	if err != nil {
		return err
	}
	defer counter.Close()
	webhook, err := b.startWebhook(ctx, counter.Kubeconfig)
	if err != nil {
		return err
	}
	defer webhook.Kill()
	baseline := startFixedWebhook()
	defer baseline.server.Close()
	job, err := b.cronJobRun(ctx)
	if err != nil {
		return err
	}
	calls := 0
	measure := func(name string, install func(context.Context) error) func() (latency, error) {
		return func() (latency, error) {
			if err := errors.Join(b.unregister(ctx), install(ctx)); err != nil {
				return latency{}, err
			}
			if _, err := b.createPods(ctx, job, warmCreates); err != nil {
				return latency{}, err
			}
			before := len(counter.Requests())
			l, err := b.createPods(ctx, job, timedCreates)
			calls += len(counter.Requests()) - before
			notef("%-9s p50 %.2f ms, p99 %.2f ms", name, 1e3*l.p50, 1e3*l.p99)
			return l, err
		}
	}
	results, err := alternate(admissionRounds*b.rounds, measure("podlapse", b.Register), measure("baseline", func(ctx context.Context) error {
		return baseline.register(ctx, b.Cluster)
	}))
	if err != nil {
		return err
	}
	p50, p99 := column(results, func(l latency) float64 { return l.p50 }), column(results, func(l latency) float64 { return l.p99 })
	b.report.figure("pod creation: the baseline's p50, ms", 1e3*median(p50[1]))
	b.report.atMost("pod creation: p50 / the baseline's", medianRatio(p50[0], p50[1]), 1.15)
	b.report.atMost("pod creation: p99 / the baseline's", medianRatio(p99[0], p99[1]), 1.15)
	b.report.atMost("pod creation: API calls with the owner cached", float64(calls), 0)
	return nil
}

func (b *bench) cronJobRun(ctx context.Context) (*batchv1.Job, error) {
	cronJob := harness.CronJob(namespace, "nightly", "failed-delay=2d")
	if err := b.Apply(ctx, harness.Namespace(namespace, "true", "succeeded-delay=5m"), cronJob); err != nil {
		return nil, err
	}
	job := harness.RunOf(cronJob, "nightly-1")
	return job, b.Apply(ctx, job)
}

// unregister removes either side's configurations, and waits until pods pass unstamped.
func (b *bench) unregister(ctx context.Context) error {
	api, ours := b.Client.AdmissionregistrationV1(), metav1.ListOptions{FieldSelector: "metadata.name=" + register.Name}
	if err := errors.Join(
		api.MutatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, ours),
		api.ValidatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, ours),
	); err != nil {
		return err
	}
	return awaitStamping(ctx, b.Cluster, false)
}

func awaitStamping(ctx context.Context, cluster *harness.Cluster, want bool) error {
	return harness.Await(ctx, func() error {
		pod, err := cluster.Client.CoreV1().Pods(namespace).Create(ctx, realisticPod(namespace, "probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && metav1.HasAnnotation(pod.ObjectMeta, stamp.PolicyAnnotation) != want {
			return errors.New("the API server has not taken up the change")
		}
		return err
	})
}

func (b *bench) createPods(ctx context.Context, job *batchv1.Job, n int) (latency, error) {
	times := make([]float64, n)
	for i := range times {
		pod := harness.OwnedBy(job, realisticPod(namespace, ""))
		pod.GenerateName = "nightly-1-"
		begun := time.Now()
		created, err := b.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		times[i] = time.Since(begun).Seconds()
		if err != nil || created.Labels[stamp.ReapLabel] == "" {
			return latency{}, fmt.Errorf("a pod was not stamped (error: %w)", err)
		}
	}
	return latency{p50: median(times), p99: quantile(times, 0.99)}, b.store.removePods(ctx)
}
