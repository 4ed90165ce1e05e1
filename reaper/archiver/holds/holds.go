// Package holds puts the hold of a live pod or run on its copies, so that it outlasts the object.
package holds

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	writePeriod = 200 * time.Millisecond
	retryPeriod = 5 * time.Second
)

// Config is what New needs.
type Config struct {
	Store      *store.Store
	Settings   store.Settings
	Namespaces *cluster.Namespaces
	// Read returns the pod or run that now has a name, or nil.
	Read func(ctx context.Context, namespace string, object stamp.Ref) (kube.Object, error)
	// Failed hears of each failure, which is tried again.
	Failed func(what string, err error)
}

// Recorder is safe for concurrent use. Every replica runs one, and the first to write spares the others.
type Recorder struct {
	config Config

	// mu guards all below.
	mu sync.Mutex
	// held has the value of each hold that has been seen on an object which is still there.
	held      map[types.UID]string
	unwritten map[types.UID]sighting
}

type sighting struct {
	store.Sighting
	namespace string
	createdAt time.Time
}

// New returns a Recorder that writes nothing until Run.
func New(config Config) *Recorder {
	return &Recorder{config: config, held: map[types.UID]string{}, unwritten: map[types.UID]sighting{}}
}

// Note takes each state of a pod or run.
func (r *Recorder) Note(kind stamp.Kind, object metav1.Object) {
	hold, _ := stamp.OwnHoldOf(object)
	r.mu.Lock()
	defer r.mu.Unlock()
	if hold.String() == r.held[object.GetUID()] {
		return
	}
	r.held[object.GetUID()] = hold.String()
	r.unwritten[object.GetUID()] = sightingOf(kind, object)
}

// NoteGone takes its last state. The hold is checked once more, since only the bucket knows of it from now on.
func (r *Recorder) NoteGone(kind stamp.Kind, last metav1.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold, _ := stamp.OwnHoldOf(last)
	if hold != (stamp.Hold{}) || r.held[last.GetUID()] != "" {
		r.unwritten[last.GetUID()] = sightingOf(kind, last)
	}
	delete(r.held, last.GetUID())
}

func sightingOf(kind stamp.Kind, object metav1.Object) sighting {
	return sighting{Sighting: store.SightingOf(kind, object), namespace: object.GetNamespace(), createdAt: object.GetCreationTimestamp().Time}
}

// Run works until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	var failedAt time.Time
	hasCaughtUp := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if time.Since(failedAt) < retryPeriod {
			return
		}
		err := r.Flush(ctx)
		if err == nil && !hasCaughtUp {
			err = r.catchUp(ctx)
			hasCaughtUp = err == nil
		}
		if err != nil && ctx.Err() == nil {
			failedAt = time.Now()
			r.config.Failed("could not put some holds on their copies; will retry", err)
		}
	}, writePeriod)
}

// catchUp finds the holds that were taken off while no archiver ran. The hold of an object that has gone meanwhile stays.
func (r *Recorder) catchUp(ctx context.Context) error {
	ledgers, err := r.config.Store.AllLedgers(ctx)
	if err != nil {
		return err
	}
	for namespace, ledger := range ledgers {
		for _, object := range ledger.Annotated(r.config.Store.Now()) {
			live, readErr := r.config.Read(ctx, namespace.Name, object)
			if live != nil && live.GetUID() == object.UID {
				readErr = r.write(ctx, namespace, []store.Sighting{store.SightingOf(object.Kind, live)})
			}
			err = cmp.Or(err, readErr)
		}
	}
	return err
}

// Flush writes what has been seen. It goes on past a namespace that fails.
func (r *Recorder) Flush(ctx context.Context) (err error) {
	r.mu.Lock()
	due := maps.Clone(r.unwritten)
	r.mu.Unlock()
	byNamespace := map[archive.Namespace][]store.Sighting{}
	done := sets.New[types.UID]()
	for uid, seen := range due {
		// A namespace outlasts all that is in it, and the timestamp has whole seconds.
		namespaceUID, readErr := r.config.Namespaces.UID(ctx, seen.namespace, seen.createdAt, seen.createdAt.Add(time.Second))
		switch {
		case errors.Is(readErr, cluster.ErrNamespaceGone):
			done.Insert(uid)
		case readErr != nil:
			err = cmp.Or(err, readErr)
		default:
			namespace := archive.Namespace{Name: seen.namespace, UID: namespaceUID}
			byNamespace[namespace] = append(byNamespace[namespace], seen.Sighting)
		}
	}
	for namespace, sightings := range byNamespace {
		if writeErr := r.write(ctx, namespace, sightings); writeErr != nil {
			err = cmp.Or(err, writeErr)
			continue
		}
		for _, seen := range sightings {
			done.Insert(seen.Object.UID)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unwritten, func(uid types.UID, seen sighting) bool { return done.Has(uid) && seen == due[uid] })
	return err
}

func (r *Recorder) write(ctx context.Context, namespace archive.Namespace, sightings []store.Sighting) error {
	setting, err := r.config.Settings.Known(ctx, namespace)
	if err != nil {
		return err
	}
	ledger, err := r.config.Store.Ledger(ctx, namespace)
	if err != nil {
		return err
	}
	writer := r.config.Store.LedgerWriter(namespace, ledger, "")
	_, err = store.Gather(ctx, sightings, func(ctx context.Context, seen store.Sighting) ([]struct{}, error) {
		return nil, writer.Mirror(ctx, seen, setting)
	})
	return err
}
