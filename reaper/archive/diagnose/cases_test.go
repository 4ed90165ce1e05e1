package diagnose

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// scene is a namespace's objects. The first is the run.
type scene []*unstructured.Unstructured

func parse(t testing.TB, text string) (s scene) {
	for document := range strings.SplitSeq(text, "\n---\n") {
		object := &unstructured.Unstructured{}
		data, err := yaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		require.NoError(t, object.UnmarshalJSON(data))
		s = append(s, object)
	}
	return s
}

// load reads the objects that a real controller left.
func load(t testing.TB, name string) scene {
	text, err := os.ReadFile(filepath.Join("testdata", "engines", name))
	require.NoError(t, err)
	return parse(t, string(text))
}

func kindOf(object *unstructured.Unstructured) stamp.Kind {
	return stamp.KindOf(object.GetAPIVersion(), object.GetKind())
}

func (s scene) find(kind stamp.Kind, name string) *unstructured.Unstructured {
	for _, object := range s {
		if kindOf(object) == kind && object.GetName() == name {
			return object
		}
	}
	return nil
}

func (s scene) without(kind string) scene {
	isOfKind := func(object *unstructured.Unstructured) bool { return object.GetKind() == kind }
	return append(scene{s[0]}, slices.DeleteFunc(slices.Clone(s[1:]), isOfKind)...)
}

func (s scene) source() Source {
	return Source{
		Get: func(_ context.Context, ref stamp.Ref) metav1.Object {
			if object := s.find(ref.Kind, ref.Name); object != nil {
				return object
			}
			return nil
		},
		Events: func(_ context.Context, uid types.UID) (events []archive.Event) {
			for _, object := range s {
				if about, _, _ := unstructured.NestedString(object.Object, "involvedObject", "uid"); about == string(uid) {
					events = append(events, archive.EventOf(new(decode[corev1.Event](object))))
				}
			}
			return events
		},
	}
}

func (s scene) pods() (records []*archive.Record) {
	for _, object := range s {
		if object.GetKind() != "Pod" {
			continue
		}
		pod := Pod{Ending: podstate.Ending{Pod: new(decode[corev1.Pod](object))}, Events: s.source().Events(context.TODO(), object.GetUID())}
		pod.Interrupted = podstate.WasInterrupted(pod.Pod)
		if owner := pod.SuspectOwner(); owner.Exists() {
			pod.Owner = s.source().Owner(context.TODO(), owner)
		}
		records = append(records, PodRecord(pod))
	}
	return records
}

func (s scene) run(pods []*archive.Record) *archive.Record {
	run := Run{Kind: kindOf(s[0]), Object: s[0], Events: s.source().Events(context.TODO(), s[0].GetUID()), Pods: pods}
	run.Children = s.source().Children(context.TODO(), run)
	return RunRecord(run, owners.Builtin())
}

func (s scene) diagnose() *archive.Record { return s.run(s.pods()) }

// stored is a record after its way through the bucket.
func stored(t require.TestingT, record *archive.Record) *archive.Record {
	text, err := json.Marshal(record)
	require.NoError(t, err)
	decoded, err := archive.Decode(text)
	require.NoError(t, err)
	return decoded
}

type expectation struct {
	Culprit *archive.Culprit
	Cause   string
}

