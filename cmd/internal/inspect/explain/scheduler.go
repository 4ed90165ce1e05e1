package explain

import (
	"cmp"
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// Scheduler is the report on a CronJob, or on another kind that starts runs.
type Scheduler struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Gone      bool   `json:"gone,omitempty"`
	Schedule  string `json:"schedule,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	// Stuck says that it starts no run. Cause says why, or else what holds up its newest run that is stuck.
	Stuck bool   `json:"isStuck,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Settings are those that its next pod would get.
	Settings []policy.Setting `json:"settings,omitempty"`
	Notes    []string         `json:"notes,omitempty"`
	// Runs has the newest first.
	Runs []Outline `json:"runs"`
	// Latest is the record of the first of Runs, or nil.
	Latest *archive.Record `json:"-"`
	gaps
}

const latestRuns = 10

func (e *Explainer) explainScheduler(ctx context.Context, ref stamp.Ref) (Explanation, error) {
	object, err := e.Source.find(ctx, ref)
	gone := kube.Classify(err).Gone()
	if err != nil && !gone {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	runs, err := e.RunsOf(ctx, ref, latestRuns)
	if err != nil {
		return nil, fmt.Errorf("list the runs of %s: %w", ref, err)
	}
	if gone && len(runs) == 0 {
		return nil, fmt.Errorf("no %s in namespace %s, and no run of one", ref, e.Namespace)
	}
	report := &Scheduler{Kind: ref.Kind.GroupKind().Kind, Namespace: e.Namespace, Name: ref.Name, Gone: gone, Runs: []Outline{}}
	for _, run := range runs {
		report.Runs = append(report.Runs, outlineOf(run))
		report.Latest = cmp.Or(report.Latest, run)
	}
	if !gone {
		e.Source.Learn(ref.Kind, object)
		ref.UID = object.GetUID()
	}
	e.addStuckRuns(ctx, report, ref, runs)
	if gone {
		return report, ctx.Err()
	}
	if err := e.addSettings(ctx, report, ref.Kind, object); err != nil {
		report.Notes = append(report.Notes, "its settings cannot be known: "+err.Error())
	}
	return report, ctx.Err()
}

// addSettings resolves a pod that stands for the next one.
func (e *Explainer) addSettings(ctx context.Context, report *Scheduler, kind stamp.Kind, object kube.Object) error {
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}}
	pod.OwnerReferences = ownedBy(kind, object)
	if kind == owners.CronJob {
		cronJob, err := asCronJob(object)
		if err != nil {
			return err
		}
		report.describeCronJob(&cronJob.Spec)
		job := &batchv1.Job{ObjectMeta: cronJob.Spec.JobTemplate.ObjectMeta, Spec: cronJob.Spec.JobTemplate.Spec}
		job.Namespace = e.Namespace
		job.Name = cronJob.Name + "-next"
		job.UID = "next"
		job.OwnerReferences = pod.OwnerReferences
		e.Source.Learn(owners.Job, job)
		pod = &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
		pod.OwnerReferences = ownedBy(owners.Job, job)
	}
	pod.Namespace = e.Namespace
	namespace, err := e.namespace(ctx)
	if err != nil {
		return err
	}
	report.Warnings = e.DefaultsUnknown
	if err := e.Stamper.Resolver.UntoldProfile(namespace); err != nil {
		return err
	}
	stamper := *e.Stamper
	stamper.Lookup = e.Source
	resolved, err := stamper.Resolve(ctx, owners.Pod, pod, namespace)
	if err != nil {
		return err
	}
	report.Settings = resolved.Settings()
	if stamper.Mode(namespace) == stamp.ModeOff && !e.IsPreview() {
		report.Notes = append(report.Notes, "its namespace has not opted in, so podlapse leaves its pods alone")
	}
	if resolved.Stamp.Invalid != "" {
		report.Notes = append(report.Notes, "its pods have a bad setting: "+resolved.Stamp.Invalid)
	}
	return nil
}

// namespace has the settings that are being tried, if any.
func (e *Explainer) namespace(ctx context.Context) (*metav1.ObjectMeta, error) {
	if resolve := e.Source.resolve(); resolve != nil {
		return resolve.Namespace(ctx, e.Namespace)
	}
	return evaluate.ReadNamespace(ctx, e.Source, e.Namespace)
}

func ownedBy(kind stamp.Kind, owner kube.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind.GroupKind().WithVersion("v1"))}
}

func asCronJob(object kube.Object) (*batchv1.CronJob, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	cronJob := &batchv1.CronJob{}
	return cronJob, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, cronJob)
}

func (s *Scheduler) describeCronJob(spec *batchv1.CronJobSpec) {
	s.Schedule = spec.Schedule
	s.Suspended = spec.Suspend != nil && *spec.Suspend
	if spec.SuccessfulJobsHistoryLimit != nil && spec.FailedJobsHistoryLimit != nil {
		const limits = "Kubernetes keeps %d of its Jobs that succeeded and %d that failed, and removes older ones with their pods"
		s.Notes = append(s.Notes, fmt.Sprintf(limits, *spec.SuccessfulJobsHistoryLimit, *spec.FailedJobsHistoryLimit))
	}
}
