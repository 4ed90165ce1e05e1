package runs

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/internal/recent"
	"podlapse.io/podlapse/reaper/stamp"
)

// ownerKey stands for an owner's namespace, kind and name, since a pod's stamp has no UID of those in between.
type ownerKey uint64

var ownerSeed = maphash.MakeSeed()

func keyOf(namespace string, kind stamp.Kind, name string) ownerKey {
	return ownerKey(maphash.Comparable(ownerSeed, [3]string{namespace, string(kind), name}))
}

// keyOfUID is for the top owner of a pod that asks for nothing, whose stamp does not name that.
func keyOfUID(uid types.UID) ownerKey { return ownerKey(maphash.Comparable(ownerSeed, uid)) }

// maxOwners is how many owners are remembered at least. A run can finish long after its last pod has gone.
const maxOwners = 100_000

// demand remembers what the owners' pods ask of the archive.
type demand struct{ owners recent.Map[ownerKey, asked] }

func newDemand() demand { return demand{owners: recent.Map[ownerKey, asked]{Size: maxOwners}} }

// asked has when the latest pod was created that asks for a failure, for a success too, and for nothing.
// By those, in Unix seconds, a run is told from an earlier one of its name.
type asked struct {
	forFailure, forSuccess, forNothing int64
	// groupBy is that of the latest pod that asks.
	groupBy string
}

// clockSlack is in seconds. The API servers' clocks may differ.
const clockSlack = 1

func (d *demand) set(key ownerKey, setting stamp.Archive, podCreatedAt int64, groupBy string) {
	latest := d.owners.Get(key)
	if podCreatedAt >= latest.forFailure {
		latest.groupBy = groupBy
	}
	latest.forFailure = max(latest.forFailure, podCreatedAt)
	if setting.Covers(true) {
		latest.forSuccess = max(latest.forSuccess, podCreatedAt)
	}
	d.owners.Set(key, latest)
}

// decline takes a pod that asks for nothing.
func (d *demand) decline(key ownerKey, podCreatedAt int64) {
	latest := d.owners.Get(key)
	latest.forNothing = max(latest.forNothing, podCreatedAt)
	d.owners.Set(key, latest)
}

// get returns the widest setting of the owner's pods that were created since a time, or none.
func (d *demand) get(key ownerKey, since int64) stamp.Archive {
	switch latest := d.owners.Get(key); {
	case latest.forSuccess >= since-clockSlack:
		return stamp.ArchiveFinished
	case latest.forFailure >= since-clockSlack:
		return stamp.ArchiveFailed
	}
	return ""
}

// hasPod reports whether an owner has had one since a time, whatever that asked.
func (d *demand) hasPod(key ownerKey, uid types.UID, since int64) bool {
	byName := d.owners.Get(key)
	byUID := d.owners.Get(keyOfUID(uid))
	return max(byName.forFailure, byName.forNothing, byUID.forNothing) >= since-clockSlack
}

// groupByOf is that of the owner's latest pod, if that was created since a time.
func (d *demand) groupByOf(key ownerKey, since int64) string {
	if d.get(key, since) == "" {
		return ""
	}
	return d.owners.Get(key).groupBy
}
