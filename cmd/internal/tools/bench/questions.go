package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	week        = 7 * 24 * time.Hour
	teams       = 300
	podsOfATeam = 14
)

// questions times history and report on S3, in round trips to the bucket.
func (b *bench) questions(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		err := errors.Join(a.fill(ctx, aWeekOf("few", smallArchive)), a.fill(ctx, aWeekOf("many", 10*smallArchive)))
		for i := range teams {
			err = errors.Join(err, a.fill(ctx, aWeekOf(fmt.Sprint("team-", i), podsOfATeam)))
		}
		if err != nil {
			return err
		}
		return a.withListingsOnS3(ctx, a.ask)
	})
}

// withListingsOnS3 runs an archiver on a bucket that has all of the folder but its copies.
func (a *archiveBench) withListingsOnS3(ctx context.Context, run func(context.Context, *distantS3, *harness.Process) error) error {
	folder, err := a.folder(ctx)
	if err != nil {
		return err
	}
	// The pass gives each namespace its ledger, which the archiver would else write while it is measured.
	if _, err := a.tenderOf(folder, stamp.Never()).Expire(ctx); err != nil {
		return err
	}
	return withS3(ctx, func(s3 *distantS3) error {
		s3.refusesSweeps.Store(true)
		if err := s3.upload(ctx, a.rig.Dir, func(key string) bool { return !strings.HasSuffix(key, archive.CopySuffix) }); err != nil {
			return err
		}
		process, err := harness.Start(ctx, a.archiverCommand("--retention=never", s3.flag()))
		if err != nil {
			return err
		}
		defer process.Stop()
		return run(ctx, s3, process)
	})
}

func aWeekOf(namespace string, pods int) filling {
	return filling{namespace: namespace, pods: pods, every: week / time.Duration(pods+1)}
}

func (a *archiveBench) ask(ctx context.Context, s3 *distantS3, process *harness.Process) error {
	roundTrip := func() (float64, error) { return s3.roundTrip(ctx) }
	took, err := alternate(a.rounds, roundTrip, a.reading("history -A --limit 10"), a.reading("report -n few"), a.reading("report -n many"))
	if err != nil {
		return err
	}
	notef("a round trip %.0f ms; history %.2f s; reports %.2f s and %.2f s",
		1e3*median(took[0]), median(took[1]), median(took[2]), median(took[3]))
	a.report.atMost("questions: history -A --limit 10 over 300 namespaces, round trips", medianRatio(took[1], took[0]), 32)
	a.report.atMost("questions: report on 10,000 pods, round trips", medianRatio(took[2], took[0]), 24)
	a.report.atMost("questions: report on 100,000 pods, round trips", medianRatio(took[3], took[0]), 3*70)
	a.report.figure("questions: report on 100,000 pods / on 10,000", medianRatio(took[3], took[2]))
	used, err := residentOf(process.Pid)
	a.report.figure("questions: the archiver's peak memory, MiB", used.peak)
	return err
}
