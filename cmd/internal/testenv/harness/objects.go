package harness

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/reaper/stamp"
)

// Settings turns "delay=1h" and the like into annotations.
func Settings(assignments ...string) map[string]string {
	annotations := map[string]string{}
	for _, assignment := range assignments {
		key, value, _ := strings.Cut(assignment, "=")
		annotations[stamp.Prefix+key] = value
	}
	return annotations
}

func meta(namespace, name string, settings []string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: Settings(settings...)}
}

// Namespace has no opt-in label if enabled is empty.
func Namespace(name, enabled string, settings ...string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: meta("", name, settings)}
	if enabled != "" {
		namespace.Labels = map[string]string{stamp.EnabledLabel: enabled}
	}
	return namespace
}

func template(name string, restart corev1.RestartPolicy) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{RestartPolicy: restart, Containers: []corev1.Container{{Name: "main", Image: "registry.example/task:1"}}},
	}
}

// Pod runs once, and has no owner.
func Pod(namespace, name string, settings ...string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: meta(namespace, name, settings), Spec: template(name, corev1.RestartPolicyNever).Spec}
}

// Job makes pods labelled app=name, and does not retry.
func Job(namespace, name string, settings ...string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: meta(namespace, name, settings),
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: template(name, corev1.RestartPolicyNever)},
	}
}

// CronJob is suspended; RunOf starts it.
func CronJob(namespace, name string, settings ...string) *batchv1.CronJob {
	return &batchv1.CronJob{
		ObjectMeta: meta(namespace, name, settings),
		Spec: batchv1.CronJobSpec{
			Schedule: "0 3 * * *", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: Job(namespace, name).Spec},
			SuccessfulJobsHistoryLimit: new(int32(100)), FailedJobsHistoryLimit: new(int32(100)),
		},
	}
}

// RunOf is the Job that "kubectl create job --from" would make.
func RunOf(cronJob *batchv1.CronJob, name string) *batchv1.Job {
	return OwnedBy(cronJob, &batchv1.Job{ObjectMeta: meta(cronJob.Namespace, name, nil), Spec: cronJob.Spec.JobTemplate.Spec})
}

// Deployment keeps one pod, labelled app=name.
func Deployment(namespace, name string, settings ...string) *appsv1.Deployment {
	spec := ReplicaSet(namespace, name).Spec
	return &appsv1.Deployment{
		ObjectMeta: meta(namespace, name, settings),
		Spec:       appsv1.DeploymentSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
	}
}

// ReplicaSet keeps one pod, labelled app=name.
func ReplicaSet(namespace, name string, settings ...string) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: meta(namespace, name, settings),
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: template(name, corev1.RestartPolicyAlways),
		},
	}
}

// Object is any typed or unstructured object.
type Object interface {
	metav1.Object
	runtime.Object
}

// OwnedBy makes owner, which must have been stored, the controller of object.
func OwnedBy[T metav1.Object](owner Object, object T) T {
	kind := owner.GetObjectKind().GroupVersionKind()
	if kinds, _, err := scheme.Scheme.ObjectKinds(owner); err == nil {
		kind = kinds[0]
	}
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)})
	return object
}

// Kind is another project's kind, of which tests define a minimal CRD.
type Kind struct{ Group, Version, Name, Plural string }

// Kinds from the owner table.
var (
	TaskRun          = Kind{"tekton.dev", "v1", "TaskRun", "taskruns"}
	PipelineRun      = Kind{"tekton.dev", "v1", "PipelineRun", "pipelineruns"}
	WorkflowTemplate = Kind{"argoproj.io", "v1alpha1", "WorkflowTemplate", "workflowtemplates"}
	Workflow         = Kind{"argoproj.io", "v1alpha1", "Workflow", "workflows"}
)

// Resource is where the kind is served.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Plural}
}

// CRD defines the kind.
func (k Kind) CRD() *apiextensionsv1.CustomResourceDefinition {
	return controlplane.CRD(k.Group, k.Version, k.Name, k.Plural)
}

// New returns an object of the kind, with no status.
func (k Kind) New(namespace, name string, settings ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(k.Group + "/" + k.Version)
	object.SetKind(k.Name)
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetAnnotations(Settings(settings...))
	return object
}

// WithTektonStatus returns a copy of a TaskRun or PipelineRun, to apply, whose
// Succeeded condition has this status.
func WithTektonStatus(run *unstructured.Unstructured, succeeded metav1.ConditionStatus, at time.Time) *unstructured.Unstructured {
	stampedAt := at.UTC().Format(time.RFC3339)
	status := map[string]any{"conditions": []any{map[string]any{"type": "Succeeded", "status": string(succeeded), "lastTransitionTime": stampedAt}}}
	if succeeded != metav1.ConditionUnknown {
		status["completionTime"] = stampedAt
	}
	return WithStatus(run, status)
}

// WithStatus returns a copy of a custom resource, to apply, with this status.
func WithStatus(object *unstructured.Unstructured, status map[string]any) *unstructured.Unstructured {
	changed := object.DeepCopy()
	changed.SetManagedFields(nil)
	changed.SetResourceVersion("")
	changed.Object["status"] = status
	return changed
}

// ManagedByFlux gives an object the marks of one that Flux would apply again.
func ManagedByFlux[T metav1.Object](object T) T {
	object.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"})
	return object
}

// SparkDriver is a pod with the label that Spark gives its drivers.
func SparkDriver(namespace, name string) *corev1.Pod {
	pod := Pod(namespace, name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "spark-role", "driver")
	return pod
}

// Generated gives an object the name that the API server could have made of its present one, as a generateName.
func Generated[T metav1.Object](object T) T {
	object.SetGenerateName(object.GetName() + "-")
	object.SetName(object.GetGenerateName() + "x7k2p")
	return object
}
