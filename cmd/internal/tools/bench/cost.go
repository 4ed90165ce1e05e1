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

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

const (
	costPods = 500
	// Each of the small pods runs for podLife, and the next starts podPause after it.
	podLife  = time.Second
	podPause = 25 * time.Millisecond
	// The large log is printed in costWrite bytes at a time, over costTime.
	costBytes = 300_000_000
	costWrite = 64 << 10
	costTime  = 12 * time.Second
)

// spent is processor time, in seconds.
type spent struct {
	agent, archiver float64
	// writes are those to the bucket, but for the index.
	writes int64
}

func (s spent) total() float64 { return s.agent + s.archiver }

// release is the programs of one side, and its agent's flags.
type release struct {
	name, binary string
	agentFlags   []string
}

// releases has this one first, and the earlier one last if there is any.
func (b *bench) releases(more ...release) []release {
	all := append([]release{{name: "this release", binary: b.binary}}, more...)
	if b.earlier != "" {
		all = append(all, release{name: "the earlier", binary: b.earlier})
	}
	return all
}

func (b *bench) smallCost(ctx context.Context) error {
	return b.withAgentOnS3(ctx, (*agentBench).smallCost)
}

func (b *bench) largeCost(ctx context.Context) error {
	return b.withAgentOnS3(ctx, (*agentBench).largeCost)
}

func (b *bench) withAgentOnS3(ctx context.Context, run func(*agentBench, context.Context, *distantS3) error) error {
	return b.withArchive(ctx, func(base *archiveBench, ctx context.Context) error {
		if err := base.rig.AddAgentNode(ctx); err != nil {
			return err
		}
		return withS3(ctx, func(s3 *distantS3) error { return run(&agentBench{archiveBench: base}, ctx, s3) })
	})
}

// spending counts from when both programs are ready until the agent has sent that many pods.
func (a *agentBench) spending(ctx context.Context, s3 *distantS3, r release, pods int, work func() error) func() (spent, error) {
	return func() (spent, error) {
		defer a.stop()
		bucket := archiving.S3Flag(s3.front.URL, fmt.Sprint("/", time.Now().UnixNano()))
		if err := a.resetFor(ctx, r, bucket); err != nil {
			return spent{}, err
		}
		if err := a.start(ctx); err != nil {
			return spent{}, err
		}
		// The agent has yet to find the archiver.
		time.Sleep(2 * time.Second)
		s3.takeRequests()
		before := spent{agent: processorTime(a.agent), archiver: processorTime(a.archiver)}
		if err := work(); err != nil {
			return spent{}, err
		}
		err := awaitMetric(ctx, a.agent.Process, "podlapse_agent_sent_pods_total", pods)
		s := spent{agent: processorTime(a.agent) - before.agent, archiver: processorTime(a.archiver) - before.archiver}
		requests := s3.takeRequests()
		s.writes = requests.puts - requests.indexPuts
		notef("%-12s %.2f s of the agent's processor time, and %.2f s of the archiver's; %s", r.name, s.agent, s.archiver, requests)
		return s, errors.Join(err, a.checkNoneIsLacking(pods))
	}
}

func (a *agentBench) checkNoneIsLacking(pods int) error {
	saved, _ := a.archiver.Metric(`podlapse_archive_logs_total{state="saved"}`)
	cut, err := a.archiver.Metric(`podlapse_archive_logs_total{state="cut"}`)
	if err == nil && int(saved+cut) != pods {
		return fmt.Errorf("%.0f of %d logs are whole, or cut for their size", saved+cut, pods)
	}
	return err
}

// live takes a pod from its creation to its success, as its kubelet would.
func (a *agentBench) live(ctx context.Context, i int, work func(*kubelet.LogFiles) error) error {
	pod, err := clone(realisticPod(namespace, ""), namespace, podName(i), archivedPolicy(), jobOf(jobName(i)))
	if err != nil {
		return err
	}
	pod.Spec.NodeName = archiving.AgentNode
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod, err = a.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	files, err := kubelet.CreateLogFiles(a.rig.LogDir, pod, "main", 0)
	if err != nil {
		return err
	}
	defer files.Close()
	if _, err := kubelet.Run(ctx, a.Client, pod, time.Now()); err != nil {
		return err
	}
	if err := work(files); err != nil {
		return err
	}
	pod, err = kubelet.Succeed(ctx, a.Client, pod, time.Now())
	if err == nil && !podstate.Covers(pod) {
		return fmt.Errorf("pod %s does not ask for the archive", pod.Name)
	}
	return err
}

