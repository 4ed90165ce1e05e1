package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api/server"
)

const (
	grepLogs     = 1000
	grepLogBytes = 1_000_000
	// needle is in one line of 400.
	needle = "package123"
)

// coloredLog is buildLog with four codes in each line, as a compiler or a test runner prints them. It has about the same size.
func coloredLog(size int) string {
	return strings.NewReplacer(
		"compiled", "\x1b[1;32mcompiled\x1b[0m", "package", "\x1b[1mpackage", " in ", "\x1b[0m in ",
	).Replace(buildLog(size * 5 / 6))
}

func (b *bench) grep(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		plain := filling{namespace: "logs", pods: grepLogs, logs: grepLogs, logBytes: grepLogBytes, every: time.Minute}
		colored := plain
		colored.namespace = "colored"
		colored.colored = true
		if err := errors.Join(a.fill(ctx, plain), a.fill(ctx, colored)); err != nil {
			return err
		}
		process, err := harness.Start(ctx, a.archiverCommand("--retention=never"))
		if err != nil {
			return err
		}
		defer process.Stop()
		took, err := alternate(b.rounds,
			func() (float64, error) { return a.bareSearch(plain.namespace) },
			a.reading("grep -n logs "+needle), a.reading("grep -n logs -i "+needle),
			func() (float64, error) { return a.bareSearch(colored.namespace) },
			// A code lies inside this pattern, and grep fails unless it finds it.
			a.reading("grep -n colored shop/"+needle),
		)
		if err != nil {
			return err
		}
		b.report.figure("grep: bare decompression and search, MB/s", float64(grepLogs*len(plain.text()))/1e6/median(took[0]))
		b.report.atLeast("grep: 1 GB / bare", medianRatio(took[0], took[1]), 0.8)
		b.report.figure("grep: with -i / bare", medianRatio(took[0], took[2]))
		b.report.figure("grep: bare with colours, MB/s", float64(grepLogs*len(colored.text()))/1e6/median(took[3]))
		b.report.atLeast("grep: 1 GB with colours in each line / bare", medianRatio(took[3], took[4]), 0.5)
		used, err := residentOf(process.Pid)
		b.report.atMost("grep: the archiver's peak memory, MiB", used.peak, 128)
		return err
	})
}

// bareSearch counts the needle in each log of a namespace, with as many workers as the archiver has.
func (a *archiveBench) bareSearch(namespace string) (float64, error) {
	files, err := filepath.Glob(a.pathOf(namespace + "_*/copies/*/*" + archive.CopySuffix))
	if err != nil {
		return 0, err
	}
	begun := time.Now()
	var workers errgroup.Group
	for first := range server.GrepWorkers {
		workers.Go(func() (err error) {
			var text gzip.Reader
			chunk := make([]byte, 256<<10)
			for i := first; i < len(files); i += server.GrepWorkers {
				err = errors.Join(err, countIn(files[i], &text, chunk))
			}
			return err
		})
	}
	err = workers.Wait()
	return time.Since(begun).Seconds(), err
}

// countIn takes a copy, whose first file is its log.
func countIn(path string, text *gzip.Reader, chunk []byte) error {
	files, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer files.Close()
	file, err := files.File[0].OpenRaw()
	if err != nil {
		return err
	}
	found := 0
	for err = text.Reset(file); err == nil; {
		var n int
		n, err = text.Read(chunk)
		found += bytes.Count(chunk[:n], []byte(needle))
	}
	if found == 0 || !errors.Is(err, io.EOF) {
		return errors.Join(errors.New(path+" has no match"), err)
	}
	return nil
}
