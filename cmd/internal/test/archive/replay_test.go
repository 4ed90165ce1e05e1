package archive

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// replay brings about, in a namespace, the objects that a real controller once left.
type replay struct {
	*rig
	space *harness.Space
	// documents have the owners first. Their UIDs are replaced as the objects are made.
	documents []string
}

var (
	timestamp      = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	namespaceField = regexp.MustCompile(` namespace: \w+`)
	runKinds       = []harness.Kind{harness.Workflow, harness.PipelineRun, harness.TaskRun}
)

func (r *rig) replay(t *testing.T, s *harness.Space, file string) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	began, err := time.Parse(time.RFC3339, timestamp.FindString(string(data)))
	require.NoError(t, err)
	shift := time.Since(began) - 10*time.Minute
	text := timestamp.ReplaceAllStringFunc(string(data), func(old string) string {
		at, _ := time.Parse(time.RFC3339, old)
		return at.Add(shift).Format(time.RFC3339)
	})
	text = namespaceField.ReplaceAllString(text, " namespace: "+s.Name)
	p := &replay{rig: r, space: s, documents: strings.Split(text, "\n---\n")}
	// Most objects are routine Events, which only take time.
	isRoutine := func(document string) bool { return strings.HasSuffix(strings.TrimSpace(document), "type: Normal") }
	p.documents = slices.DeleteFunc(p.documents, isRoutine)
	var made []*unstructured.Unstructured
	for i := range p.documents {
		made = append(made, p.create(t, i))
	}
	// The TaskRuns end first, then the pods, and then the run.
	for _, kind := range []string{"TaskRun", "Pod", "PipelineRun", "Workflow"} {
		for i, object := range made {
			if object.GetKind() == kind {
				p.end(t, i, object)
			}
		}
	}
}

func (p *replay) original(t *testing.T, i int) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte(p.documents[i]))
	require.NoError(t, err)
	object := &unstructured.Unstructured{}
	require.NoError(t, object.UnmarshalJSON(data))
	return object
}

func (p *replay) create(t *testing.T, i int) *unstructured.Unstructured {
	object := p.original(t, i)
	oldUID := string(object.GetUID())
	for _, field := range []string{"uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	delete(object.Object, "status")
	labels := object.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "podlapse.io/") })
	object.SetLabels(labels)
	if object.GetKind() == "Pod" {
		require.NoError(t, unstructured.SetNestedField(object.Object, kubelet.LogNode, "spec", "nodeName"))
	}
	p.space.Apply(object)
	for j := range p.documents {
		p.documents[j] = strings.ReplaceAll(p.documents[j], oldUID, string(object.GetUID()))
	}
	return object
}

func (p *replay) end(t *testing.T, i int, made *unstructured.Unstructured) {
	if made.GetKind() != "Pod" {
		status, _, _ := unstructured.NestedMap(p.original(t, i).Object, "status")
		p.space.Apply(harness.WithStatus(made, status))
		return
	}
	var last corev1.Pod
	require.NoError(t, yaml.Unmarshal([]byte(p.documents[i]), &last))
	pod := p.space.Must(p.space.Pods.Get(t.Context(), last.Name, metav1.GetOptions{}))
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		p.Logs.Start(pod, container.Name).Print("this is " + pod.Name + "/" + container.Name + "\n").Exit()
	}
	if last.DeletionTimestamp != nil {
		terminate(t, p.space, p.space.Run(pod))
	}
	pod = p.space.Get(pod)
	pod.Status = last.Status
	p.space.Must(p.space.Pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
}

// removeAll takes every run, pod and Event out of a namespace.
func (r *rig) removeAll(t *testing.T, s *harness.Space) {
	for _, kind := range runKinds {
		runs := r.Dynamic.Resource(kind.Resource()).Namespace(s.Name)
		require.NoError(t, runs.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	require.NoError(t, s.Pods.DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	require.NoError(t, s.Client.CoreV1().Events(s.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
