package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

const (
	largeLogBytes = 256 << 20
	// failedTest lies in the middle of each log, and must be found there.
	failedTest = "--- FAIL: TestCheckout (0.02s)"
	compiled   = "compiled example.com/shop/package%03d in %4d ms, output %016x"
)

// logKind is a text that repeats with three random numbers, perLine times in a line.
type logKind struct {
	name, format string
	perLine      int
}

var logKinds = []logKind{
	{"a build", compiled, 1},
	{"colours", "\x1b[1;32mcompiled\x1b[0m example.com/shop/\x1b[1mpackage%03d\x1b[0m in %4d ms, output %016x", 1},
	{"errors only", "ERROR could not load part %d, row %d: invalid checksum %016x", 1},
	{"JSON", `{"level":"info","msg":"row loaded","part":%d,"row":%d,"trace":"%016x","error":null}`, 1},
	{"errors in JSON", `{"level":"error","msg":"row failed","part":%d,"row":%d,"trace":"%016x","error":"connection refused"}`, 1},
	{"lines of 3 KB", compiled + "; ", 40},
	{"lines of 20 KB", compiled + "; ", 270},
	{"lines of 128 MiB", compiled + "; ", largeLogBytes},
}

// appendTo adds whole lines with their times, until a text has a size.
func (k logKind) appendTo(text []byte, size int, random *rand.Rand) []byte {
	at := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	for len(text) < size {
		at = at.Add(time.Duration(random.IntN(1e6)))
		text = at.AppendFormat(text, time.RFC3339Nano+" ")
		for i := 0; i < k.perLine && len(text) < size; i++ {
			text = fmt.Appendf(text, k.format, random.IntN(400), random.IntN(9000), random.Uint64())
		}
		text = append(text, '\n')
	}
	return text
}

// stored is a large log as the archive has it.
func (k logKind) stored() ([]byte, error) {
	random := rand.New(rand.NewPCG(1, 1))
	text := k.appendTo(nil, largeLogBytes/2, random)
	text = append(text, failedTest+"\n"...)
	text = k.appendTo(text, largeLogBytes, random)
	var packed bytes.Buffer
	_, err := logtext.Pack(&packed, func() io.Reader { return bytes.NewReader(text) }, int64(len(text)))
	return packed.Bytes(), err
}

// failing finds the failing line of large logs in this process, as the archiver does.
func (b *bench) failing(ctx context.Context) error {
	peak := 0.0
	for _, kind := range logKinds {
		stored, err := kind.stored()
		if err != nil {
			return err
		}
		held, err := heapOfFind(stored)
		if err != nil {
			return err
		}
		peak = max(peak, held)
		took, err := alternate(b.rounds, onProcessor(decompress, stored), onProcessor(findFailure, stored))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		notef("%s: %.2f s to decompress, and %.2f s and %.2f MiB to find", kind.name, median(took[0]), median(took[1]), held/(1<<20))
		b.report.atMost("failing: processor time / bare decompression, "+kind.name, medianRatio(took[1], took[0]), 2)
	}
	b.report.atMost("failing: peak heap, MiB", peak/(1<<20), 8)
	return nil
}

func onProcessor(read func(io.Reader) error, stored []byte) func() (float64, error) {
	return func() (float64, error) {
		runtime.GC()
		began := ownProcessorTime()
		err := read(bytes.NewReader(stored))
		return (ownProcessorTime() - began).Seconds(), err
	}
}

func decompress(stored io.Reader) error {
	text, err := gzip.NewReader(stored)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, text)
	return err
}

// findFailure fails unless the excerpt has the failed test. In a log of errors, a later one may be the failing line.
func findFailure(stored io.Reader) error {
	found, err := failing.FindInPacked(stored)
	for _, line := range found.Excerpt {
		if strings.Contains(line.Text, failedTest) {
			return err
		}
	}
	return errors.Join(errors.New("the failed test was not found"), err)
}

// heapOfFind is the most that one search holds, with the pools that it fills.
func heapOfFind(stored []byte) (float64, error) {
	before := liveHeap()
	watched := heapWatcher{Reader: bytes.NewReader(stored)}
	err := findFailure(&watched)
	return watched.peak - before, err
}

// heapWatcher notes the live heap now and then while it is read.
type heapWatcher struct {
	Reader *bytes.Reader
	reads  int
	peak   float64
}

func (w *heapWatcher) Read(into []byte) (int, error) {
	const readsPerLook = 256
	w.reads++
	if w.reads%readsPerLook == 0 {
		w.peak = max(w.peak, liveHeap())
	}
	return w.Reader.Read(into)
}
