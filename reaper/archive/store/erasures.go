package store

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// horizonLease is how long a writer goes by a horizon that it has read. An erasure waits for longer than that.
	horizonLease = 2 * time.Second
	// horizonSlack allows for the error in a replica's idea of the API server's time.
	horizonSlack = 2 * time.Second
	// clusterHorizon is the latest of all namespaces, so that a cluster which erases nothing reads only this.
	clusterHorizon = "erased/all.json"
)

func horizonKey(namespace archive.Namespace) string {
	return "erased/" + strings.TrimSuffix(namespace.Folder(), "/") + ".json"
}

// horizon is the one kind of object that is written again. Nothing that was created after it has a tombstone.
type horizon struct {
	At time.Time `json:"at"`
}

// erasures spares nearly every save a look for a tombstone. It is safe for concurrent use.
type erasures struct {
	bucket bucket.Bucket
	now    func() time.Time
	reads  singleflight.Group

	mu    sync.Mutex
	known map[string]leasedHorizon
}

type leasedHorizon struct{ at, readAt time.Time }

// reach reports whether a namespace has had an erasure since a time, or may have.
func (e *erasures) reach(ctx context.Context, namespace archive.Namespace, since time.Time) (bool, error) {
	for _, key := range []string{clusterHorizon, horizonKey(namespace)} {
		at, err := e.leased(ctx, key)
		if err != nil || at.IsZero() || at.Before(since) {
			return false, err
		}
	}
	return true, nil
}

// leased returns a horizon from a read that began at most horizonLease before the call.
func (e *erasures) leased(ctx context.Context, key string) (time.Time, error) {
	calledAt := e.now()
	for {
		known := e.get(key)
		if age := calledAt.Sub(known.readAt); age.Abs() < horizonLease {
			return known.at, nil
		}
		// The read serves several callers, and a bucket gives up by itself.
		shared := e.reads.DoChan(key, func() (any, error) { return e.read(context.WithoutCancel(ctx), key) })
		select {
		case result := <-shared:
			read, _ := result.Val.(leasedHorizon)
			if result.Err != nil || calledAt.Sub(read.readAt) < horizonLease {
				return read.at, result.Err
			}
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		}
	}
}

func (e *erasures) get(key string) leasedHorizon {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.known[key]
}

// maxHorizons bounds the memory of a cluster whose namespaces come and go.
const maxHorizons = 4096

// read takes a horizon that is damaged for one that covers everything.
func (e *erasures) read(ctx context.Context, key string) (leasedHorizon, error) {
	read := leasedHorizon{readAt: e.now()}
	data, _, err := bucket.ReadBytes(ctx, e.bucket, key, 0, maxEntry)
	if IgnoreAbsent(err) != nil {
		return read, err
	}
	var stored horizon
	if err == nil && json.Unmarshal(data, &stored) != nil {
		stored.At = read.readAt.Add(erasingFor)
	}
	read.at = stored.At
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.known == nil || len(e.known) >= maxHorizons {
		e.known = map[string]leasedHorizon{}
	}
	e.known[key] = read
	return read, nil
}

// announce moves the horizons of some namespaces up to a time. It reports whether any was behind that.
func (e *erasures) announce(ctx context.Context, namespaces []archive.Namespace, at time.Time) (moved bool, err error) {
	keys := []string{clusterHorizon}
	for _, namespace := range namespaces {
		keys = append(keys, horizonKey(namespace))
	}
	data, err := json.Marshal(horizon{At: at.UTC()})
	if err != nil {
		return false, err
	}
	written, err := Gather(ctx, keys, func(ctx context.Context, key string) ([]string, error) {
		present, err := e.read(ctx, key)
		if err != nil || !present.at.Before(at) {
			return nil, err
		}
		return []string{key}, bucket.PutBytes(ctx, e.bucket, key, data)
	})
	return len(written) > 0, err
}
