package runs

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/stamp"
)

// run is one that has ended.
type run struct {
	schedule.Entry
	kind            unique.Handle[stamp.Kind]
	namespace, name string
	uid             types.UID
	// createdAt is in Unix seconds.
	createdAt int64
	seenAt    time.Time
	// isResolved says that it has been through the stage podless.
	isResolved bool
	state
}

// state is what may change while a run is being saved.
type state struct {
	// finishedAt is in Unix seconds, and zero if its status has no time.
	finishedAt int64
	// packed is the run as gzipped JSON. It is nil if the run has to be read again.
	packed []byte
	// podsGroupBy and onlyFailures are set only for a task. A run with no stamp has no such settings of its own.
	podsGroupBy  string
	onlyFailures bool
	// copyID came with its mark, and may be wrong.
	copyID          string
	stage           stage
	mark            mark
	succeeded, gone bool
	// isFirst says that no one can have saved it yet. A list of the bucket, which would show that, costs as much as a write.
	isFirst bool
}

// stage is where a run stands.
type stage uint8

const (
	// unwanted lasts until the run's stamp, or that of one of its pods, asks for the archive.
	unwanted stage = iota
	// podless lasts until it is known what the pods would have asked, of a run that failed with no stamp and no pod.
	podless
	unsaved
	// saved says that the bucket has this finish of the run.
	saved
)

// mark says whether the reaper waits for the run to be saved.
type mark uint8

const (
	noMarkNeeded mark = iota
	markMissing
	markPresent
)

// Flow makes the namespaces take turns.
func (r *run) Flow() string { return r.namespace }

func (r *run) key() ownerKey { return keyOf(r.namespace, r.kind.Value(), r.name) }

func (r *run) ref() stamp.Ref { return stamp.Ref{Kind: r.kind.Value(), Name: r.name, UID: r.uid} }

func (s state) needsWork() bool { return s.needsObject() || (s.stage == saved && s.needsMark()) }

func (s state) needsObject() bool { return s.stage == podless || s.stage == unsaved }

func (s state) needsMark() bool { return s.mark == markMissing && !s.gone }

func (s state) finishTime() time.Time {
	if s.finishedAt == 0 {
		return time.Time{}
	}
	return time.Unix(s.finishedAt, 0)
}
