package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/failing"
)

const (
	signedNamespace = "signed"
	// kindsOfFailure is how many signatures the workload has.
	kindsOfFailure = 20
)

// signatures measures, on S3, a week of one CronJob with 10,000 Jobs. Every seventh has failed, and so has the newest.
func (b *bench) signatures(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		manifest, err := json.Marshal(realisticPod(signedNamespace, podName(0)))
		if err != nil {
			return err
		}
		f := aWeekOf(signedNamespace, smallArchive)
		f.withJobs = true
		f.logs = 2
		f.logBytes = smallLog
		f.manifest = manifest
		f.adjust = sign
		if err := a.fill(ctx, f); err != nil {
			return err
		}
		return a.withListingsOnS3(ctx, func(ctx context.Context, s3 *distantS3, _ *harness.Process) error {
			if err := s3.upload(ctx, a.rig.Dir, isOfTheLastTwo); err != nil {
				return err
			}
			if err := a.sumBySignature(s3); err != nil {
				return err
			}
			return a.explainAmongMany(ctx, s3)
		})
	})
}

func sign(i int, pod *archive.Record) {
	pod.Owners[1].Name = "nightly"
	if pod.Outcome == archive.Failed {
		text := fmt.Sprintf("checkout_test.go:%d: total = 1999, want 2000", i%kindsOfFailure)
		pod.FailingLine = &archive.FailingLine{Line: archive.Line{Number: 10, Text: text}}
		pod.Signature = failing.Digest(text)
	}
}

func isOfTheLastTwo(key string) bool {
	for _, name := range []string{jobName(0), podName(0), jobName(1), podName(1)} {
		if strings.Contains(key, "_"+name+"_") {
			return true
		}
	}
	return false
}

func (a *archiveBench) sumBySignature(s3 *distantS3) error {
	const plain = "report --since 8d -n " + signedNamespace
	s3.copyGets.Store(0)
	took, err := alternate(searches, a.reading(plain), a.reading(plain+" --by signature"))
	if err != nil {
		return err
	}
	notef("report: %.0f ms, and %.0f ms by signature", 1e3*median(took[0]), 1e3*median(took[1]))
	a.report.atMost("signatures: report --by signature / report", medianRatio(took[1], took[0]), 1.2)
	a.report.atMost("signatures: copies or logs read for those reports", float64(s3.copyGets.Load()), 0)
	return nil
}

// explaining is what one explain has cost.
type explaining struct{ requests, seconds float64 }

func (a *archiveBench) explainAmongMany(ctx context.Context, s3 *distantS3) error {
	f, err := a.startFront(ctx)
	if err != nil {
		return err
	}
	defer f.close()
	roundTrip := func() (explaining, error) {
		seconds, err := s3.roundTrip(ctx)
		return explaining{seconds: seconds}, err
	}
	costs, err := alternate(searches, a.explainThrough(f, true), a.explainThrough(f, false), roundTrip)
	if err != nil {
		return err
	}
	requests := column(costs, func(e explaining) float64 { return e.requests })
	took := column(costs, func(e explaining) float64 { return e.seconds })
	notef("explain: %.0f requests in %.0f ms when plain, and %.0f in %.0f ms when whole; a round trip to the bucket %.0f ms",
		median(requests[0]), 1e3*median(took[0]), median(requests[1]), 1e3*median(took[1]), 1e3*median(took[2]))
	a.report.atMost("signatures: explain among 10,000 runs / a plain one, requests", medianRatio(requests[1], requests[0]), 3)
	a.report.atMost("signatures: explain among 10,000 runs / a plain one, time", medianRatio(took[1], took[0]), 3)
	a.report.figure("signatures: explain among 10,000 runs, round trips to the bucket", medianRatio(took[1], took[2]))
	return nil
}

func (a *archiveBench) explainThrough(f *front, isPlain bool) func() (explaining, error) {
	return func() (explaining, error) {
		f.isPlain.Store(isPlain)
		before := f.requests()
		begun := time.Now()
		result := harness.Run(a.command(f.cluster.Kubeconfig, f.args("explain", "job/"+jobName(0), "-n", signedNamespace, "-o", "json")...))
		cost := explaining{requests: float64(f.requests() - before), seconds: time.Since(begun).Seconds()}
		var story explain.Story
		if result.Code != 0 || json.Unmarshal([]byte(result.Stdout), &story) != nil || story.LastLines == nil {
			return cost, fmt.Errorf("podlapse explain has no log to show: %s%s", result.Stdout, result.Stderr)
		}
		isWhole := story.Seen != nil && story.Seen.Count > 1 && story.Changes != nil
		if isWhole == isPlain {
			return cost, fmt.Errorf("podlapse explain has not given the answer that is to be measured: %s", result.Stdout)
		}
		return cost, nil
	}
}
