package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/stamp"
)

// mark finishes each pod once the last has its mark, on S3. So no two share a write of the journal, and each waits for its turn.
func (b *bench) mark(ctx context.Context) error {
	return b.withArchive(ctx, func(base *archiveBench, ctx context.Context) error {
		if err := base.rig.AddAgentNode(ctx); err != nil {
			return err
		}
		a := &agentBench{archiveBench: base}
		a.serve(buildLog(smallLog))
		return withS3(ctx, func(s3 *distantS3) error {
			return errors.Join(a.markOn(ctx, s3, archiving.AgentNode, "with an agent"), a.markOn(ctx, s3, kubelet.LogNode, "through pods/log"))
		})
	})
}

func (a *agentBench) markOn(ctx context.Context, s3 *distantS3, node, way string) error {
	defer a.stop()
	if err := a.reset(ctx, s3.flag()); err != nil {
		return err
	}
	if err := a.start(ctx); err != nil {
		return err
	}
	waits, err := a.finishEach(ctx, node, false)
	if err != nil {
		return err
	}
	notef("%s: %.2f s at p50", way, median(waits))
	a.report.atMost("mark: from a finish to the mark on S3 "+way+" at p99, seconds", quantile(waits, 0.99), 2)
	return nil
}

// toMark finishes one pod at a time, first for a bare watch and patch, and then for podlapse.
func (a *agentBench) toMark(ctx context.Context) error {
	var p99 []float64
	for _, bare := range []bool{true, false} {
		if err := a.reset(ctx); err != nil {
			return err
		}
		if !bare {
			if err := a.start(ctx); err != nil {
				return err
			}
		}
		waits, err := a.finishEach(ctx, archiving.AgentNode, bare)
		if err != nil {
			return err
		}
		p99 = append(p99, quantile(waits, 0.99))
	}
	a.stop()
	a.report.figure("agent: from a finish to the mark at p99, seconds", p99[1])
	a.report.atMost("agent: the same, less a bare watch and patch", p99[1]-p99[0], 0.5)
	return nil
}

func (a *agentBench) finishEach(ctx context.Context, node string, bare bool) (waits []float64, err error) {
	records := recordsOf(buildLog(smallLog))
	pods := a.Client.CoreV1().Pods(namespace)
	events, err := pods.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	defer events.Stop()
	for i := range idleFinishes {
		pod, err := clone(realisticPod(namespace, ""), namespace, podName(i), archivedPolicy(), jobOf(jobName(i)))
		if err != nil {
			return nil, err
		}
		pod.Spec.NodeName = node
		pod, err = pods.Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if err := a.writeLog(pod, "main", records); err != nil {
			return nil, err
		}
		finishedAt := time.Now()
		if _, err := kubelet.Succeed(ctx, a.Client, pod, finishedAt); err != nil {
			return nil, err
		}
		for marked := false; !marked; {
			seen, ok := (<-events.ResultChan()).Object.(*corev1.Pod)
			if !ok {
				return nil, fmt.Errorf("the watch ended at pod %d", i)
			}
			marked = podstate.IsMarked(seen)
			if bare && !marked && podstate.HasFinished(seen) {
				patch := harness.MetadataPatch("annotations", map[string]string{stamp.ArchivedAnnotation: string(pod.UID)})
				if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
					return nil, err
				}
			}
		}
		waits = append(waits, time.Since(finishedAt).Seconds())
	}
	return waits, nil
}
