package runs

import (
	"cmp"
	"hash/maphash"

	"podlapse.io/podlapse/reaper/stamp"
)

// ownerKey stands for an owner's namespace, kind and name, since a pod's stamp has no UID of those in between.
type ownerKey uint64

var ownerSeed = maphash.MakeSeed()

func keyOf(namespace string, kind stamp.Kind, name string) ownerKey {
	return ownerKey(maphash.Comparable(ownerSeed, [3]string{namespace, string(kind), name}))
}

// maxOwners is how many owners are remembered at least. A run can finish long after its last pod has gone.
const maxOwners = 100_000

// demand remembers the owners whose pods ask for the archive.
type demand struct{ recent, older map[ownerKey]asked }

// asked has when the latest pod was created that asks for a failure, and for a success too.
// By those, in Unix seconds, a run is told from an earlier one of its name.
type asked struct {
	forFailure, forSuccess int64
	// groupBy is that of the latest pod.
	groupBy string
}

func (d *demand) set(key ownerKey, setting stamp.Archive, podCreatedAt int64, groupBy string) {
	latest := cmp.Or(d.recent[key], d.older[key])
	if podCreatedAt >= latest.forFailure {
		latest.groupBy = groupBy
	}
	latest.forFailure = max(latest.forFailure, podCreatedAt)
	if setting.Covers(true) {
		latest.forSuccess = max(latest.forSuccess, podCreatedAt)
	}
	if d.recent == nil || len(d.recent) >= maxOwners {
		d.older = d.recent
		d.recent = map[ownerKey]asked{}
	}
	d.recent[key] = latest
}

// get returns the widest setting of the owner's pods that were created since a time, or none.
func (d *demand) get(key ownerKey, since int64) stamp.Archive {
	// The API servers' clocks may differ.
	since--
	switch latest := cmp.Or(d.recent[key], d.older[key]); {
	case latest.forSuccess >= since:
		return stamp.ArchiveFinished
	case latest.forFailure >= since:
		return stamp.ArchiveFailed
	}
	return ""
}

// groupByOf is that of the owner's latest pod, if that was created since a time.
func (d *demand) groupByOf(key ownerKey, since int64) string {
	if d.get(key, since) == "" {
		return ""
	}
	return cmp.Or(d.recent[key], d.older[key]).groupBy
}
