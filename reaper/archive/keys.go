package archive

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/stamp"
)

// Root starts every key. A folder for each cluster follows, and the keys of this file count from there.
const Root = "v2/"

// ValidName reports whether a name can stand in a key. None that can has an underscore, or leads out of its folder.
func ValidName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

const uidPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var uidShape = regexp.MustCompile(`^` + uidPattern + `$`)

// ValidUID reports whether a UID has the shape that an API server gives.
func ValidUID(uid types.UID) bool { return uidShape.MatchString(string(uid)) }

// Namespace has the UID, so that a namespace made again under an old name starts empty.
type Namespace struct {
	Name string
	UID  types.UID
}

// Folder is the prefix of all the namespace's keys.
func (n Namespace) Folder() string { return n.Name + "_" + string(n.UID) + "/" }

// Copies is the prefix of its pods and runs.
func (n Namespace) Copies() string { return n.Folder() + "copies/" }

// Listings is the prefix of its index.
func (n Namespace) Listings() string { return n.Folder() + "listings/" }

// NamespaceOf returns the namespace whose Folder starts a key.
func NamespaceOf(key string) (_ Namespace, ok bool) {
	folder, _, isFolder := strings.Cut(key, "/")
	name, uid, _ := strings.Cut(folder, "_")
	return Namespace{Name: name, UID: types.UID(uid)}, isFolder && ValidName(name) && ValidUID(types.UID(uid))
}

// maxLabel leaves room for the rest of a key in the 255 bytes of a file's name.
const maxLabel = 150

// Named is the prefix of the copies of all that have had a kind and a name. The kind has no group, since users type none.
// It is empty for a pod. The digest spreads the copies over 256 folders, so that a volume finds a name among millions.
func (n Namespace) Named(kind, name string) string {
	label := strings.ToLower(cmp.Or(kind, "pod")) + "_" + name
	digest := sha256.Sum256([]byte(label))
	if len(label) > maxLabel {
		label = fmt.Sprintf("%s--%x", label[:maxLabel-18], digest[:8])
	}
	return fmt.Sprintf("%s%x/%s_", n.Copies(), digest[:1], label)
}

// Object names a pod or a run, and no later one of the same name.
type Object struct {
	Namespace    string
	NamespaceUID types.UID
	// Kind is empty for a pod.
	Kind stamp.Kind
	Name string
	UID  types.UID
}

// Object names the record's pod or run.
func (r *Record) Object() Object {
	return Object{Namespace: r.Namespace, NamespaceUID: r.NamespaceUID, Kind: r.Kind, Name: r.Name, UID: r.UID}
}

// In returns the object's namespace.
func (o Object) In() Namespace { return Namespace{Name: o.Namespace, UID: o.NamespaceUID} }

// Prefix starts the key of each of the object's copies. A copy's ID and a suffix follow.
func (o Object) Prefix() string {
	return o.In().Named(o.Kind.GroupKind().Kind, o.Name) + string(o.UID) + "_"
}

// The suffixes of a copy, and of a log that is too large to be inside one.
const (
	CopySuffix = ".zip"
	LogSuffix  = ".log.gz"
)

// TimeLayout is how a key has a time, in UTC.
const TimeLayout = "20060102T150405Z"

// CopyID tells a copy from the others of its object.
func CopyID(finishedAt time.Time, digest [sha256.Size]byte) string {
	return fmt.Sprintf("%s_%x", finishedAt.UTC().Format(TimeLayout), digest[:8])
}

// tombstoneDigest stands in a tombstone's key, so that a list shows what has been erased.
const tombstoneDigest = "0000000000erased"

// TombstoneID is CopyID for a tombstone.
func TombstoneID(finishedAt time.Time) string {
	return finishedAt.UTC().Format(TimeLayout) + "_" + tombstoneDigest
}

// CopyKey is what the key of a copy says.
type CopyKey struct {
	// Prefix is the object's.
	Prefix, ID string
	UID        types.UID
	FinishedAt time.Time
	IsPod      bool
}

// IsTombstone reports whether the copy is what an erasure has left.
func (k CopyKey) IsTombstone() bool { return strings.HasSuffix(k.ID, tombstoneDigest) }

func (k CopyKey) String() string { return k.Prefix + k.ID + CopySuffix }

// The lengths of the parts of a key.
const (
	uidLength    = 36
	digestLength = 16
	idLength     = len(TimeLayout) + 1 + digestLength
)

// ParseCopyKey refuses what else may lie beside the copies, such as a file that is being written. Each row of a listing takes a call.
func ParseCopyKey(key string) (_ CopyKey, ok bool) {
	rest, isCopy := strings.CutSuffix(key, CopySuffix)
	file := rest[strings.LastIndexByte(rest, '/')+1:]
	if !isCopy || len(file) < idLength+uidLength+2 {
		return CopyKey{}, false
	}
	prefix, id := rest[:len(rest)-idLength], rest[len(rest)-idLength:]
	uid := prefix[len(prefix)-uidLength-1 : len(prefix)-1]
	finishedAt, err := time.Parse(TimeLayout, id[:len(TimeLayout)])
	parsed := CopyKey{Prefix: prefix, ID: id, UID: types.UID(uid), FinishedAt: finishedAt, IsPod: strings.HasPrefix(file, "pod_")}
	return parsed, err == nil && strings.Count(file, "_") == 4
}

// HasValidKeys reports whether a record's names and times can stand in a key.
func (r *Record) HasValidKeys() bool {
	hasValidKind := !r.IsRun() || ValidName(strings.ToLower(r.Kind.GroupKind().Kind))
	hasValidNames := hasValidKind && ValidName(r.Namespace) && ValidName(r.Name)
	year := r.FinishedAt.UTC().Year()
	return hasValidNames && ValidUID(r.NamespaceUID) && ValidUID(r.UID) && year >= 1 && year <= 9999
}
