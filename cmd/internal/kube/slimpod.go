package kube

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Field numbers in Kubernetes' protobuf messages, which never change.
const (
	podMetadata, podSpec                                = 1, 2
	metaManagedFields                                   = 17
	managedFieldsV1                                     = 7
	specVolumes, specRestartPolicy, specSchedulingGates = 1, 3, 38
	volumeSource, sourceEmptyDir                        = 2, 2
	listItems                                           = 2
	envelopeObject                                      = 2
	eventType, eventObject, extensionRaw                = 1, 2, 1
)

// protobufMagic starts the envelope of each object.
var protobufMagic = []byte("k8s\x00")

var errMalformed = errors.New("the API server sent malformed protobuf")

// field is one field of a message: whole is its encoding, tag included, and
// value is the content of a string or a nested message.
type field struct {
	number       protowire.Number
	whole, value []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return errMalformed
		}
		f := field{number: number, whole: message[:size]}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			f.value, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// valueOf returns nil if the message lacks the field, or is malformed.
func valueOf(message []byte, number protowire.Number) (value []byte) {
	if eachField(message, func(f field) error {
		if f.number == number {
			value = f.value
		}
		return nil
	}) != nil {
		return nil
	}
	return value
}

// unwrap returns the object in an envelope, without copying it.
func unwrap(envelope []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(envelope, protobufMagic)
	if object := valueOf(rest, envelopeObject); ok && object != nil {
		return object, nil
	}
	return nil, errMalformed
}

// slimPod decodes a pod's metadata without the field sets of managedFields, its
// status, and of its spec only restartPolicy, schedulingGates and the emptyDir
// volumes. Decoding the rest was a third of the reaper's time in a drain, and
// most of its garbage.
//
// The generated Unmarshal methods add to what is there, and copy what they keep.
func slimPod(message []byte, pod *corev1.Pod) error {
	return eachField(message, func(f field) error {
		switch f.number {
		case podMetadata:
			return slimMetadata(f.value, &pod.ObjectMeta)
		case podSpec:
			return slimSpec(f.value, &pod.Spec)
		default:
			return pod.Unmarshal(f.whole)
		}
	})
}

func slimMetadata(message []byte, meta *metav1.ObjectMeta) error {
	return eachField(message, func(f field) error {
		if f.number != metaManagedFields {
			return meta.Unmarshal(f.whole)
		}
		meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{})
		return eachField(f.value, func(f field) error {
			if f.number == managedFieldsV1 {
				return nil
			}
			return meta.ManagedFields[len(meta.ManagedFields)-1].Unmarshal(f.whole)
		})
	})
}

func slimSpec(message []byte, spec *corev1.PodSpec) error {
	return eachField(message, func(f field) error {
		isEmptyDir := f.number == specVolumes && valueOf(valueOf(f.value, volumeSource), sourceEmptyDir) != nil
		if isEmptyDir || f.number == specRestartPolicy || f.number == specSchedulingGates {
			return spec.Unmarshal(f.whole)
		}
		return nil
	})
}
