// Package importer brings copies into the archive: from format 1, and from other places.
//
// It keeps no state of its own. The same source makes the same copy, and readers merge the copies of one pod,
// so it can be killed at any point, and every replica can run it at once.
package importer

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// Cluster says what time it is, and what exists.
type Cluster interface {
	store.Cluster
	// Namespace returns nil for one that is gone.
	Namespace(ctx context.Context, name string) (*corev1.Namespace, error)
}

// Config is what New needs.
type Config struct {
	Store *store.Store
	// Place is the whole bucket that has the Store. Its format 1 is moved, unless it is nil.
	Place bucket.Bucket
	// Sources are copied, and never changed.
	Sources  []Source
	Cluster  Cluster
	Settings store.Settings
	// MayHaveEarlierReplica reports whether a replica may be running that still writes to a source, and reads from it.
	MayHaveEarlierReplica func() bool
	Scratch               *scratch.Space
	Clock                 clock.Clock
	Log                   *slog.Logger
	// Failed hears of each failure, which is tried again.
	Failed func(what string, err error)
}

// Importer is safe for concurrent use.
type Importer struct {
	config Config
	jobs   []*job
}

// New returns one that does nothing until Run or Fetch.
func New(config Config) *Importer {
	i := &Importer{config: config}
	c := newCopier(config.Store, config.Scratch)
	if config.Place != nil {
		i.jobs = append(i.jobs, newJob(config, c, Source{Bucket: config.Place}))
	}
	for _, source := range config.Sources {
		i.jobs = append(i.jobs, newJob(config, c, source))
	}
	return i
}

// Run works until ctx ends, or nothing more can come.
func (i *Importer) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	for _, j := range i.jobs {
		jobs.Go(func() { j.run(ctx) })
	}
	jobs.Wait()
}

// Imports makes no request. It has the archive's own place only if there has been format 1 to move.
func (i *Importer) Imports() (imports []api.Import) {
	for _, j := range i.jobs {
		if status, isShown := j.progress.get(); isShown {
			status.IsMoving = j.moves() && !j.isSettled.Load()
			imports = append(imports, status)
		}
	}
	return imports
}

// ForeignFolders counts the namespaces of format 1 in the archive's own place that no import takes. It makes no request.
func (i *Importer) ForeignFolders() (n int) {
	if slices.ContainsFunc(i.config.Sources, func(s Source) bool { return s.IsOwnPlace }) {
		return 0
	}
	for _, j := range i.jobs {
		n += int(j.foreignFolders.Load())
	}
	return n
}

// fetchTime bounds how long a source that does not answer holds up a pod.
const fetchTime = time.Minute

// Fetch imports one pod or run that the cluster has, ahead of its turn. It reports whether the archive may have gained it.
// A failure only leads to the pod being saved again, and the import adds the source's copy to that later.
func (i *Importer) Fetch(ctx context.Context, object archive.Object) (mayHave bool) {
	for _, j := range i.jobs {
		if j.isSettled.Load() || j.source.Fault != nil {
			continue
		}
		// The job may have moved it since the caller looked.
		mayHave = true
		if err := j.fetch(ctx, object); err != nil && ctx.Err() == nil {
			j.log.Warn("could not import a pod or run ahead of its turn", "namespace", object.Namespace, "name", object.Name, "error", err)
		}
	}
	return mayHave
}
