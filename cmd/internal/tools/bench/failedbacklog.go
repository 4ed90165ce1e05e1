package main

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
)

const (
	// failEvery is how many pods there are for each that has failed.
	failEvery = 5

	compilerError = "src/checkout.c:88:5: error: 'total' undeclared (first use in this function)"
	makeError     = "make: *** [Makefile:14: checkout.o] Error 1"
)

func (b *bench) failedBacklog(ctx context.Context) error {
	return b.withArchive(ctx, (*archiveBench).failedBacklog)
}

// failedBacklog gives every pod the same log, so that only its outcome differs.
func (a *archiveBench) failedBacklog(ctx context.Context) error {
	a.serve(buildLog(smallLog) + kubelet.Timestamped(compilerError+"\n"+makeError+"\n"))
	someFailed := func(i int) *corev1.Pod {
		if i%failEvery == 0 {
			return a.store.failed
		}
		return a.store.finished
	}
	took, err := alternate(a.rounds,
		a.timed(ctx, "none", archiveBacklog, a.save),
		a.timedWith(ctx, "a fifth", archiveBacklog, someFailed, a.saveAndCheckLines))
	if err == nil {
		a.report.atMost("failed-backlog: time with one pod in five failed / with none", medianRatio(took[1], took[0]), 1.1)
	}
	return err
}

func (a *archiveBench) saveAndCheckLines(ctx context.Context, n int) (time.Time, error) {
	ended, err := a.save(ctx, n)
	if err != nil {
		return ended, err
	}
	copies, err := filepath.Glob(filepath.Join(a.rig.Dir, archive.Root, "*", "*", "copies", "*", "pod_*.zip"))
	if err != nil {
		return ended, err
	}
	quoted := 0
	for _, path := range copies {
		record, err := recordIn(path)
		if err != nil {
			return ended, err
		}
		if record.FailingLine != nil && record.FailingLine.Text == compilerError {
			quoted++
		}
	}
	if quoted != n/failEvery {
		return ended, fmt.Errorf("%d records have the failing line, of %d pods that failed", quoted, n/failEvery)
	}
	return ended, nil
}

func recordIn(path string) (record archive.Record, _ error) {
	files, err := zip.OpenReader(path)
	if err != nil {
		return record, err
	}
	defer files.Close()
	text, err := fs.ReadFile(files, "record.json")
	if err != nil {
		return record, err
	}
	err = json.Unmarshal(text, &record)
	return record, err
}
