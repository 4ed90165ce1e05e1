package webhook

import (
	"errors"
	"fmt"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"podlapse.io/podlapse/reaper/stamp"
)

// decodeMeta reads only the fields that resolution needs. Patches are built
// directly: diffing a typed pod would drop the fields newer than our types.
func decodeMeta(raw []byte) (*metav1.ObjectMeta, error) {
	var object struct {
		Metadata *struct {
			Name              string                  `json:"name"`
			Namespace         string                  `json:"namespace"`
			UID               types.UID               `json:"uid"`
			CreationTimestamp metav1.Time             `json:"creationTimestamp"`
			Labels            map[string]string       `json:"labels"`
			Annotations       map[string]string       `json:"annotations"`
			OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
			DeletionTimestamp *metav1.Time            `json:"deletionTimestamp"`
			ManagedFields     []struct {
				Manager     string                            `json:"manager"`
				Subresource string                            `json:"subresource"`
				Operation   metav1.ManagedFieldsOperationType `json:"operation"`
				FieldsV1    *metav1.FieldsV1                  `json:"fieldsV1"`
			} `json:"managedFields"`
		} `json:"metadata"`
	}
	if err := decodeInto(raw, &object); err != nil {
		return nil, err
	}
	m := object.Metadata
	if m == nil {
		return nil, errors.New("decode the object: it has no metadata")
	}
	meta := &metav1.ObjectMeta{
		Name: m.Name, Namespace: m.Namespace, UID: m.UID, CreationTimestamp: m.CreationTimestamp, Labels: m.Labels, Annotations: m.Annotations,
		OwnerReferences: m.OwnerReferences, DeletionTimestamp: m.DeletionTimestamp,
	}
	for _, entry := range m.ManagedFields {
		meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: entry.Manager, Subresource: entry.Subresource, Operation: entry.Operation, FieldsV1: entry.FieldsV1,
		})
	}
	return meta, nil
}

func decodeInto[T any](raw []byte, into *T) error {
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(raw, into); err != nil {
		return fmt.Errorf("decode the object: %w", err)
	}
	return nil
}

// marks are the two keys that the webhook writes on a pod, or on a run.
type marks struct {
	kind              stamp.Kind
	annotation, label mark
}

type mark struct {
	value   string
	present bool
}

func markIn(m map[string]string, key string) mark {
	value, present := m[key]
	return mark{value, present}
}

func marksOn(kind stamp.Kind, object *metav1.ObjectMeta) marks {
	annotation, label := stamp.MarksOf(kind)
	return marks{kind: kind, annotation: markIn(object.Annotations, annotation), label: markIn(object.Labels, label)}
}

func marksFor(s *stamp.Stamp) (marks, error) {
	annotation, err := s.Encode()
	return marks{kind: s.Kind(), annotation: mark{annotation, true}, label: mark{string(s.Reap()), true}}, err
}

// fits reports whether the API server would accept the object with these marks.
func (m marks) fits(object *metav1.ObjectMeta) bool {
	annotation, _ := stamp.MarksOf(m.kind)
	return HasRoom(object.Annotations, annotation, m.annotation.value)
}

// patch returns the operations that give object these marks.
func (m marks) patch(object *metav1.ObjectMeta) []jsonpatch.Operation {
	annotation, label := stamp.MarksOf(m.kind)
	return append(
		m.annotation.patch("/metadata/annotations", object.Annotations, annotation),
		m.label.patch("/metadata/labels", object.Labels, label)...)
}

func (m mark) patch(path string, in map[string]string, key string) []jsonpatch.Operation {
	keyPath := path + "/" + strings.ReplaceAll(key, "/", "~1")
	switch {
	case m == markIn(in, key):
		return nil
	case !m.present:
		return []jsonpatch.Operation{{Operation: "remove", Path: keyPath}}
	case len(in) == 0:
		return []jsonpatch.Operation{{Operation: "add", Path: path, Value: map[string]string{key: m.value}}}
	}
	return []jsonpatch.Operation{{Operation: "add", Path: keyPath, Value: m.value}}
}

func isControlledPod(kind stamp.Kind, object *metav1.ObjectMeta) bool {
	return kind == stamp.Pod && metav1.GetControllerOfNoCopy(object) != nil
}
