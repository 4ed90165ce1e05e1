package kube

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
	"sigs.k8s.io/randfill"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// randomPod has something in most fields, and is as it comes off the wire.
func randomPod(t *testing.T, seed int64) (*corev1.Pod, []byte) {
	var pod corev1.Pod
	randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).Fill(&pod)
	pod.DeletionTimestamp = nil
	pod.Status.Phase = []corev1.PodPhase{corev1.PodPending, corev1.PodFailed, corev1.PodSucceeded}[seed%3]
	pod.Spec.RestartPolicy = []corev1.RestartPolicy{corev1.RestartPolicyAlways, corev1.RestartPolicyNever}[seed%2]
	pod.Status.Reason = ""
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"})
	message, err := pod.Marshal()
	require.NoError(t, err)
	whole := &corev1.Pod{}
	require.NoError(t, whole.Unmarshal(message))
	return whole, message
}

// This fails if a verdict comes to read a field that slimPod leaves out.
func TestASlimPodLacksOnlyWhatNoVerdictReads(t *testing.T) {
	for seed := range int64(200) {
		whole, message := randomPod(t, seed)
		slim := &corev1.Pod{}
		require.NoError(t, slimPod(message, slim))
		clear(message)
		require.Equal(t, verdict.Observe(whole, owners.Builtin()), verdict.Observe(slim, owners.Builtin()), "seed %d", seed)

		for i := range whole.ManagedFields {
			whole.ManagedFields[i].FieldsV1 = nil
		}
		require.Equal(t, whole.ObjectMeta, slim.ObjectMeta)
		require.Equal(t, whole.Status, slim.Status)
		require.ElementsMatch(t, slices.DeleteFunc(whole.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir == nil }), slim.Spec.Volumes)
		require.Empty(t, slim.Spec.Containers)
	}
}

func TestAPageDecodesFromProtobufAndJSONAndNeverFromAPartOfItsPods(t *testing.T) {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: make([]corev1.Pod, 2)}
	list.Items[0].Name, list.Items[1].Name = "a", "b"
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
		body, err := runtime.Encode(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), list)
		require.NoError(t, err)
		for cut := range len(body) + 1 {
			names := ""
			page, err := visitPods(body[:cut], func(pod runtime.Object) error {
				names += pod.(*corev1.Pod).Name
				return nil
			})
			if err == nil || cut == len(body) {
				require.NoError(t, err)
				assert.Equal(t, "ab 7 next", names+" "+page.GetResourceVersion()+" "+page.GetContinue(), "%s cut at %d", mediaType, cut)
			}
		}
		_, err = visitPods(body, func(runtime.Object) error { return io.ErrClosedPipe })
		require.ErrorIs(t, err, io.ErrClosedPipe)
	}
}

func encodedEvents(t *testing.T, mediaType string, events ...watch.Event) []byte {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	var stream bytes.Buffer
	encoder := restwatch.NewEncoder(
		streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(&stream), info.StreamSerializer),
		scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion))
	for _, event := range events {
		require.NoError(t, encoder.Encode(&event))
	}
	return stream.Bytes()
}

func TestWatchEventsDecodeFromProtobufAndJSONAndNeverFromAPartOfOne(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{stamp.HoldAnnotation: "true"}}}
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		added := watch.Event{Type: watch.Added, Object: pod}
		stream := encodedEvents(t, mediaType, added, watch.Event{Type: watch.Error, Object: &metav1.Status{Code: 410}})
		events := &podEvents{reader: bufio.NewReader(bytes.NewReader(stream))}

		kind, object, err := events.Decode()
		require.NoError(t, err)
		assert.Equal(t, watch.Added, kind)
		assert.Equal(t, pod.ObjectMeta, object.(*corev1.Pod).ObjectMeta)
		kind, object, err = events.Decode()
		require.NoError(t, err)
		assert.Equal(t, watch.Error, kind)
		assert.EqualValues(t, 410, object.(*metav1.Status).Code)
		_, _, err = events.Decode()
		require.ErrorIs(t, err, io.EOF)

		for cut := range len(encodedEvents(t, mediaType, added)) - 1 {
			_, _, err := (&podEvents{reader: bufio.NewReader(bytes.NewReader(stream[:cut]))}).Decode()
			require.Error(t, err, "%s cut at %d", mediaType, cut)
		}
	}
}
