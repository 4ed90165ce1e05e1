package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive/api"
)

const (
	ownRetention = "90d"
	// Of the earlierPods, the first is held, and those from firstErased on are erased.
	earlierPods = 4
	firstErased = 2
)

// terms is writes for two namespaces, of which one has its own retention, a hold and erasures.
// They run at once, each on its own plane, since how many saves share a write of the journal depends on the machine's load.
func (b *bench) terms(ctx context.Context) error {
	var plain, kept s3Requests
	sides, ctx := errgroup.WithContext(ctx)
	sides.Go(func() (err error) {
		plain, err = b.savesAfter(ctx, func(*archiveBench, context.Context) error { return nil })
		return err
	})
	sides.Go(func() error {
		return onNewPlane(ctx, b.options, b.report, func(other *bench, ctx context.Context) (err error) {
			kept, err = other.savesAfter(ctx, (*archiveBench).setTerms)
			return err
		})
	})
	if err := sides.Wait(); err != nil {
		return err
	}
	notef("with none: %s\nwith terms: %s", plain, kept)
	added := (kept.puts - kept.indexPuts) - (plain.puts - plain.indexPuts)
	b.report.atMost("terms: writes outside the index that a retention, a hold and erasures add to 1,200 runs", float64(added), 0)
	b.report.figure("terms: all writes with them / with none", float64(kept.puts)/float64(plain.puts))
	b.report.atMost("terms: writes for each run with them", float64(kept.puts)/cronRuns, maxWritesForARun)
	b.report.figure("terms: lists and reads that they add to each run", float64(kept.lists+kept.gets-plain.lists-plain.gets)/cronRuns)
	return nil
}

// savesAfter counts as writes does, in an archive that has had some pods and an archiver before.
func (b *bench) savesAfter(ctx context.Context, prepare func(*archiveBench, context.Context) error) (requests s3Requests, _ error) {
	err := b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		earlier := filling{namespace: namespace, pods: earlierPods, logs: earlierPods, logBytes: cronLog, every: time.Minute}
		if err := a.fill(ctx, earlier); err != nil {
			return err
		}
		// fill has taken its label off.
		if err := a.Apply(ctx, harness.Namespace(namespace, "true")); err != nil {
			return err
		}
		return a.withFolderOnS3(ctx, func(s3 *distantS3) error {
			if err := a.withIdleArchiver(ctx, s3, func(*harness.Process) error { return prepare(a, ctx) }); err != nil {
				return err
			}
			s3.takeRequests()
			err := a.saveCronRuns(ctx, time.Second/runsPerSecond, s3.flag())
			requests = s3.takeRequests()
			return err
		})
	})
	return requests, err
}

func (a *archiveBench) setTerms(ctx context.Context) error {
	const in = " -n " + namespace
	if err := a.Apply(ctx, harness.Namespace(namespace, "true", "retention="+ownRetention)); err != nil {
		return err
	}
	if _, _, err := a.run("hold " + podName(0) + in); err != nil {
		return err
	}
	for i := firstErased; i < earlierPods; i++ {
		if _, err := a.erasing(podName(i)+" --confirm"+in, 1, api.Erased)(); err != nil {
			return err
		}
	}
	_, err := checking(a, "archive usage"+in, checkTerms)()
	return err
}

// checkTerms fails unless the archiver goes by all that setTerms has asked for.
func checkTerms(rows []api.UsageRow) error {
	var copies, held int
	for _, row := range rows {
		if row.Retention.String() != ownRetention {
			return fmt.Errorf("the retention is %s", row.Retention)
		}
		copies += row.Copies
		held += row.Held
	}
	if copies != firstErased || held != 1 {
		return fmt.Errorf("there are %d copies, and %d are held", copies, held)
	}
	return nil
}
