package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

const fewExpired = 3000

// expiry times one pass that removes a whole archive on a folder, and one for ten times the runs.
func (b *bench) expiry(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		folder, err := a.folder(ctx)
		if err != nil {
			return err
		}
		of := func(n int) func() (float64, error) {
			return func() (float64, error) {
				if err := a.fill(ctx, oldRuns(n)); err != nil {
					return 0, err
				}
				return a.expire(ctx, folder, n)
			}
		}
		took, err := alternate(a.rounds, of(fewExpired), of(10*fewExpired))
		if err == nil {
			a.report.atMost("expiry: the time for each run with 30,000 / with 3,000", medianRatio(took[1], took[0])/10, 1.25)
		}
		return err
	})
}

// expiryOnS3 gives the rate of one pass as that of a day.
func (b *bench) expiryOnS3(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := a.fill(ctx, oldRuns(fewExpired)); err != nil {
			return err
		}
		return withS3(ctx, func(s3 *distantS3) error {
			s, err := s3.open(ctx)
			if err != nil {
				return err
			}
			took, err := alternate(a.rounds, func() (float64, error) {
				if err := s3.upload(ctx, a.rig.Dir, anyKey); err != nil {
					return 0, err
				}
				return a.expire(ctx, s, fewExpired)
			})
			if err == nil {
				a.report.atLeast("expiry: runs in a day on S3, millions", fewExpired/median(took[0])*(24*time.Hour).Seconds()/1e6, 5)
			}
			return err
		})
	})
}

func oldRuns(n int) filling {
	return filling{namespace: "old", pods: n, withJobs: true, age: 2 * time.Hour, every: time.Second / runsPerSecond}
}

// expire times a pass that must remove n pods and their Jobs.
func (a *archiveBench) expire(ctx context.Context, s *archivestore.Store, n int) (float64, error) {
	tender := a.tenderOf(s, stamp.After(time.Hour))
	begun := time.Now()
	removed, err := tender.Expire(ctx)
	err = errors.Join(err, tender.Settle(ctx))
	took := time.Since(begun).Seconds()
	if err == nil && removed != 2*n {
		err = fmt.Errorf("%d of %d pods and Jobs were removed", removed, 2*n)
	}
	notef("%d runs in %.2f s", n, took)
	return took, err
}
