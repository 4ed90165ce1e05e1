package runs

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/klauspost/compress/gzip"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// pack returns nil if it cannot, and the run is then read again.
func pack(kind stamp.Kind, object kube.Object) []byte {
	run, err := slim(kind, object)
	if err != nil {
		return nil
	}
	var packed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // The level is valid.
	if errors.Join(json.NewEncoder(compressor).Encode(run), compressor.Close()) != nil {
		return nil
	}
	return packed.Bytes()
}

func unpack(packed []byte) (*unstructured.Unstructured, error) {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	run := &unstructured.Unstructured{}
	return run, json.NewDecoder(text).Decode(run)
}

// slim may change object.
func slim(kind stamp.Kind, object kube.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	run := &unstructured.Unstructured{Object: fields}
	// A built-in kind's Go type comes without these.
	if run.GetKind() == "" {
		run.SetGroupVersionKind(kind.GroupKind().WithVersion("v1"))
	}
	podstate.SlimRun(run)
	return run, nil
}
