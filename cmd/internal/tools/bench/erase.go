package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// erasedRuns have two copies each.
	erasedRuns   = 5000
	erasedCopies = 2 * erasedRuns

	leakyNamespace = "leaky"
	leakyLogBytes  = 100_000
	leakedToken    = "tok_9f2c1e7a4b8d"
)

// erase times "archive erase" on S3.
func (b *bench) erase(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := a.eraseAgainstExpiry(ctx); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(a.rig.Dir, archive.Root)); err != nil {
			return err
		}
		if err := a.fillLeak(ctx); err != nil {
			return err
		}
		return a.withFolderOnS3(ctx, func(s3 *distantS3) error {
			return a.withIdleArchiver(ctx, s3, func(*harness.Process) error { return a.eraseLeak() })
		})
	})
}

// withFolderOnS3 starts a new server, so that nothing is left of the last contender.
func (a *archiveBench) withFolderOnS3(ctx context.Context, run func(*distantS3) error) error {
	return withS3(ctx, func(s3 *distantS3) error {
		if err := s3.upload(ctx, a.rig.Dir, anyKey); err != nil {
			return err
		}
		return run(s3)
	})
}

func (a *archiveBench) withIdleArchiver(ctx context.Context, s3 *distantS3, run func(*harness.Process) error) error {
	process, err := harness.Start(ctx, a.archiverCommand(s3.flag()))
	if err != nil {
		return err
	}
	defer process.Stop()
	if err := awaitIdle(ctx, process); err != nil {
		return err
	}
	err = run(process)
	if log := process.Log(); log != "" {
		notef("the archiver logged:\n%.3000s", log)
	}
	return err
}

// removal is what it took to remove all copies.
type removal struct {
	seconds  float64
	requests s3Requests
}

func (a *archiveBench) eraseAgainstExpiry(ctx context.Context) error {
	if err := a.fill(ctx, oldRuns(erasedRuns)); err != nil {
		return err
	}
	onS3 := func(remove func(context.Context, *distantS3) (removal, error), tombstones int) func() (removal, error) {
		return func() (r removal, _ error) {
			err := a.withFolderOnS3(ctx, func(s3 *distantS3) (err error) {
				r, err = remove(ctx, s3)
				if err != nil {
					return err
				}
				notef("that took %s", r.requests)
				return errors.Join(checkObjects(ctx, s3, tombstones), checkIndex(ctx, s3, tombstones))
			})
			return r, err
		}
	}
	removals, err := alternate(a.rounds, onS3(a.expireAll, 0), onS3(a.eraseAll, erasedCopies))
	if err != nil {
		return err
	}
	took := column(removals, func(r removal) float64 { return r.seconds })
	requests := column(removals, func(r removal) float64 { return r.requests.all() })
	a.report.figure("erase: expiring 10,000 copies, seconds", median(took[0]))
	a.report.atMost("erase: 10,000 copies / expiring them", medianRatio(took[1], took[0]), 2)
	a.report.figure("erase: requests to S3 for each copy", median(requests[1])/erasedCopies)
	a.report.figure("erase: the same for expiry", median(requests[0])/erasedCopies)
	a.report.figure("erase: the archiver's peak memory, MiB", a.peakMiB)
	return nil
}

func (a *archiveBench) expireAll(ctx context.Context, s3 *distantS3) (removal, error) {
	s, err := s3.open(ctx)
	if err != nil {
		return removal{}, err
	}
	took, err := a.expire(ctx, s, erasedRuns)
	return removal{seconds: took, requests: s3.takeRequests()}, err
}

func (a *archiveBench) eraseAll(ctx context.Context, s3 *distantS3) (r removal, _ error) {
	erase := a.erasing("-n "+oldRuns(erasedRuns).namespace+" --until 1h --confirm", erasedCopies, api.Erased)
	err := a.withIdleArchiver(ctx, s3, func(process *harness.Process) error {
		s3.takeRequests()
		took, err := erase()
		if err != nil {
			return err
		}
		r = removal{seconds: took, requests: s3.takeRequests()}
		busy, _ := process.Metric("process_cpu_seconds_total")
		notef("%d copies erased in %.2f s; the archiver has taken %.2f s of processor time", erasedCopies, took, busy)
		used, err := residentOf(process.Pid)
		a.peakMiB = max(a.peakMiB, used.peak)
		return err
	})
	return r, err
}

