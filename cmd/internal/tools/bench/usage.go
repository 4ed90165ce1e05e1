package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive/api"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
)

const (
	largeTeam       = "many"
	podsOfLargeTeam = 10 * smallArchive
)

// sums has what each namespace was given.
type sums map[string]archivestore.Sum

// usage times "archive usage" on S3, with a million pods in 300 namespaces.
func (b *bench) usage(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		fillings := []filling{aWeekOf(largeTeam, podsOfLargeTeam)}
		for i := range teams - 1 {
			fillings = append(fillings, aWeekOf(fmt.Sprint("team-", i), (largeArchive-podsOfLargeTeam+i)/(teams-1)))
		}
		begun := time.Now()
		filled := sums{}
		var total archivestore.Sum
		for _, f := range fillings {
			sum, err := a.fillListings(ctx, f)
			if err != nil {
				return err
			}
			filled[f.namespace] = sum
			total.Add(sum)
		}
		notef("%d pods in %d namespaces were indexed in %.0f s", total.Copies, len(filled), time.Since(begun).Seconds())
		return a.withListingsOnS3(ctx, func(ctx context.Context, s3 *distantS3, process *harness.Process) error {
			if err := errors.Join(a.usageOfAll(ctx, s3, filled), a.usageOfOne(ctx, s3, filled[largeTeam])); err != nil {
				return err
			}
			a.report.atMost("usage: reads of a copy", float64(s3.copyGets.Load()), 0)
			used, err := residentOf(process.Pid)
			a.report.figure("usage: the archiver's peak memory, MiB", used.peak)
			return err
		})
	})
}

// fillListings is fill with no copies. Each row has a size of its own.
func (a *archiveBench) fillListings(ctx context.Context, f filling) (sum archivestore.Sum, _ error) {
	space := harness.Namespace(f.namespace, "")
	if err := a.Apply(ctx, space); err != nil {
		return sum, err
	}
	s, err := a.folder(ctx)
	if err != nil {
		return sum, err
	}
	log, _, err := packedLog(buildLog(smallLog))
	if err != nil {
		return sum, err
	}
	newest := time.Now().Add(-f.age)
	copies := make([]*archivestore.Copy, f.pods)
	for i := range copies {
		c := standInFor(recordOf(space, i, newest.Add(-time.Duration(i)*f.every), log))
		c.Bytes = 1 + rand.Int64N(smallLog)
		copies[i] = c
		sum.Copies++
		sum.Bytes += c.Bytes
		sum.Oldest = c.Record.FinishedAt
	}
	if err := s.Index(ctx, copies...); err != nil {
		return sum, err
	}
	return sum, a.fold(ctx)
}

func (a *archiveBench) usageOfAll(ctx context.Context, s3 *distantS3, filled sums) error {
	usage := checking(a, "archive usage -A", filled.check)
	// Only this one reads the entries of the ledgers.
	first, err := usage()
	if err != nil {
		return err
	}
	roundTrip := func() (float64, error) { return s3.roundTrip(ctx) }
	took, err := alternate(a.rounds, roundTrip, a.reading("history -A --limit 10"), usage)
	if err != nil {
		return err
	}
	notef("a round trip %.0f ms; history %.2f s; usage %.2f s, and %.2f s at first",
		1e3*median(took[0]), median(took[1]), median(took[2]), first)
	a.report.figure("usage: history -A --limit 10, round trips", medianRatio(took[1], took[0]))
	a.report.figure("usage: -A over 300 namespaces and a million pods, round trips", medianRatio(took[2], took[0]))
	a.report.atMost("usage: -A / history -A --limit 10", medianRatio(took[2], took[1]), 3)
	return nil
}

func (a *archiveBench) usageOfOne(ctx context.Context, s3 *distantS3, filled archivestore.Sum) error {
	roundTrip := func() (float64, error) { return s3.roundTrip(ctx) }
	usage := checking(a, "archive usage -n "+largeTeam, sums{largeTeam: filled}.check)
	took, err := alternate(a.rounds, roundTrip, a.reading("report -n "+largeTeam), usage)
	if err != nil {
		return err
	}
	notef("in one namespace: report %.2f s; usage %.2f s", median(took[1]), median(took[2]))
	a.report.figure("usage: -n on 100,000 pods, round trips", medianRatio(took[2], took[0]))
	a.report.figure("usage: -n on 100,000 pods / report -n", medianRatio(took[2], took[1]))
	return nil
}

// check takes the rows of namespaces, or those of their workloads.
func (filled sums) check(rows []api.UsageRow) error {
	shown := sums{}
	for _, row := range rows {
		sum := shown[row.Namespace]
		sum.Add(archivestore.Sum{Copies: row.Copies, Bytes: row.Bytes, Oldest: row.Oldest})
		shown[row.Namespace] = sum
	}
	isSame := func(a, b archivestore.Sum) bool {
		return a.Copies == b.Copies && a.Bytes == b.Bytes && a.Oldest.Equal(b.Oldest)
	}
	if !maps.EqualFunc(shown, filled, isSame) {
		return fmt.Errorf("it shows %v, and the archive has %v", shown, filled)
	}
	return nil
}
