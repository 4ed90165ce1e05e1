package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/lookup"
	"podlapse.io/podlapse/webhook/policy"
)

// Only a live read shows that an owner is gone.
var errNotInFiles = errors.New("it is not in the files")

// Files is a Source that needs no cluster.
type Files struct {
	// Only, if set, is the one namespace to plan. Objects that name none are in
	// it, or else in Default, or else in "default".
	Only, Default string
	// Keeper, if set, gets the objects as they are read.
	Keeper Keeper
	// Resolver, if set, has the cluster defaults and profiles that the flags give.
	Resolver *policy.Resolver

	namespaces map[string]*metav1.ObjectMeta
	owners     map[ownerName]namedOwner
	runs       fileRuns
	strangers  strangers
	survey     stuck.Survey
}

// Keeper is for a caller who needs more of the files than the verdicts do, since stdin can be read only once.
type Keeper interface {
	// Keep takes a pod as a *corev1.Pod, and any other object unstructured.
	Keep(kind stamp.Kind, object kube.Object, text *files.Object) error
	KeepEvent(event *corev1.Event)
}

type ownerName struct {
	kindIn
	name string
}

type namedOwner struct {
	ownerFacts
	uid types.UID
}

// Load reads the files, and adds their pods or runs to an evaluator whose Source is f.
func (f *Files) Load(ctx context.Context, evaluator *Evaluator, paths []string, stdin io.Reader, progress kube.Progress) error {
	defer progress.Clear()
	f.namespaces = map[string]*metav1.ObjectMeta{}
	f.owners = map[ownerName]namedOwner{}
	f.runs = newFileRuns(evaluator)
	f.strangers = strangers{referenced: map[ownerName]bool{}}
	// A pod's owners and namespace may come after it. It waits as protobuf, in a fifth of the memory.
	var waiting [][]byte
	read := 0
	err := files.Read(paths, stdin, nil, func(object *files.Object) error {
		read++
		progress.Show("Reading objects", read, 0)
		pod, err := f.add(object, evaluator.Rules)
		if pod == nil || err != nil {
			return cmp.Or(err, ctx.Err())
		}
		f.runs.notePod(pod)
		f.survey.AddPod(pod)
		switch {
		case evaluator.Runs:
			return ctx.Err()
		case evaluator.Resolve != nil:
			encoded, err := slim(pod).Marshal()
			waiting = append(waiting, encoded)
			return cmp.Or(err, ctx.Err())
		default:
			return cmp.Or(evaluator.Add(ctx, owners.Pod, pod), ctx.Err())
		}
	})
	for i := 0; i < len(waiting) && err == nil; i++ {
		var pod corev1.Pod
		err = cmp.Or(pod.Unmarshal(waiting[i]), evaluator.Add(ctx, owners.Pod, &pod))
	}
	if err != nil {
		return err
	}
	return f.addRuns(ctx)
}

// add notes a namespace or a possible owner, and returns a pod to plan.
func (f *Files) add(object *files.Object, rules *owners.Table) (pod *corev1.Pod, err error) {
	kind := stamp.KindOf(object.APIVersion, object.Kind)
	if err := checkSpelling(object, rules); err != nil {
		return nil, err
	}
	namespace := cmp.Or(object.Namespace, f.Only, f.Default, metav1.NamespaceDefault)
	if kind == lookup.ClusterWorkflowTemplate {
		namespace = ""
	} else if kind != kube.Namespace && f.Only != "" && namespace != f.Only {
		return nil, nil
	}
	if isEvent(kind) {
		return nil, f.addEvent(object, kind, namespace)
	}
	var owner kube.Object
	if kind == owners.Pod {
		pod = &corev1.Pod{}
		if err := object.Decode("", pod); err != nil {
			return nil, err
		}
		pod.Namespace = namespace
		pod.Name = cmp.Or(pod.Name, pod.GenerateName)
		owner = pod
		fillUIDs(pod.OwnerReferences)
	} else {
		owner, err = checkedUnstructured(object)
		if err != nil {
			return nil, err
		}
	}
	if kind == kube.Namespace {
		// It could match no pod, whose plan would then quietly lack its settings.
		if len(validation.IsDNS1123Label(object.Name)) > 0 {
			return nil, fmt.Errorf(
				"%s: %s is not a namespace's name; use lower-case letters, digits and -",
				object.Position,
				stamp.Quote(object.Name),
			)
		}
		f.namespaces[object.Name] = lookup.TrimNamespace(owner)
		return nil, nil
	}
	id := ownerName{kindIn{namespace, kind}, object.Name}
	f.owners[id] = namedOwner{factsOf(rules.Rule(kind), owner), owner.GetUID()}
	f.strangers.note(id, object, owner, func(kind stamp.Kind) bool { return rules.Rule(kind) != nil })
	if f.Keeper != nil {
		owner.SetNamespace(namespace)
		if err := f.Keeper.Keep(kind, owner, object); err != nil {
			return nil, err
		}
	}
	return pod, f.runs.note(id, object, owner)
}

