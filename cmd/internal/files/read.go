// Package files reads Kubernetes objects from files as people save them.
package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// Position is a place in a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Object is one Kubernetes object.
type Object struct {
	Position                          Position
	APIVersion, Kind, Namespace, Name string
	json                              json.RawMessage
}

func (o *Object) String() string { return o.Kind + "/" + o.Name }

// Pod reads the object as a pod.
func (o *Object) Pod() (*corev1.Pod, error) {
	var pod corev1.Pod
	return &pod, kjson.UnmarshalCaseSensitivePreserveInts(o.json, &pod)
}

// Meta reads the object's metadata.
func (o *Object) Meta() (*metav1.ObjectMeta, error) {
	var partial metav1.PartialObjectMetadata
	return &partial.ObjectMeta, kjson.UnmarshalCaseSensitivePreserveInts(o.json, &partial)
}

// Unstructured reads the object with no type checks.
func (o *Object) Unstructured() (*unstructured.Unstructured, error) {
	var u unstructured.Unstructured
	return &u, kjson.UnmarshalCaseSensitivePreserveInts(o.json, &u.Object)
}

// Read visits every object in the paths, in order.
func Read(paths []string, stdin io.Reader, visit func(*Object) error) error {
	for _, path := range paths {
		if err := readPath(path, stdin, visit); err != nil {
			return err
		}
	}
	return nil
}

func readPath(path string, in io.Reader, visit func(*Object) error) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(in, 4096); ; {
		o := &Object{Position: Position{path, 1}}
		if err := decoder.Decode(&o.json); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		u, err := o.Unstructured()
		if err != nil {
			return err
		}
		o.APIVersion, o.Kind, o.Namespace, o.Name = u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()
		if err := visit(o); err != nil {
			return err
		}
	}
}

// ReadText returns a small file, refusing one over limit bytes.
func ReadText(path string, limit int) ([]byte, error) {
	text, err := os.ReadFile(path)
	if len(text) > limit {
		return nil, fmt.Errorf("%q is over the limit of %d bytes", path, limit)
	}
	return text, err
}
