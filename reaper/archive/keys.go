package archive

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/stamp"
)

// Root starts every key. Below it come a namespace's name, and then its UID.
const Root = "v1/"

// Folder is the prefix of the keys of one pod or run, or of a collection. It ends in a slash.
// A collection is all of a namespace's pods, or all of its runs.
type Folder string

// ValidName reports whether a name or UID can stand in a key. None that can leads out of its folder.
func ValidName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// NamespaceFolder has the UID, so that a namespace made again under an old name starts empty.
func NamespaceFolder(name string, uid types.UID) Folder {
	return Folder(Root + name + "/" + string(uid) + "/")
}

// Runs is the collection of a namespace's runs. It is laid out as the namespace's own folder is for its pods.
func (f Folder) Runs() Folder { return f + "runs/" }

// Objects is the prefix of all of a collection's pods or runs.
func (f Folder) Objects() string {
	if strings.HasSuffix(string(f), "/runs/") {
		return string(f) + "kinds/"
	}
	return string(f) + "pods/"
}

// RunName is a run's name in its collection. The kind has no group, since users type none.
func RunName(kind stamp.Kind, name string) string {
	return strings.ToLower(kind.GroupKind().Kind) + "/" + name
}

// ValidRunName is ValidName for what RunName returns.
func ValidRunName(name string) bool {
	kind, name, _ := strings.Cut(name, "/")
	return ValidName(kind) && ValidName(name)
}

// Named is the prefix of the pods or runs of a collection that have had a name. A folder for each UID follows.
func (f Folder) Named(name string) string { return f.Objects() + name + "/" }

// Object returns the folder of a pod or a run in a collection.
func (f Folder) Object(name string, uid types.UID) Folder {
	return Folder(f.Named(name) + string(uid) + "/")
}

// Record is the key of a pod's record.
func (f Folder) Record() string { return string(f) + "record.json" }

// Manifest is the key of a pod's manifest.
func (f Folder) Manifest() string { return string(f) + "manifest.json" }

// Events is the key of the Events of a pod or a run.
func (f Folder) Events() string { return string(f) + "events.json" }

// Alive is the key of an empty object, which is written while a pod outlives its retention.
func (f Folder) Alive() string { return string(f) + "alive" }

// Log is the key of one of a pod's logs.
func (f Folder) Log(log Log) string {
	name := log.Container
	switch {
	case log.Earlier:
		name += ".attempt-" + strconv.Itoa(int(log.Attempt))
	case log.Previous:
		name += ".previous"
	}
	return string(f) + name + ".log.gz"
}

// Finished is the prefix of a collection's index by time. A folder for the day follows, and one for the hour.
func (f Folder) Finished() string { return string(f) + "finished/" }

// Owners is the prefix of the indexes of all of a collection's owners.
func (f Folder) Owners() string { return string(f) + "owners/" }

// Owned is the prefix of the index of an owner's pods. The kind has no group, since users type none.
func (f Folder) Owned(kind, name string) string {
	return f.Owners() + strings.ToLower(kind) + "/" + name + "/"
}

// Entry is the last part of an index key. The object holds the pod's name, which
// with all this would be too long for a file's.
type Entry struct {
	FinishedAt time.Time
	Outcome    string
	UID        types.UID
}

const entryTime = "20060102T150405Z"

func (e Entry) String() string {
	return e.FinishedAt.UTC().Format(entryTime) + "_" + e.Outcome + "_" + string(e.UID)
}

// ParseEntry refuses what else may lie in an index, such as a file that is being written.
func ParseEntry(key string) (Entry, bool) {
	parts := strings.Split(key[strings.LastIndex(key, "/")+1:], "_")
	at, err := time.Parse(entryTime, parts[0])
	if err != nil || len(parts) != 3 || strings.Contains(parts[2], ".") {
		return Entry{}, false
	}
	return Entry{FinishedAt: at, Outcome: parts[1], UID: types.UID(parts[2])}, true
}

// How the folders of an index by time are named, in UTC.
const (
	DayLayout  = "2006-01-02/"
	HourLayout = DayLayout + "15/"
)

// HourFolder is the part of a key, after Finished, for the pods that finished in an hour.
func HourFolder(at time.Time) string { return at.UTC().Format(HourLayout) }

// Collection returns the folder of the namespace's pods, or of its runs.
func (r *Record) Collection() Folder {
	if r.IsRun() {
		return NamespaceFolder(r.Namespace, r.NamespaceUID).Runs()
	}
	return NamespaceFolder(r.Namespace, r.NamespaceUID)
}

// NameInCollection is a pod's name, or a RunName. Each of the record's index entries holds it.
func (r *Record) NameInCollection() string {
	if r.IsRun() {
		return RunName(r.Kind, r.Name)
	}
	return r.Name
}

// Folder returns the folder of the pod or run.
func (r *Record) Folder() Folder { return r.Collection().Object(r.NameInCollection(), r.UID) }

func (r *Record) entry() string { return Entry{r.FinishedAt, r.Outcome, r.UID}.String() }

// FinishedKey is its entry in the index by time.
func (r *Record) FinishedKey() string {
	return r.Collection().Finished() + HourFolder(r.FinishedAt) + r.entry()
}

// IndexKeys returns the keys by which the pod is found. An owner reference can
// hold any text, and one that is no valid name is left out.
func (r *Record) IndexKeys() []string {
	keys := []string{r.FinishedKey()}
	for _, owner := range r.Owners {
		if kind := strings.ToLower(owner.Kind.GroupKind().Kind); ValidName(kind) && ValidName(owner.Name) {
			keys = append(keys, r.Collection().Owned(kind, owner.Name)+r.entry())
		}
	}
	return keys
}