// checkSpelling refuses a kind of ours in the wrong case, as the API server does. Passed over, its settings would be lost.
func checkSpelling(object *files.Object, rules *owners.Table) error {
	typed := stamp.KindOf(object.APIVersion, object.Kind)
	if rules.Rule(typed) != nil {
		return nil
	}
	for _, kind := range append([]stamp.Kind{kube.Namespace, owners.Pod, kube.Event}, rules.Kinds()...) {
		if typed != kind && strings.EqualFold(string(typed), string(kind)) {
			const advice = "%s: %s: Kubernetes minds the case of kind and apiVersion; write the kind %s"
			return fmt.Errorf(advice, object.Position, object, kind.GroupKind().Kind)
		}
	}
	return nil
}

// checkedUnstructured refuses an unquoted annotation value, for which
// Unstructured's accessors would silently drop all the annotations.
func checkedUnstructured(object *files.Object) (kube.Object, error) {
	var meta metav1.ObjectMeta
	if err := object.Decode("metadata", &meta); err != nil {
		return nil, err
	}
	// Else a quoted number would silently be no TTL.
	if stamp.KindOf(object.APIVersion, object.Kind) == owners.Job {
		var spec struct {
			TTL *int32 `json:"ttlSecondsAfterFinished"`
		}
		if err := object.Decode("spec", &spec); err != nil {
			return nil, err
		}
	}
	whole, err := object.Unstructured()
	if err != nil {
		return nil, err
	}
	fillUIDs(meta.OwnerReferences)
	whole.SetLabels(meta.Labels)
	whole.SetAnnotations(meta.Annotations)
	whole.SetOwnerReferences(meta.OwnerReferences)
	return whole, nil
}

func fillUIDs(references []metav1.OwnerReference) {
	for i := range references {
		references[i].UID = cmp.Or(references[i].UID, files.UIDByName(references[i].Kind, references[i].Name))
	}
}

// slim drops the bulk of a pod that no verdict reads.
func slim(pod *corev1.Pod) *corev1.Pod {
	restarts := func(containers []corev1.Container) (kept []corev1.Container) {
		for _, c := range containers {
			if c.RestartPolicy != nil || len(c.RestartPolicyRules) > 0 {
				kept = append(kept, corev1.Container{RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules})
			}
		}
		return kept
	}
	pod.Spec = corev1.PodSpec{
		Containers:      restarts(pod.Spec.Containers),
		InitContainers:  restarts(pod.Spec.InitContainers),
		RestartPolicy:   pod.Spec.RestartPolicy,
		SchedulingGates: pod.Spec.SchedulingGates,
		Volumes:         slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir == nil }),
	}
	for i, entry := range pod.ManagedFields {
		// What was applied can show a deployment tool.
		if entry.Operation != metav1.ManagedFieldsOperationApply {
			pod.ManagedFields[i].FieldsV1 = nil
		}
	}
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	return pod
}

// Namespace implements webhook.Lookup. One that is not in the files has no settings.
func (f *Files) Namespace(_ context.Context, name string, _ bool) (*metav1.ObjectMeta, error) {
	return cmp.Or(f.namespaces[name], &metav1.ObjectMeta{Name: name}), nil
}

// NamespaceLabels implements Source.
func (f *Files) NamespaceLabels(_ context.Context, name string) (map[string]string, error) {
	if namespace := f.namespaces[name]; namespace != nil {
		return namespace.Labels, nil
	}
	return map[string]string{stamp.EnabledLabel: "true"}, nil
}

// Owner implements webhook.Lookup.
func (f *Files) Owner(_ context.Context, namespace string, ref *metav1.OwnerReference) (*webhook.Owner, error) {
	known, err := f.facts(namespace, stamp.RefTo(ref))
	return known.settings, err
}

// Status implements Source.
func (f *Files) Status(_ context.Context, namespace string, ref stamp.Ref) (facts.OwnerStatus, error) {
	known, err := f.facts(namespace, ref)
	return known.status, err
}

// Learn implements Source.
func (f *Files) Learn(kind stamp.Kind, owner kube.Object) {
	id := ownerName{kindIn{owner.GetNamespace(), kind}, owner.GetName()}
	if _, isKnown := f.owners[id]; !isKnown {
		f.owners[id] = namedOwner{factsOf(f.runs.evaluator.Rules.Rule(kind), owner), owner.GetUID()}
	}
}

func (f *Files) facts(namespace string, ref stamp.Ref) (ownerFacts, error) {
	if ref.Kind == lookup.ClusterWorkflowTemplate {
		namespace = ""
	}
	owner, ok := f.owners[ownerName{kindIn{namespace, ref.Kind}, ref.Name}]
	if !ok || !files.MayBeSame(owner.uid, ref.UID) {
		return ownerFacts{}, errNotInFiles
	}
	return owner.ownerFacts, nil
}
