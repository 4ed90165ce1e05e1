// Command bench measures podlapse beside its baselines on a real control plane,
// in one run. It reads memory from /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// bench is one scenario's control plane, and the options of the run.
type bench struct {
	options
	*harness.Cluster
	store  *store
	report *report
}

type options struct {
	// earlier is binary for an earlier release, or empty.
	binary, earlier string
	rounds          int
	pods            int
	// hourPods are those of the hour that the readers read.
	hourPods int
}

var scenarios = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{"drain", (*bench).drain},
	{"requests", (*bench).requests},
	{"lateness", (*bench).lateness},
	{"admission", (*bench).admission},
	{"edits", (*bench).edits},
	{"memory", (*bench).memory},
	{"scale", (*bench).scale},
	{"backlog", (*bench).smallPods},
	{"failed-backlog", (*bench).failedBacklog},
	{"alerts", (*bench).alerts},
	{"archive", (*bench).archive},
	{"writes", (*bench).writes},
	{"terms", (*bench).terms},
	{"volume", (*bench).volume},
	{"terminating", (*bench).terminating},
	{"agent", (*bench).agent},
	{"small-cost", (*bench).smallCost},
	{"large-cost", (*bench).largeCost},
	{"fleet", (*bench).fleet},
	{"commands", (*bench).commands},
	{"namespaces", (*bench).namespaces},
	{"mark", (*bench).mark},
	{"expiry", (*bench).expiry},
	{"expiry-s3", (*bench).expiryOnS3},
	{"erase", (*bench).erase},
	{"names", (*bench).names},
	{"search", (*bench).search},
	{"questions", (*bench).questions},
	{"signatures", (*bench).signatures},
	{"usage", (*bench).usage},
	{"grep", (*bench).grep},
	{"failing", (*bench).failing},
	{"page", (*bench).page},
	{"readers", (*bench).readers},
	{"events", (*bench).events},
	{"runs", (*bench).runs},
}

func main() {
	var o options
	flag.StringVar(&o.binary, "podlapse", "bin/podlapse", "The binary to measure")
	flag.StringVar(&o.earlier, "earlier", "", "That of an earlier release, beside which the scenarios of cost run")
	flag.IntVar(&o.rounds, "rounds", 5, "Rounds of each comparison; the median ratio is reported")
	flag.IntVar(&o.pods, "pods", usualPods, "Pods, and then Jobs, in the memory scenario")
	flag.IntVar(&o.hourPods, "hour-pods", usualHourPods, "Pods in the hour that the readers scenario reads")
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	only := flag.String("only", "", "Scenarios to run, between commas: "+strings.Join(names, ", "))
	flag.Parse()
	var err error
	if flag.Arg(0) == fixedWebhookCommand {
		err = serveFixedWebhook()
	} else {
		err = run(o, *only)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, only string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.rounds < 1 || o.pods < 2 {
		return errors.New("-rounds must be 1 or more, and -pods 2 or more")
	}
	r := newReport()
	for _, s := range scenarios {
		if only != "" && !slices.Contains(strings.Split(only, ","), s.name) {
			continue
		}
		notef("== %s", s.name)
		// A new plane, so that no scenario pays for the last one's data.
		if err := onNewPlane(ctx, o, r, s.run); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return r.write(os.Stdout)
}

func onNewPlane(ctx context.Context, o options, r *report, run func(*bench, context.Context) error) error {
	cluster, err := harness.NewCluster(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	b := &bench{options: o, Cluster: cluster, report: r}
	if b.store, err = newStore(ctx, cluster); err == nil {
		err = run(b, ctx)
	}
	return errors.Join(err, cluster.Stop())
}

// server is the program that the chart runs.
func (b *bench) server() string { return b.binary + "-server" }

func (b *bench) command(kubeconfig string, args ...string) *exec.Cmd {
	program := b.binary
	if args[0] == "webhook" || args[0] == "reaper" {
		program = b.server()
	}
	return exec.Command(program, append(args, "--kubeconfig="+kubeconfig)...)
}

func (b *bench) startReaper(ctx context.Context, kubeconfig string, flags ...string) (*harness.Process, error) {
	return harness.Start(ctx, b.command(kubeconfig, append([]string{"reaper"}, flags...)...))
}

func (b *bench) webhookCommand(kubeconfig string, flags ...string) *exec.Cmd {
	return b.command(kubeconfig, append([]string{"webhook", "--listen=" + b.WebhookAddress, "--cert-dir=" + b.CertDir}, flags...)...)
}

// startPodGC starts Kubernetes' own pod garbage collector, the fastest peer.
func (b *bench) startPodGC(ctx context.Context, threshold int, flags ...string) (*controlplane.ControllerManager, error) {
	return b.StartControllerManager(ctx, append(flags, "--controllers=pod-garbage-collector-controller", "--kube-api-qps=500", "--kube-api-burst=100",
		fmt.Sprint("--terminated-pod-gc-threshold=", threshold))...)
}
