// Package store is the archive in a bucket: writing, finding and expiring the copies of pods and runs.
//
// No object is ever written twice, so any number of replicas can work at once, with no lock and no conditional write.
// docs/archive-format.md describes what is stored.
package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// Store is one cluster's archive.
type Store struct {
	// clusters has a folder for each, and bucket is this one's.
	clusters bucket.Bucket
	bucket   bucket.Bucket
	cluster  string
	now      func() time.Time
	journal  *journal
	writer   *journalWriter
	shares   *shares
	ledger   *ledgerReader
	erasures *erasures
	// summing bounds the text of the listings that are being read for their sums.
	summing *semaphore.Weighted
	// mustFold says that the journal has a row of what was erased.
	mustFold atomic.Bool
	// sawDamage says that a reader has met a listing that it could not read, which a sweep can make again.
	sawDamage atomic.Bool
}

// New takes an identity that is a valid name. now is the API server's time, from which a retention counts.
func New(whole bucket.Bucket, cluster string, now func() time.Time) *Store {
	clusters := bucket.Under(whole, archive.Root)
	own := bucket.Under(clusters, cluster+"/")
	return &Store{
		clusters: clusters, bucket: own, cluster: cluster, now: now,
		journal: newJournal(own), writer: newJournalWriter(own), shares: &shares{bucket: own},
		ledger: newLedgerReader(own), erasures: &erasures{bucket: own, now: now}, summing: semaphore.NewWeighted(readAhead),
	}
}

var (
	// ErrBucket marks a failure that says nothing of the pod, and so is never a reason to give up on its log.
	ErrBucket = bucket.ErrFailed
	// ErrUnreadable marks what is damaged, or of a later format.
	ErrUnreadable = errors.New("the copy cannot be read")
)

// IsAbsent reports whether a read failed because there is no such object.
func IsAbsent(err error) bool { return errors.Is(err, bucket.ErrAbsent) }

// IgnoreAbsent returns nil if there is no such object, and any other error as it is.
func IgnoreAbsent(err error) error {
	if IsAbsent(err) {
		return nil
	}
	return err
}

// Cluster is the identity that the store's keys have.
func (s *Store) Cluster() string { return s.cluster }

// Now is the API server's time.
func (s *Store) Now() time.Time { return s.now() }

// KeepsVersions says whether the bucket keeps what is removed from it.
func (s *Store) KeepsVersions(ctx context.Context) bucket.Versioning {
	return bucket.VersioningOf(ctx, s.bucket)
}

// OtherClusters returns the other identities that the bucket has, in order.
func (s *Store) OtherClusters(ctx context.Context) (others []string, err error) {
	err = s.clusters.List(ctx, "", func(key string) {
		name, isFolder := strings.CutSuffix(key, "/")
		if isFolder && name != s.cluster && archive.ValidName(name) {
			others = append(others, name)
		}
	})
	slices.Sort(others)
	return others, err
}

// Namespaces returns those that have had a name, or all if that is empty.
func (s *Store) Namespaces(ctx context.Context, name string) (found []archive.Namespace, err error) {
	if name != "" {
		name += "_"
	}
	err = s.bucket.List(ctx, name, func(key string) {
		if namespace, ok := archive.NamespaceOf(key); ok {
			found = append(found, namespace)
		}
	})
	return found, err
}

// Gather calls get for each of some things at once, and joins the results in no order.
func Gather[T, R any](ctx context.Context, things []T, get func(context.Context, T) ([]R, error)) (all []R, err error) {
	if len(things) == 1 {
		return get(ctx, things[0])
	}
	var mu sync.Mutex
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(bucket.RequestsAtOnce)
	for _, thing := range things {
		requests.Go(func() error {
			more, err := get(ctx, thing)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, more...)
			return err
		})
	}
	err = requests.Wait()
	return all, err
}

// nonce keeps two writers' keys apart.
func nonce() string { return fmt.Sprintf("%016x", rand.Uint64()) }
