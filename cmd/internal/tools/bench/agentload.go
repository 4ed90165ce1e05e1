package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

const (
	chattyContainers = 10
	chattyLines      = 500_000
	lineBytes        = 200
	// linesPerWrite makes a write about as large as a runtime's buffer.
	linesPerWrite = 20
	fullNodePods  = 110
	quietTime     = 30 * time.Second
)

// appendLines adds the records of numbered lines, which compress about as a build's do.
func appendLines(records []byte, random *rand.Rand, from, to int) []byte {
	const phrase = " compiled example.com/shop/package%03d for linux/amd64 with the usual flags in %4d ms, and left the result in the cache, "
	for i := from; i < to; i++ {
		line := fmt.Sprintf("%09d"+phrase+"inputs %016x, output %016x", i, random.IntN(400), random.IntN(9000), random.Uint64(), random.Uint64())
		records = kubelet.AppendRecord(records, time.Now(), fmt.Sprintf("%-*s\n", lineBytes-1, line))
	}
	return records
}

// chatter writes one container's share, and rotates its log at a kubelet's size. It returns how often.
func chatter(files *kubelet.LogFiles, seed uint64) (rotations int, err error) {
	random := rand.New(rand.NewPCG(seed, 1))
	var records []byte
	size := 0
	for i := 0; i < chattyLines; i += linesPerWrite {
		records = appendLines(records[:0], random, i, i+linesPerWrite)
		if _, err := files.Write(records); err != nil {
			return rotations, err
		}
		size += len(records)
		if size < rotationLog {
			continue
		}
		if err := files.Rotate(); err != nil {
			return rotations, err
		}
		size = 0
		rotations++
	}
	return rotations, nil
}

// throughput has ten containers print as fast as the machine lets them.
func (a *agentBench) throughput(ctx context.Context) error {
	if err := errors.Join(a.reset(ctx), a.start(ctx)); err != nil {
		return err
	}
	defer a.stop()
	pods, err := a.addPods(ctx, a.store.running, chattyContainers)
	if err != nil {
		return err
	}
	rotations := make([]int, len(pods))
	var writers errgroup.Group
	for i, pod := range pods {
		writers.Go(func() error {
			files, err := kubelet.CreateLogFiles(a.rig.LogDir, &pod, "main", 0)
			if err != nil {
				return err
			}
			rotations[i], err = chatter(files, uint64(i))
			_, finishErr := kubelet.Succeed(ctx, a.Client, &pod, time.Now())
			return errors.Join(err, files.Close(), finishErr)
		})
	}
	if err := errors.Join(writers.Wait(), awaitMetric(ctx, a.agent.Process, "podlapse_agent_sent_pods_total", len(pods))); err != nil {
		return err
	}
	wrong, err := a.wrongLines(pods)
	notef("%d rotations for each container", rotations[0])
	a.report.atMost("agent: lines lost or doubled, of 5 million", float64(wrong), 0)
	return err
}

// bareRate is the bytes for each processor second at which a log file can be read and gzipped.
func bareRate(dir string, records []byte) (float64, error) {
	const passes = 30
	path := filepath.Join(dir, "bare.log")
	if err := os.WriteFile(path, records, 0o600); err != nil {
		return 0, err
	}
	defer os.Remove(path)
	compressor, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // The level is valid.
	buffer := make([]byte, 256<<10)
	began := ownProcessorTime()
	for range passes {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		_, err = io.CopyBuffer(compressor, struct{ io.Reader }{file}, buffer)
		if err := errors.Join(err, file.Close()); err != nil {
			return 0, err
		}
	}
	return float64(passes*len(records)) / (ownProcessorTime() - began).Seconds(), nil
}

func ownProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// wrongLines counts the lines in the bucket that are lost, doubled or out of place.
func (a *agentBench) wrongLines(pods []corev1.Pod) (wrong int, err error) {
	for _, pod := range pods {
		// A log of this size lies beside its copy.
		paths, _ := filepath.Glob(a.pathOf(archive.Namespace{Name: namespace, UID: "*"}.Named("", pod.Name) + "*" + archive.LogSuffix))
		if len(paths) != 1 {
			return 0, fmt.Errorf("pod %s has %d logs", pod.Name, len(paths))
		}
		packed, err := os.ReadFile(paths[0])
		if err != nil {
			return 0, err
		}
		text, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return 0, err
		}
		next := 0
		for lines := bufio.NewScanner(text); lines.Scan(); {
			_, line, _ := logtext.CutTimestamp(lines.Bytes())
			number, err := strconv.Atoi(string(line[:min(len(line), 9)]))
			if err != nil || len(line) != lineBytes-1 || number < next {
				wrong++
				continue
			}
			wrong += number - next
			next = number + 1
		}
		wrong += chattyLines - next
	}
	return wrong, nil
}

// fullNode gives every container a log of 1 MB, and those of eight pods 10 MB, and then leaves them quiet.
func (a *agentBench) fullNode(ctx context.Context) error {
	if err := errors.Join(a.reset(ctx), a.start(ctx)); err != nil {
		return err
	}
	defer a.stop()
	template := a.terminatingPod()
	template.DeletionTimestamp = nil
	template.DeletionGracePeriodSeconds = nil
	pods, err := a.addPods(ctx, template, fullNodePods)
	if err != nil {
		return err
	}
	small, large := recordsOf(buildLog(rotationLog/10)), recordsOf(buildLog(rotationLog))
	total := 0
	for i, pod := range pods {
		records := small
		if i < bulkyPods {
			records = large
		}
		for _, container := range pod.Spec.Containers {
			err = errors.Join(err, a.writeLog(&pod, container.Name, records))
			total += len(records)
		}
	}
	if err := errors.Join(err, awaitMetric(ctx, a.agent.Process, "podlapse_agent_read_bytes_total", total)); err != nil {
		return err
	}
	began := processorTime(a.agent)
	time.Sleep(quietTime)
	a.report.atMost("agent: its processor time with 330 quiet containers, % of a core",
		100*(processorTime(a.agent)-began)/quietTime.Seconds(), 0.5)
	for _, pod := range pods {
		_, finishErr := kubelet.Succeed(ctx, a.Client, &pod, time.Now())
		err = errors.Join(err, finishErr)
	}
	if err := errors.Join(err, awaitMetric(ctx, a.agent.Process, "podlapse_agent_sent_pods_total", len(pods))); err != nil {
		return err
	}
	used, err := residentOf(a.agent.Pid)
	notef("%.0f MB of records; %.0f MiB of the agent's peak are its program file", float64(total)/1e6, used.file)
	a.report.atMost("agent: its peak memory with 110 pods of three containers, MiB", used.peak, 48)
	return err
}
