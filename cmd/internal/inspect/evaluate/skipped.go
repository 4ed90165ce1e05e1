package evaluate

import (
	"fmt"
	"maps"
	"slices"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// strangers finds the objects in files whose settings reach no pod, as with a misspelt kind.
type strangers struct {
	// found has those of unknown kinds that have one of our keys.
	found []stranger
	// referenced has the owners of unknown kinds that some object names.
	referenced map[ownerName]bool
}

type stranger struct {
	ownerName
	warning string
}

// note takes any object, whose kind is known or not.
func (s *strangers) note(id ownerName, text *files.Object, object kube.Object, isKnown func(stamp.Kind) bool) {
	for _, reference := range object.GetOwnerReferences() {
		if owner := stamp.RefTo(&reference); !isKnown(owner.Kind) {
			s.referenced[ownerName{kindIn{id.namespace, owner.Kind}, owner.Name}] = true
		}
	}
	if isKnown(id.kind) {
		return
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(object.GetAnnotations())), maps.Keys(object.GetLabels()))
	keys = slices.DeleteFunc(keys, func(key string) bool { return !policy.IsOurs(key) || stamp.IsMark(key) })
	if len(keys) == 0 {
		return
	}
	const skipped = "%s: skipped %s, which has %s: it is no namespace, and owns nothing in the files; check its kind and its apiVersion %s"
	warning := fmt.Sprintf(skipped, text.Position, text, stamp.Quote(slices.Min(keys)), stamp.Quote(text.APIVersion))
	s.found = append(s.found, stranger{id, warning})
}

// Skipped names each object that has one of our keys, and that Load had no use for.
func (f *Files) Skipped() (warnings []string) {
	for _, stranger := range f.strangers.found {
		if !f.strangers.referenced[stranger.ownerName] {
			warnings = append(warnings, stranger.warning)
		}
	}
	return warnings
}
