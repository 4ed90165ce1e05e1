// Command demo shows podlapse at work on a real control plane on this machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/week"
)

func main() {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	keep := flag.Bool("keep", false, "Keep the control plane and podlapse running afterwards, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, keep bool) (err error) {
	d := &demo{out: out}
	d.step("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
	d.say("There is no node: a small stand-in writes pod status and log files in place of a kubelet.")
	if d.cluster, err = harness.NewCluster(ctx, controlplane.Options{Controllers: controlplane.DefaultControllers}); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, d.cluster.Stop())
		d.step("Stopped everything, and removed its files")
	}()
	d.step("Starting podlapse run, podlapse agent, and podlapse-archiver with a folder as its bucket")
	dir, err := os.MkdirTemp("", "podlapse-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if d.archive, err = archiving.New(ctx, d.cluster, dir); err != nil {
		return err
	}
	defer d.archive.Logs.Close()
	if err := d.startArchive(ctx); err != nil {
		return err
	}
	if d.podlapse, err = d.cluster.Start(ctx, d.cluster.Kubeconfig, "run", "--log-format=text"); err != nil {
		return err
	}
	scenes := []func(context.Context) error{
		d.optIn, d.createWorkloads, d.finishPods, d.watchPodsGo, d.finishTaskRun, d.readACrashLoop, d.explainAFailure,
	}
	for _, scene := range scenes {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	if keep {
		return d.play(ctx)
	}
	return nil
}

func (d *demo) play(ctx context.Context) error {
	kubectl, err := controlplane.Tool("kubectl")
	if err != nil {
		return err
	}
	page, err := d.startPage(ctx)
	if err != nil {
		return err
	}
	d.step("Still running; Ctrl-C stops it. In another terminal:")
	d.say("export KUBECONFIG=%s", d.cluster.Kubeconfig)
	d.say("%s get pods -n %s", kubectl, namespace)
	d.say("go run ./cmd/podlapse plan -n %s", namespace)
	d.say("go run ./cmd/podlapse %s", strings.Join(d.archive.ReaderArgs("history", "-n", namespace), " "))
	d.say("%s annotate pod -n %s %s podlapse.io/failed-delay=10s", kubectl, namespace, d.failed.Name)
	d.say("The archiver runs outside the cluster, so each command that reads the archive needs history's last two flags.")
	d.say("With no kubelet, finish a pod of your own like this:")
	d.say(`%s patch pod NAME -n %s --subresource=status -p '{"status":{"phase":"Succeeded"}}'`, kubectl, namespace)
	d.step("Open the page of podlapse ui")
	d.say("%s", page.Link)
	<-ctx.Done()
	return page.Stop()
}

func (d *demo) startPage(ctx context.Context) (*harness.Page, error) {
	d.step("Adding a made-up week of runs to the archive, so that the page has something to show")
	ci, err := d.cluster.Client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	writer, err := week.Open(ctx, d.archive.Dir, d.archive.Identity, ci)
	if err != nil {
		return nil, err
	}
	if err := writer.Fill(ctx, time.Now()); err != nil {
		return nil, err
	}
	return harness.StartPage(harness.Command(d.cluster.Kubeconfig, d.archive.ReaderArgs("ui", "-n", namespace, "--port=0")...))
}