func expectations(t testing.TB) (all map[string]expectation) {
	text, err := os.ReadFile("testdata/engines/expected.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &all))
	return all
}

func (want expectation) check(t *testing.T, run *archive.Record) {
	t.Helper()
	assert.Regexp(t, cmp.Or(want.Cause, "^$"), run.Cause)
	if want.Culprit == nil {
		assert.Nil(t, run.Culprit)
		assert.Equal(t, want.Cause != "", run.Cancelled)
		return
	}
	require.NotNil(t, run.Culprit, run.Cause)
	assert.Equal(t, want.Culprit.Pod, run.Culprit.Pod)
	assert.Equal(t, want.Culprit.Container, run.Culprit.Container)
}

func TestTheRunsOfRealEngines(t *testing.T) {
	for name, want := range expectations(t) {
		s := load(t, name)
		t.Run(name, func(t *testing.T) {
			run := s.diagnose()
			t.Log(run.Cause)
			want.check(t, run)
			if want.Culprit != nil {
				assert.Equal(t, s.find(stamp.Pod, want.Culprit.Pod).GetUID(), run.Culprit.UID)
			}
		})
		t.Run(name+" once its Events have expired", func(t *testing.T) { want.check(t, s.without("Event").diagnose()) })
		t.Run(name+" with no pod", func(t *testing.T) {
			want := want
			if name == "argo-deadline.yaml" {
				// A node that was stopped names no container.
				want.Culprit = &archive.Culprit{Pod: want.Culprit.Pod}
			}
			want.check(t, s.without("Pod").diagnose())
		})
		t.Run(name+" by its pods", func(t *testing.T) {
			bare := load(t, name).without("TaskRun")
			unstructured.RemoveNestedField(bare[0].Object, "status", "nodes")
			unstructured.RemoveNestedField(bare[0].Object, "status", "podName")
			want := want
			if name == "tekton-matrix.yaml" {
				want.Cause = `task test \(leg 1\)`
			}
			want.check(t, bare.diagnose())
		})
		t.Run(name+" imported", func(t *testing.T) {
			run := asEarlier(t, s.run(nil), s[0])
			var pods []*archive.Record
			for _, pod := range s.pods() {
				pods = append(pods, asEarlier(t, pod, s.find(stamp.Pod, pod.Name)))
			}
			Complete(run, pods)
			want := want
			if name == "tekton-matrix.yaml" {
				want.Cause = `task test \(leg 1\)`
			}
			want.check(t, run)
		})
	}
}

// asEarlier takes out of a record what earlier releases did not write, and imports it.
func asEarlier(t *testing.T, record *archive.Record, manifest *unstructured.Unstructured) *archive.Record {
	if record.Reported != nil {
		record.Cause = record.Reported.Cause
	}
	record.Culprit = nil
	record.Reported = nil
	record.Cancelled = false
	record.Stuck = ""
	record.Task = ""
	record.Tolerated = false
	text, err := manifest.MarshalJSON()
	require.NoError(t, err)
	AddFacts(record, text, nil)
	return stored(t, record)
}

func TestTheDiagnosisIsTheSameInWhateverOrderThingsWereSaved(t *testing.T) {
	for name := range expectations(t) {
		s := load(t, name)
		pods := s.pods()
		live := s.run(pods)
		saved := s.run(nil)
		rapid.Check(t, func(t *rapid.T) {
			run := stored(t, saved)
			var found []*archive.Record
			for _, pod := range rapid.Permutation(pods).Draw(t, "pods") {
				found = append(found, stored(t, pod))
				if rapid.Bool().Draw(t, "is read meanwhile") {
					Complete(run, found)
					run = stored(t, run)
				}
			}
			Complete(run, found)
			assert.Equal(t, live.Culprit, run.Culprit, name)
			assert.Equal(t, live.Cause, run.Cause, name)
		})
	}
}

func TestErasingNeverMovesTheBlame(t *testing.T) {
	for name := range expectations(t) {
		s := load(t, name)
		pods := s.pods()
		whole := s.run(pods)
		saved := s.run(nil)
		rapid.Check(t, func(t *rapid.T) {
			maybeErased := func(record *archive.Record) *archive.Record {
				if rapid.Bool().Draw(t, "erase "+record.Name) {
					record = record.Tombstone(archive.Erasure{By: "ada"})
				}
				return stored(t, record)
			}
			run := maybeErased(saved)
			var found []*archive.Record
			for _, pod := range pods {
				found = append(found, maybeErased(pod))
			}
			Complete(run, found)
			assert.Equal(t, whole.Cancelled, run.Cancelled, name)
			want := cmp.Or(whole.Culprit, &archive.Culprit{})
			got := cmp.Or(run.Culprit, &archive.Culprit{})
			assert.Equal(t, want.UID, got.UID, name)
			assert.Equal(t, want.Container, got.Container, name)
			if strings.Contains(run.Cause, archive.ErasedCause) {
				assert.Empty(t, run.Signature, name)
			}
			for _, pod := range found {
				if pod.Erased != nil {
					assert.Empty(t, SignatureOf(pod), name)
				}
			}
		})
	}
}