func (a *agentBench) smallCost(ctx context.Context, s3 *distantS3) error {
	work := func() error {
		var pods errgroup.Group
		for i := range costPods {
			pods.Go(func() error { return a.live(ctx, i, printSmallLog(uint64(i))) })
			time.Sleep(podPause)
		}
		return pods.Wait()
	}
	var contenders []func() (spent, error)
	for _, r := range a.releases() {
		contenders = append(contenders, a.spending(ctx, s3, r, costPods, work))
	}
	costs, err := alternate(a.rounds, contenders...)
	if err != nil {
		return err
	}
	agent := column(costs, func(s spent) float64 { return s.agent })
	total := column(costs, spent.total)
	a.report.figure("cost: a pod of 20 KB, ms of the agent", median(agent[0])/costPods*1e3)
	a.report.figure("cost: the same, of the agent and the archiver", median(total[0])/costPods*1e3)
	if a.earlier != "" {
		a.report.atMost("cost: the same / the earlier release", medianRatio(total[0], total[1]), 1.0/3)
	}
	return nil
}

// printSmallLog spreads a log over a pod's life.
func printSmallLog(seed uint64) func(*kubelet.LogFiles) error {
	const writes = 4
	return func(files *kubelet.LogFiles) error {
		log := newMixedLog(seed)
		for range writes {
			if _, err := files.Write(log.records(smallLog / writes)); err != nil {
				return err
			}
			time.Sleep(podLife / writes)
		}
		return nil
	}
}

// printLargeLog rotates at a kubelet's size.
func printLargeLog(files *kubelet.LogFiles) error {
	log := newMixedLog(1)
	began := time.Now()
	inFile := 0
	for written := 0; written < costBytes; {
		n, err := files.Write(log.records(costWrite))
		written += n
		inFile += n
		if err == nil && inFile >= rotationLog {
			inFile = 0
			err = files.Rotate()
		}
		if err != nil {
			return err
		}
		time.Sleep(time.Until(began.Add(costTime / 1000 * time.Duration(written/(costBytes/1000)))))
	}
	return nil
}

func (a *agentBench) largeCost(ctx context.Context, s3 *distantS3) error {
	work := func() error { return a.live(ctx, 0, printLargeLog) }
	bare := func() (spent, error) {
		rate, err := bareRate(a.rig.LogDir, newMixedLog(1).records(rotationLog))
		notef("%-12s %.2f s", "bare", costBytes/rate)
		return spent{agent: costBytes / rate}, err
	}
	contenders := []func() (spent, error){bare}
	// The pod ends before its first update is due, unless those come often.
	for _, r := range a.releases(release{name: "with updates", binary: a.binary, agentFlags: []string{"--update-period=2s"}}) {
		contenders = append(contenders, a.spending(ctx, s3, r, 1, work))
	}
	costs, err := alternate(a.rounds, contenders...)
	if err != nil {
		return err
	}
	agent := column(costs, func(s spent) float64 { return s.agent })
	total := column(costs, spent.total)
	writes := column(costs, func(s spent) float64 { return float64(s.writes) })
	a.report.figure("cost: the agent's records for each processor second, MB", costBytes/1e6/median(agent[1]))
	a.report.atLeast("cost: the same / its bare compressor", medianRatio(agent[0], agent[1]), 0.6)
	a.report.figure("cost: 300 MB, seconds of the agent and the archiver", median(total[1]))
	a.report.atMost("cost: the same with updates / without", medianRatio(total[2], total[1]), 1.1)
	a.report.atMost("cost: writes to the bucket that updates add", slices.Max(writes[2])-slices.Max(writes[1]), 0)
	if a.earlier != "" {
		a.report.atMost("cost: 300 MB / the earlier release", medianRatio(total[1], total[3]), 0.7)
	}
	return nil
}
