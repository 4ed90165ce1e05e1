package files

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"
)

// Object is one Kubernetes object, which may be kept after its visit. Its fields
// hold the file's text as it is, control characters included.
type Object struct {
	Position                          Position
	APIVersion, Kind, Namespace, Name string

	body, metadata fragment
}

func newObject(at Position, h *header, body fragment) *Object {
	o := &Object{Position: at, APIVersion: h.apiVersion, Kind: h.kind, body: body, metadata: h.metadata}
	for key, value := range h.metadata.members() {
		switch key {
		case "namespace":
			o.Namespace = value.text()
		case "name":
			o.Name = value.text()
		}
	}
	return o
}

// String gives "Kind/name", safe to print. An object with only a generateName
// shows that, and one with neither shows only its kind.
func (o *Object) String() string {
	name := o.Name
	if name == "" {
		name = o.metadata.member("generateName").text()
	}
	if name == "" {
		return printable(excerpt(o.Kind))
	}
	return printable(excerpt(o.Kind) + "/" + excerpt(name))
}

// Pod reads the object as a pod, and ignores unknown fields.
func (o *Object) Pod() (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := o.decode(o.body, "", pod); err != nil {
		return nil, err
	}
	pod.APIVersion, pod.Kind = o.APIVersion, o.Kind
	return pod, nil
}

// Meta reads the object's metadata, and ignores unknown fields.
func (o *Object) Meta() (*metav1.ObjectMeta, error) {
	meta := &metav1.ObjectMeta{}
	if o.metadata.isNull() {
		return meta, nil
	}
	if err := o.decode(o.metadata, "metadata", meta); err != nil {
		return nil, err
	}
	return meta, nil
}

// Unstructured reads the object with no type checks. Integers are int64.
func (o *Object) Unstructured() (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := o.decode(o.body, "", &u.Object); err != nil {
		return nil, err
	}
	u.SetKind(o.Kind)
	if o.APIVersion != "" {
		u.SetAPIVersion(o.APIVersion)
	}
	metadata, _ := u.Object["metadata"].(map[string]any)
	emptyNulls(metadata["labels"])
	emptyNulls(metadata["annotations"])
	return u, nil
}

func emptyNulls(mapping any) {
	values, _ := mapping.(map[string]any)
	for key, value := range values {
		if value == nil {
			values[key] = ""
		}
	}
}

func (o *Object) decode(value fragment, path string, into any) error {
	err := kjson.UnmarshalCaseSensitivePreserveInts(value.JSON, into)
	if err == nil {
		return nil
	}
	if m := findMismatch(value, reflect.TypeOf(into), path); m != nil {
		return Position{o.Position.File, m.line}.errorf("%s: %s: %s", o, m.path, m.problem)
	}
	return o.Position.errorf("%s: %s", o, excerpt(err.Error()))
}
