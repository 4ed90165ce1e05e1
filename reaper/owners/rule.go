// Package owners holds the table that says how each kind of owner records its
// pods and finishes, and reads an owner's status by it. It has no client, no
// I/O and no clock.
package owners

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/reaper/stamp"
)

// Kinds that have a part in the rules beyond their row in the table.
const (
	Pod                    = stamp.Pod
	Job         stamp.Kind = "Job.batch"
	CronJob     stamp.Kind = "CronJob.batch"
	Deployment  stamp.Kind = "Deployment.apps"
	ReplicaSet  stamp.Kind = "ReplicaSet.apps"
	DaemonSet   stamp.Kind = "DaemonSet.apps"
	StatefulSet stamp.Kind = "StatefulSet.apps"
)

const (
	jobTrackingFinalizer = "batch.kubernetes.io/job-tracking"
	argoComponentLabel   = "workflows.argoproj.io/component"
	mirrorPodAnnotation  = "kubernetes.io/config.mirror"
)

// Rule is one row of a Table. The methods of a nil Rule describe a kind that
// podlapse does not know.
type Rule struct {
	row row
}

// row is a Rule as written in a file.
type row struct {
	Group             string     `yaml:"group"`
	Kind              string     `yaml:"kind"`
	Resource          string     `yaml:"resource"`
	Recorded          *recorded  `yaml:"recorded"`
	Succeeded         *test      `yaml:"succeeded"`
	Failed            *test      `yaml:"failed"`
	Ended             *test      `yaml:"ended"`
	CopiesAnnotations bool       `yaml:"copiesAnnotations"`
	WarnOnly          bool       `yaml:"warnOnly"`
	PodNames          PodNames   `yaml:"podNames"`
	FinishedAt        string     `yaml:"finishedAt"`
	Run               *run       `yaml:"run"`
	Scheduler         *scheduler `yaml:"scheduler"`
}

type recorded struct {
	When       moment         `yaml:"when"`
	Finalizer  string         `yaml:"finalizer"`
	OrPodLabel string         `yaml:"orPodLabel"`
	Grace      stamp.Duration `yaml:"grace"`
}

type moment string

const (
	atOnce        moment = "at-once"
	finished      moment = "finished"
	finalizerGone moment = "finalizer-gone"
)

// PodNames says how a kind names its pods, and so whether it could take a pod that outlived an earlier owner for its own.
type PodNames string

// The values of PodNames.
const (
	// NamesGenerated is for a kind that gives each pod a new name, and counts no finished pod but its own.
	NamesGenerated PodNames = "generated"
	// NamesAfterRun is for a kind whose pods' names come back only if the name of its run does.
	NamesAfterRun PodNames = "after-run"
	// NamesReused is for every other kind.
	NamesReused PodNames = "reused"
)

// PodNames is NamesReused unless the rule says otherwise.
func (r *Rule) PodNames() PodNames {
	if r == nil || r.row.PodNames == "" {
		return NamesReused
	}
	return r.row.PodNames
}

// Kind returns the kind that r describes.
func (r *Rule) Kind() stamp.Kind {
	return stamp.Kind(schema.GroupKind{Group: r.row.Group, Kind: r.row.Kind}.String())
}

// Resource returns the name under which the API server serves the kind.
func (r *Rule) Resource() schema.GroupResource {
	return schema.GroupResource{Group: r.row.Group, Resource: r.row.Resource}
}

// OwnsPods reports whether r says when the kind has recorded a pod's result.
func (r *Rule) OwnsPods() bool { return r != nil && r.row.Recorded != nil }

// CanFinish reports whether the kind can be a run.
func (r *Rule) CanFinish() bool { return r != nil && r.row.canFinish() }

func (r row) canFinish() bool { return r.Succeeded != nil || r.Ended != nil }

// CopiesAnnotations reports whether the kind copies its annotations onto what it creates.
func (r *Rule) CopiesAnnotations() bool { return r != nil && r.row.CopiesAnnotations }

// WarnsOnly reports whether admission must let a bad setting on the kind pass.
func (r *Rule) WarnsOnly() bool { return r != nil && r.row.WarnOnly }

const defaultGrace = 30 * time.Second

// Grace is how long an owner's controller may take to see its own record of a
// finish. If the pod's removal reaches it first, it runs the task again.
func (r *Rule) Grace() time.Duration {
	if !r.OwnsPods() || r.row.Recorded.When != finished {
		return 0
	} else if grace, ok := r.row.Recorded.Grace.Finite(); ok {
		return grace
	}
	return defaultGrace
}

// Ack is what a pod's own metadata tells of its owner's acknowledgement.
type Ack uint8

// The kinds of Ack.
const (
	// AckUnknown means that there is no rule for the owner's kind.
	AckUnknown Ack = iota
	// AckGiven means that the owner needs the pod no more.
	AckGiven
	// AckOnFinalizer means that the owner has yet to remove its finalizer.
	AckOnFinalizer
	// AckOnFinish means that the owner needs the pod until it has finished.
	AckOnFinish
)

// Ack reads the acknowledgement from a pod that the kind owns.
func (r *Rule) Ack(pod *metav1.ObjectMeta) Ack {
	if !r.OwnsPods() {
		return AckUnknown
	}
	rule := r.row.Recorded
	key, want, _ := strings.Cut(rule.OrPodLabel, "=")
	if got, ok := pod.Labels[key]; ok && key != "" && got == want {
		return AckGiven
	}
	switch {
	case rule.When == finished:
		return AckOnFinish
	case rule.When == finalizerGone && slices.Contains(pod.Finalizers, rule.Finalizer):
		return AckOnFinalizer
	}
	return AckGiven
}

// JobIsTracking reports whether a Job has yet to count the pod. No setting and
// no rule waives this wait.
func JobIsTracking(pod *metav1.ObjectMeta) bool {
	return slices.Contains(pod.Finalizers, jobTrackingFinalizer)
}

// IsArgoComponent reports whether the pod is one that Argo reads after its
// workflow has ended. Such a pod is never eligible.
func IsArgoComponent(pod *metav1.ObjectMeta) bool {
	_, ok := pod.Labels[argoComponentLabel]
	return ok
}

// PodHasFinished reports whether a pod in this phase has ended for good.
func PodHasFinished(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// IsMirror reports whether the pod mirrors a kubelet's static pod.
func IsMirror(pod metav1.Object) bool {
	_, ok := pod.GetAnnotations()[mirrorPodAnnotation]
	return ok
}

// Exempt reports whether a pod or run is never stamped or deleted: a mirror pod, or a run that has an Operator.
func (t *Table) Exempt(kind stamp.Kind, object metav1.Object) bool {
	if kind == Pod {
		return IsMirror(object)
	}
	return t.Operator(object) != ""
}

// IsKubernetes reports whether a kind is one of Kubernetes' own workloads. Unlike
// another project's, such an owner never runs again once it has finished.
func IsKubernetes(kind stamp.Kind) bool {
	return slices.Contains([]string{"", "apps", "batch"}, kind.GroupKind().Group)
}
