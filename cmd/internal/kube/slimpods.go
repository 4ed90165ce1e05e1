package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	// readBuffer takes in several events at once: HTTP/2 answers each read with a write.
	readBuffer = 32 << 10
	// maxEventBytes is client-go's limit too.
	maxEventBytes = 16 << 20
)

// slimPods lists and watches pods in the Slim form. client-go would copy each
// one twice before it decodes all of it.
type slimPods struct {
	typedResource
	// page is reused until the list ends. A new one for each would be the reaper's peak.
	page bytes.Buffer
}

// Page decodes each pod only when its turn has come.
func (r *slimPods) Page(ctx context.Context, options metav1.ListOptions, visit visitor) (metav1.ListInterface, error) {
	if err := r.fetch(ctx, options); err != nil {
		return nil, err
	}
	list, err := visitPods(r.page.Bytes(), visit)
	if err != nil || list.GetContinue() == "" {
		r.page = bytes.Buffer{}
	}
	return list, err
}

func (r *slimPods) fetch(ctx context.Context, options metav1.ListOptions) error {
	body, err := r.request().VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	r.page.Reset()
	_, err = r.page.ReadFrom(body)
	return err
}

func visitPods(body []byte, visit visitor) (metav1.ListInterface, error) {
	if !bytes.HasPrefix(body, protobufMagic) {
		return visit.each(runtime.Decode(scheme.Codecs.UniversalDeserializer(), body))
	}
	message, err := unwrap(body)
	if err != nil {
		return nil, err
	}
	list := &corev1.PodList{}
	return list, eachField(message, func(f field) error {
		if f.number != listItems {
			return list.Unmarshal(f.whole)
		}
		pod := &corev1.Pod{}
		if err := slimPod(f.value, pod); err != nil {
			return err
		}
		return visit(pod)
	})
}

func (r *slimPods) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := r.request().VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	events := &podEvents{body: body, reader: bufio.NewReaderSize(body, readBuffer)}
	return watch.NewStreamWatcher(events, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// podEvents is a watch.Decoder.
type podEvents struct {
	body   io.ReadCloser
	reader *bufio.Reader
	frame  []byte
	// asJSON is set once the server has turned out not to speak protobuf.
	asJSON *json.Decoder
}

func (d *podEvents) Decode() (watch.EventType, runtime.Object, error) {
	// A frame starts with its length, whose first byte is zero.
	if first, err := d.reader.Peek(1); d.asJSON != nil || err == nil && first[0] == '{' {
		return d.decodeJSON()
	}
	var header [4]byte
	if _, err := io.ReadFull(d.reader, header[:]); err != nil {
		return "", nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size < 0 || size > maxEventBytes {
		return "", nil, errMalformed
	}
	d.frame = slices.Grow(d.frame[:0], size)[:size]
	if _, err := io.ReadFull(d.reader, d.frame); err != nil {
		return "", nil, err
	}
	kind, envelope := watch.EventType(valueOf(d.frame, eventType)), valueOf(valueOf(d.frame, eventObject), extensionRaw)
	if kind == watch.Error {
		return decodeWhole(kind, envelope)
	}
	message, err := unwrap(envelope)
	if err != nil {
		return "", nil, err
	}
	pod := &corev1.Pod{}
	if kind == watch.Deleted {
		return kind, pod, slimMetadata(valueOf(message, podMetadata), &pod.ObjectMeta)
	}
	return kind, pod, slimPod(message, pod)
}

func (d *podEvents) decodeJSON() (watch.EventType, runtime.Object, error) {
	if d.asJSON == nil {
		d.asJSON = json.NewDecoder(d.reader)
	}
	var event metav1.WatchEvent
	if err := d.asJSON.Decode(&event); err != nil {
		return "", nil, err
	}
	return decodeWhole(watch.EventType(event.Type), event.Object.Raw)
}

func decodeWhole(kind watch.EventType, encoded []byte) (watch.EventType, runtime.Object, error) {
	object, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), encoded)
	return kind, object, err
}

func (d *podEvents) Close() { d.body.Close() }
