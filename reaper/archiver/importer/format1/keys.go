// Package format1 reads and removes what the releases before format 2 stored. Only the importer may use it.
//
//	v1/NAMESPACE/NAMESPACE-UID/
//	  pods/POD/POD-UID/           record.json, manifest.json, events.json, alive, and CONTAINER[.previous|.attempt-N].log.gz
//	  runs/kinds/KIND/NAME/UID/   the same for a run
//	  [runs/]finished/DAY/HOUR/   a pointer to each that finished in the hour
//	  [runs/]owners/KIND/NAME/    a pointer to each of an owner
//	  [runs/]listings/DAY/HOUR/   a copy of the hour's records
//
// A bucket may be shared, so a key of any other shape is neither read nor removed.
package format1

import (
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Root starts every key.
const Root = "v1/"

const (
	recordFile   = "record.json"
	manifestFile = "manifest.json"
	eventsFile   = "events.json"
)

const (
	namePattern      = `[a-z0-9][a-z0-9.-]*`
	uidPattern       = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	timePattern      = `\d{8}T\d{6}Z`
	hourPattern      = `\d{4}-\d\d-\d\d/\d\d`
	namespacePattern = `^` + Root + `(` + namePattern + `)/(` + uidPattern + `)/`
	// A volume's file has such an ending while it is being written.
	endPattern = `(?:\.[0-9a-f]+\.tmp)?$`
)

var (
	namespaceShape = regexp.MustCompile(namespacePattern + `$`)
	folderShape    = regexp.MustCompile(
		namespacePattern + `(?:pods|runs/kinds/(` + namePattern + `))/(` + namePattern + `)/(` + uidPattern + `)/$`)
	fileShape    = regexp.MustCompile(`^(?:record\.json|manifest\.json|events\.json|alive|` + namePattern + `\.log\.gz)` + endPattern)
	pointerShape = regexp.MustCompile(`^(?:runs/)?(?:finished/` + hourPattern + `|owners/` + namePattern + `/` + namePattern + `)/` +
		timePattern + `_[A-Za-z]+_(` + uidPattern + `)` + endPattern)
	listingShape = regexp.MustCompile(
		`^(?:runs/)?listings/` + hourPattern + `/(?:records\.jsonl\.gz|changed-` + timePattern + `)` + endPattern)
)

func namespaceKey(namespace archive.Namespace) string {
	return Root + namespace.Name + "/" + string(namespace.UID) + "/"
}

// KeyOf returns that of the folder of a pod or a run.
func KeyOf(object archive.Object) string {
	collection := "pods/"
	if object.Kind != "" {
		collection = "runs/kinds/" + bareKind(object.Kind) + "/"
	}
	return namespaceKey(object.In()) + collection + object.Name + "/" + string(object.UID) + "/"
}

// ObjectOf is the reverse of KeyOf. A run's kind is in lower case and has no group, which is enough for a key of either format.
func ObjectOf(key string) (_ archive.Object, ok bool) {
	match := folderShape.FindStringSubmatch(key)
	if match == nil {
		return archive.Object{}, false
	}
	return archive.Object{
		Namespace: match[1], NamespaceUID: types.UID(match[2]), Kind: stamp.Kind(match[3]), Name: match[4], UID: types.UID(match[5]),
	}, true
}

func bareKind(kind stamp.Kind) string { return strings.ToLower(kind.GroupKind().Kind) }

func logFile(log archive.Log) string {
	name := log.Container
	switch {
	case log.Earlier:
		name += ".attempt-" + strconv.Itoa(int(log.Attempt))
	case log.Previous:
		name += ".previous"
	}
	return name + ".log.gz"
}

// pointersTo leaves out an owner whose name makes no key, as the writer did.
func pointersTo(record *archive.Record) (keys []string) {
	collection := ""
	if record.IsRun() {
		collection = "runs/"
	}
	finishedAt := record.FinishedAt.UTC()
	folders := []string{"finished/" + finishedAt.Format("2006-01-02/15/")}
	for _, owner := range record.Owners {
		folders = append(folders, "owners/"+bareKind(owner.Kind)+"/"+owner.Name+"/")
	}
	for _, folder := range folders {
		pointer := collection + folder + finishedAt.Format(archive.TimeLayout) + "_" + record.Outcome + "_" + string(record.UID)
		if pointerShape.MatchString(pointer) {
			keys = append(keys, namespaceKey(record.Object().In())+pointer)
		}
	}
	return keys
}
