package stamp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"
	strictjson "sigs.k8s.io/json"
)

// maxEncodedBytes leaves room for a selector of MaxValueBytes, fully escaped.
const maxEncodedBytes = 32 << 10

// ErrUnstamped is Read's error for an object that has no stamp.
var ErrUnstamped = errors.New("it has no stamp")

// Encode returns the value of the stamp's annotation.
func (s *Stamp) Encode() (string, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(formatOf(s)); err != nil {
		return "", fmt.Errorf("encode the stamp: %w", err)
	}
	return string(bytes.TrimSpace(out.Bytes())), nil
}

// SetOn gives an object, in memory, the stamp and its label.
func (s *Stamp) SetOn(object metav1.Object) error {
	encoded, err := s.Encode()
	if err != nil {
		return err
	}
	annotation, label := MarksOf(s.Kind())
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{annotation: encoded}))
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{label: string(s.Reap())}))
	return nil
}

// Read returns the stamp of a pod or run. It refuses one that was made for another, and
// whatever it does not fully understand: an unknown field may be a newer reason to keep the object.
func Read(kind Kind, object metav1.Object) (*Stamp, error) {
	key, _ := MarksOf(kind)
	annotation, stamped := object.GetAnnotations()[key]
	if !stamped {
		return nil, ErrUnstamped
	}
	s, err := decodeOnce(kind, annotation)
	if err != nil {
		return nil, err
	}
	if err := s.validate(kind, object); err != nil {
		return nil, err
	}
	return s, nil
}

// decoded has the stamps that were read last. Saving a pod asks for its stamp a dozen times.
var decoded = lru.New(128)

type encodedStamp struct {
	kind       Kind
	annotation string
}

// decodeOnce returns a copy, which shares nothing that could be changed.
func decodeOnce(kind Kind, annotation string) (*Stamp, error) {
	key := encodedStamp{kind, annotation}
	known, _ := decoded.Get(key)
	if s, isKnown := known.(Stamp); isKnown {
		return &s, nil
	}
	s, err := decode(annotation, emptyFormat(kind))
	if err == nil {
		decoded.Add(key, *s)
	}
	return s, err
}

func decode(annotation string, into format) (*Stamp, error) {
	if len(annotation) > maxEncodedBytes {
		return nil, errors.New("it is larger than 32 KiB")
	}
	unknown, err := strictjson.UnmarshalStrict([]byte(annotation), into)
	switch {
	case into.version() > version:
		return nil, fmt.Errorf("it has version %d, and this release reads %d", into.version(), version)
	case err != nil:
		return nil, fmt.Errorf("it is malformed: %.120q", err.Error())
	case len(unknown) > 0:
		return nil, fmt.Errorf("it may be from a newer release: %.120s", unknown[0].Error())
	case into.version() != version:
		return nil, errors.New("it has no valid version")
	}
	return into.stamp(), nil
}

func (s *Stamp) validate(kind Kind, object metav1.Object) error {
	switch {
	case s.Namespace != object.GetNamespace():
		return fmt.Errorf("it was made for namespace %s", Quote(s.Namespace))
	case !slices.Contains(Strategies(), s.Strategy):
		return fmt.Errorf("it has the unknown strategy %s", Quote(string(s.Strategy)))
	case s.Delay.Succeeded.IsZero() || s.Delay.Failed.IsZero() || s.Delay.Disrupted.IsZero():
		return errors.New("it lacks a delay")
	case s.KeepSucceeded < 0 || s.KeepFailed < 0 || s.MaxFinished < 0:
		return errors.New("it has a negative count")
	case s.Archive != "" && !s.Archive.Covers(false):
		return fmt.Errorf("it has the unknown archive %s", Quote(string(s.Archive)))
	case s.MinDelay == Never():
		return errors.New("its minDelay has no end")
	case kind == Pod && (s.Owner.partial() || s.Run.partial()):
		return errors.New("it names an owner without its kind, name or UID")
	case s.Owner.Kind == Namespace && OwnerOf(object.GetOwnerReferences()) == nil:
		return errors.New("it was made by a release that took a held pod's Namespace for its owner")
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return fmt.Errorf("it has the malformed selector %s", Quote(s.Selector))
	}
	if kind == Pod {
		return nil
	}
	return s.Subject.check(kind, object)
}

func (r Ref) partial() bool { return r.Exists() && (r.Kind == "" || r.Name == "" || r.UID == "") }
