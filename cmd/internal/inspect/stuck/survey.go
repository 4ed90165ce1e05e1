// Package stuck finds the pods, runs and schedulers that cannot go on, and says why. It makes no request of its own.
package stuck

import (
	"cmp"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Survey takes pods and Events in any order, and keeps little of them. The zero Survey is empty.
// One goroutine may add the pods while another adds the Events.
type Survey struct {
	// suspects are the pods that wait for something, and busy has the owners of the other unfinished pods.
	suspects map[name]*suspect
	busy     map[owner]struct{}
	// failing are the busy pods in which a container has failed for good.
	failing map[name]failingPod
	// warnings are those of pods.
	warnings map[name][]event
	// refused and created have an owner's latest Event of each sort.
	refused map[name]event
	created map[name]event
}

// name is the key of an object, since one in a hand-written file has no UID.
type name struct {
	namespace string
	kind      stamp.Kind
	name      string
}

type owner struct {
	namespace string
	stamp.Ref
}

func (o owner) name() name { return name{o.namespace, o.Kind, o.Name} }

type suspect struct {
	owner stamp.Ref
	// cause is set if the status has it. Else the pod waits for its Events as protobuf, which takes less memory.
	cause   unique.Handle[string]
	encoded []byte
	uid     types.UID
}

type failingPod struct {
	owner stamp.Ref
	cause unique.Handle[string]
}

type event struct {
	archive.Event
	uid types.UID
}

// isOf is false for the Event of an earlier object of the same name.
func (e event) isOf(uid types.UID) bool { return files.MayBeSame(e.uid, uid) }

func put[K comparable, V any](into *map[K]V, key K, value V) {
	if *into == nil {
		*into = map[K]V{}
	}
	(*into)[key] = value
}

// AddPod neither keeps nor changes the pod.
func (s *Survey) AddPod(pod *corev1.Pod) {
	key := name{pod.Namespace, owners.Pod, pod.Name}
	// Files may have a later state of a pod.
	delete(s.suspects, key)
	delete(s.failing, key)
	if podstate.HasFinished(pod) {
		return
	}
	its := owner{pod.Namespace, stamp.RefTo(stamp.OwnerOf(pod.OwnerReferences))}
	if !MayBeStuck(pod) {
		put(&s.busy, its, struct{}{})
		if cause := lastingFailureOf(pod); cause != "" {
			put(&s.failing, key, failingPod{its.Ref, unique.Make(cause)})
		}
		return
	}
	found := &suspect{owner: its.Ref, uid: pod.UID}
	if isUnschedulable(pod) {
		found.cause = unique.Make(causeOf(pod, nil))
	} else {
		found.encoded, _ = slim(pod).Marshal() // A pod always encodes.
	}
	put(&s.suspects, key, found)
}

// MayBeStuck reports whether a pod is stuck if it has a cause. One with a scheduling gate only waits for its turn.
func MayBeStuck(pod *corev1.Pod) bool {
	if podstate.HasFinished(pod) || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	waits := func(status corev1.ContainerStatus) bool { return status.State.Waiting != nil }
	return pod.Status.Phase == corev1.PodPending || slices.ContainsFunc(podstate.Statuses(pod), waits)
}

// lastingFailureOf is the cause of a pod that another container keeps running. That may be at work, so the pod is not called stuck.
func lastingFailureOf(pod *corev1.Pod) string {
	hasEnded := func(status corev1.ContainerStatus) bool { return status.State.Terminated != nil }
	if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.ContainerStatuses, hasEnded) {
		return ""
	}
	return causeOf(pod, nil)
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
}

// slim returns what a cause reads of a pod that waits. It shares that with the whole.
func slim(whole *corev1.Pod) *corev1.Pod {
	outline := func(containers []corev1.Container) (outlines []corev1.Container) {
		for _, c := range containers {
			limits := corev1.ResourceRequirements{Limits: c.Resources.Limits}
			outlines = append(outlines, corev1.Container{Name: c.Name, Image: c.Image, Resources: limits, RestartPolicy: c.RestartPolicy})
		}
		return outlines
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: whole.Labels},
		Spec: corev1.PodSpec{
			InitContainers: outline(whole.Spec.InitContainers), Containers: outline(whole.Spec.Containers), RestartPolicy: whole.Spec.RestartPolicy,
		},
		Status: corev1.PodStatus{
			Phase: whole.Status.Phase, InitContainerStatuses: whole.Status.InitContainerStatuses, ContainerStatuses: whole.Status.ContainerStatuses,
		},
	}
}

func causeOf(pod *corev1.Pod, events []archive.Event) string {
	return diagnose.PodRecord(diagnose.Pod{Ending: podstate.Ending{Pod: pod}, Events: events}).Cause
}

// The field selectors of the Events that a Survey needs. It needs the second only if it HasRefusals.
const (
	Warnings  = "type=" + corev1.EventTypeWarning
	Creations = "reason=" + diagnose.ReasonCreated
)

// HasRefusals reports whether some owner could not create a pod or a run.
func (s *Survey) HasRefusals() bool { return len(s.refused) > 0 }

// AddEvent takes any Event.
func (s *Survey) AddEvent(e *corev1.Event) {
	about := e.InvolvedObject
	key := name{e.Namespace, stamp.KindOf(about.APIVersion, about.Kind), about.Name}
	added := event{archive.EventOf(e), about.UID}
	keepLatest := func(latest *map[name]event) {
		if !added.LastAt.Before((*latest)[key].LastAt) {
			put(latest, key, added)
		}
	}
	switch {
	case diagnose.IsRefusal(e.Reason):
		keepLatest(&s.refused)
	case e.Reason == diagnose.ReasonCreated:
		keepLatest(&s.created)
	case key.kind == owners.Pod && e.Type == corev1.EventTypeWarning && e.Reason != "FailedScheduling": // The status has that.
		put(&s.warnings, key, append(s.warnings[key], added))
	}
}

// causeOfSuspect is empty for a pod that is only starting.
func (s *Survey) causeOfSuspect(key name) string {
	found := s.suspects[key]
	if found.encoded == nil {
		return found.cause.Value()
	}
	var pod corev1.Pod
	_ = pod.Unmarshal(found.encoded) // AddPod has encoded it.
	var events []archive.Event
	// The Events on starts are not read, so the status tells what has been overcome.
	since := lastStart(&pod)
	for _, warning := range s.warnings[key] {
		if warning.isOf(found.uid) && !warning.LastAt.Before(since) {
			events = append(events, warning.Event)
		}
	}
	slices.SortStableFunc(events, func(a, b archive.Event) int { return a.FirstAt.Compare(b.FirstAt) })
	found.cause = unique.Make(causeOf(&pod, events))
	found.encoded = nil
	return found.cause.Value()
}

func lastStart(pod *corev1.Pod) (last time.Time) {
	for _, status := range podstate.Statuses(pod) {
		for _, attempt := range podstate.Attempts(&status) {
			if attempt.StartedAt.After(last) {
				last = attempt.StartedAt
			}
		}
	}
	return last
}

func (n name) compare(other name) int {
	return cmp.Or(cmp.Compare(n.namespace, other.namespace), cmp.Compare(n.kind, other.kind), cmp.Compare(n.name, other.name))
}
