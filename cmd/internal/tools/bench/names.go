package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
)

const (
	largeArchive = 1_000_000
	// linksToAFile is within the limit of ext4.
	linksToAFile = 50_000
)

// names times "logs POD" on a folder, which unlike a cloud has to read past other names to find one.
func (b *bench) names(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := errors.Join(a.fillNames(ctx, "few", smallArchive), a.fillNames(ctx, "many", largeArchive)); err != nil {
			return err
		}
		process, err := harness.Start(ctx, a.archiverCommand("--retention=never"))
		if err != nil {
			return err
		}
		defer process.Stop()
		if err := awaitIdle(ctx, process); err != nil {
			return err
		}
		took, err := alternate(searches, a.reading("logs -n few "+podName(0)), a.reading("logs -n many "+podName(0)))
		if err != nil {
			return err
		}
		notef("logs: %.0f ms, and %.0f ms", 1e3*median(took[0]), 1e3*median(took[1]))
		a.report.atMost("names: logs with a million pods / with 10,000", medianRatio(took[1], took[0]), 1.5)
		return nil
	})
}

// fillNames saves one pod, and gives the others only their keys. Those are links to an empty file, which is too new for a sweep.
func (a *archiveBench) fillNames(ctx context.Context, name string, pods int) error {
	if err := a.fill(ctx, filling{namespace: name, pods: 1, logs: 1, logBytes: smallLog, every: time.Second}); err != nil {
		return err
	}
	space, err := a.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	id, tomorrow := archive.CopyID(time.Now(), [32]byte{}), time.Now().Add(24*time.Hour)
	empty := ""
	for i := 1; i < pods && err == nil; i++ {
		if i%linksToAFile == 1 {
			empty = filepath.Join(a.rig.Dir, fmt.Sprint(name, "-", i))
			err = errors.Join(os.WriteFile(empty, nil, 0o600), os.Chtimes(empty, tomorrow, tomorrow))
		}
		pod := archive.Object{Namespace: name, NamespaceUID: space.UID, Name: podName(i), UID: uuid.NewUUID()}
		err = errors.Join(err, ctx.Err(), link(empty, a.pathOf(pod.Prefix()+id+archive.CopySuffix)))
	}
	return err
}

func link(file, path string) error {
	if os.Link(file, path) == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Link(file, path))
}

// awaitIdle waits out the sweep with which an archiver starts.
func awaitIdle(ctx context.Context, process *harness.Process) error {
	before := -1.0
	return wait.PollUntilContextTimeout(ctx, 2*time.Second, 10*time.Minute, true, func(context.Context) (bool, error) {
		busy, err := process.Metric("process_cpu_seconds_total")
		isIdle := busy-before < 0.05
		before = busy
		return isIdle, err
	})
}