// erasing times an erasure that must list n pods and runs, all with one result.
func (a *archiveBench) erasing(args string, n int, result api.EraseResult) func() (float64, error) {
	return checking(a, "archive erase "+args, func(items []api.EraseItem) error {
		hasOther := slices.ContainsFunc(items, func(item api.EraseItem) bool { return item.Result != result })
		if len(items) != n || hasOther {
			return fmt.Errorf("it lists %d, and should list %d as %q", len(items), n, result)
		}
		return nil
	})
}

// checkObjects fails unless the bucket has no copy or log, and so many tombstones.
func checkObjects(ctx context.Context, s3 *distantS3, tombstones int) error {
	b, err := s3.bucket(ctx)
	if err != nil {
		return err
	}
	var erased, left int
	err = b.Walk(ctx, archive.Root, func(object bucket.Listed) {
		key, isCopy := archive.ParseCopyKey(object.Key)
		if isCopy && key.IsTombstone() {
			erased++
		} else if strings.Contains(object.Key, "/copies/") {
			left++
		}
	})
	if err == nil && (left > 0 || erased != tombstones) {
		return fmt.Errorf("the bucket still has %d copies, and %d of %d tombstones", left, erased, tombstones)
	}
	return err
}

// checkIndex is checkObjects for the rows.
func checkIndex(ctx context.Context, s3 *distantS3, tombstones int) error {
	s, err := s3.open(ctx)
	if err != nil {
		return err
	}
	namespaces, err := s.Namespaces(ctx, "")
	if err != nil {
		return err
	}
	var erased, left int
	unreadable, err := s.Scan(ctx, archivestore.Selection{Namespaces: namespaces, Both: true}, func(saved *archivestore.Saved) bool {
		if saved.Erased != nil {
			erased++
		} else {
			left++
		}
		return true
	})
	if err == nil && (left+unreadable > 0 || erased != tombstones) {
		return fmt.Errorf("the index still has %d copies, and %d of %d tombstones", left+unreadable, erased, tombstones)
	}
	return err
}

// fillLeak writes 1,000 logs, and one more whose last line has the token.
func (a *archiveBench) fillLeak(ctx context.Context) error {
	f := filling{namespace: leakyNamespace, pods: grepLogs, logs: grepLogs, logBytes: leakyLogBytes, every: time.Minute}
	if err := a.fill(ctx, f); err != nil {
		return err
	}
	space, err := a.Client.CoreV1().Namespaces().Get(ctx, f.namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	s, err := a.folder(ctx)
	if err != nil {
		return err
	}
	log, packed, err := packedLog(f.text() + kubelet.Timestamped("logging in with "+leakedToken+"\n"))
	if err != nil {
		return err
	}
	leaky, err := f.putCopy(ctx, s, recordOf(space, f.pods, time.Now(), log), packed)
	if err != nil {
		return err
	}
	return errors.Join(s.Index(ctx, leaky), a.fold(ctx))
}

// eraseLeak compares the two searches while the token is still there, and then erases it.
func (a *archiveBench) eraseLeak() error {
	const in = " -n " + leakyNamespace
	const search = "--grep " + leakedToken + " -F" + in
	searches, err := alternate(a.rounds, a.reading("grep -F "+leakedToken+in), a.erasing(search, 1, api.WouldBeErased))
	if err != nil {
		return err
	}
	confirmed, err := a.erasing(search+" --confirm", 1, api.Erased)()
	if err != nil {
		return err
	}
	if _, err := a.erasing(search, 0, api.WouldBeErased)(); err != nil {
		return err
	}
	notef("grep %.2f s; erase --grep %.2f s, and %.2f s with --confirm", median(searches[0]), median(searches[1]), confirmed)
	a.report.figure("erase: --grep with no --confirm through 1,000 logs / grep", medianRatio(searches[1], searches[0]))
	var took []float64
	for i := range a.rounds {
		one, err := a.erasing(podName(i)+" --confirm"+in, 1, api.Erased)()
		if err != nil {
			return err
		}
		took = append(took, one)
	}
	a.report.figure("erase: one pod, seconds", median(took))
	return nil
}
