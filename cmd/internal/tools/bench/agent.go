package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

// agentBench has a node with log files, beside the one that serves pods/log.
type agentBench struct {
	*archiveBench
	agent, archiver *archiving.Member
}

func (b *bench) agent(ctx context.Context) error {
	return b.withArchive(ctx, func(base *archiveBench, ctx context.Context) error {
		if err := base.rig.AddAgentNode(ctx); err != nil {
			return err
		}
		a := &agentBench{archiveBench: base}
		for _, measure := range []func(context.Context) error{a.throughput, a.fullNode, a.backlog, a.toMark} {
			if err := measure(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// reset leaves no process, pod, log file or archive, and prepares an agent and an archiver.
func (a *agentBench) reset(ctx context.Context, archiverFlags ...string) error {
	return a.resetFor(ctx, release{binary: a.binary}, append(archiverFlags, clusterFlag)...)
}

func (a *agentBench) resetFor(ctx context.Context, r release, archiverFlags ...string) (err error) {
	a.stop()
	folders, _ := filepath.Glob(filepath.Join(a.rig.LogDir, "*")) // The pattern is well formed.
	for _, folder := range append(folders, filepath.Join(a.rig.Dir, archive.Root)) {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	if err := errors.Join(err, a.store.removePods(ctx), a.collectGarbage(ctx), uncache(a.server())); err != nil {
		return err
	}
	a.agent, err = a.rig.NewAgent(ctx, r.binary+"-server", append(r.agentFlags, "--log-level=warn")...)
	if err != nil {
		return err
	}
	a.archiver, err = a.rig.NewReplica(ctx, r.binary+"-archiver", append(archiverFlags, "--log-level=warn")...)
	return err
}

func (a *agentBench) stop() {
	for _, m := range []*archiving.Member{a.agent, a.archiver} {
		if m != nil && m.Process != nil {
			m.Kill()
		}
	}
}

func (a *agentBench) start(ctx context.Context) error {
	if err := a.agent.Start(ctx); err != nil {
		return err
	}
	return a.archiver.Start(ctx)
}

// addPods stores n copies of a pod on the agent's node, and returns them.
func (a *agentBench) addPods(ctx context.Context, template *corev1.Pod, n int) ([]corev1.Pod, error) {
	template = template.DeepCopy()
	template.Spec.NodeName = archiving.AgentNode
	if err := a.store.addPods(ctx, template, 0, n, archivedPolicy()); err != nil {
		return nil, err
	}
	list, err := a.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// recordsOf turns the text of pods/log back into a runtime's records.
func recordsOf(log string) (records []byte) {
	for line := range strings.Lines(log) {
		timestamp, text, _ := strings.Cut(line, " ")
		at, _ := time.Parse(time.RFC3339Nano, timestamp) // buildLog has printed it.
		records = kubelet.AppendRecord(records, at, text)
	}
	return records
}

func (a *agentBench) writeLog(pod *corev1.Pod, container string, records []byte) error {
	files, err := kubelet.CreateLogFiles(a.rig.LogDir, pod, container, 0)
	if err != nil {
		return err
	}
	_, err = files.Write(records)
	return errors.Join(err, files.Close())
}

// backlog counts from the agent's start, and so includes its list of the pods.
func (a *agentBench) backlog(ctx context.Context) error {
	log := buildLog(smallLog)
	records := recordsOf(log)
	a.serve(log)
	var kubeletReads int64
	var archiverTimes []float64
	byAgent := func() (float64, error) {
		if err := a.reset(ctx); err != nil {
			return 0, err
		}
		defer a.stop()
		pods, err := a.addPods(ctx, a.store.finished, archiveBacklog)
		for _, pod := range pods {
			err = errors.Join(err, a.writeLog(&pod, "main", records))
		}
		if err := errors.Join(err, a.agent.SetReady(ctx, corev1.ConditionTrue), a.archiver.Start(ctx), a.collectGarbage(ctx)); err != nil {
			return 0, err
		}
		a.served.Store(0)
		began := time.Now()
		if err := a.agent.Start(ctx); err != nil {
			return 0, err
		}
		if err := awaitMetric(ctx, a.agent.Process, "podlapse_agent_sent_pods_total", archiveBacklog); err != nil {
			return 0, err
		}
		took := time.Since(began).Seconds()
		kubeletReads += a.served.Load()
		notef("agent     %d pods in %.2f s, with %.2f s of its processor time and %.2f s of the archiver's",
			archiveBacklog, took, processorTime(a.agent), processorTime(a.archiver))
		archiverTimes = append(archiverTimes, processorTime(a.archiver))
		return took, nil
	}
	took, err := alternate(a.rounds, a.timed(ctx, "pods/log", archiveBacklog, a.save), byAgent,
		a.timed(ctx, "marks", archiveBacklog, a.onlyMark))
	if err != nil {
		return err
	}
	a.report.figure("agent: a backlog, pods/s", archiveBacklog/median(took[1]))
	a.report.figure("agent: the archiver's processor time for each of those pods, ms", median(archiverTimes)/archiveBacklog*1000)
	a.report.atLeast("agent: a backlog / the same through pods/log", medianRatio(took[0], took[1]), 2)
	a.report.figure("agent: the marks alone / the same through pods/log", medianRatio(took[0], took[2]))
	a.report.atMost("agent: requests to pods/log for its node's pods", float64(kubeletReads), 0)
	return nil
}

// onlyMark is what any way of saving must do, and so bounds their rates.
func (a *agentBench) onlyMark(ctx context.Context, n int) (time.Time, error) {
	a.firstRead.Store(new(time.Now()))
	return a.readAndPatch(ctx, n, func(string) error { return nil })
}

func processorTime(m *archiving.Member) float64 {
	seconds, _ := m.Metric("process_cpu_seconds_total") // Zero shows in the report.
	return seconds
}
