package finder

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/files"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// dumped is an object of a Dump. It stays encoded until it is wanted, since a dump may have a whole cluster.
type dumped struct {
	dumpName
	uid       types.UID
	createdAt time.Time
	decode    func() (kube.Object, error)
}

// Keep implements evaluate.Keeper. A later state of an object replaces the earlier.
func (d *Dump) Keep(kind stamp.Kind, object kube.Object, text *files.Object) error {
	if kind != owners.Pod && d.rules.Rule(kind) == nil {
		return nil
	}
	decode, err := decoderOf(kind, object, text)
	if err != nil {
		return err
	}
	name := dumpName{object.GetNamespace(), kind, cmp.Or(object.GetName(), object.GetGenerateName())}
	uid := cmp.Or(object.GetUID(), files.UIDByName(text.Kind, name.name))
	added := &dumped{dumpName: name, uid: uid, createdAt: object.GetCreationTimestamp().Time, decode: decode}
	if i := slices.IndexFunc(d.named[name], func(earlier *dumped) bool { return earlier.uid == uid }); i >= 0 {
		*d.named[name][i] = *added
		return nil
	}
	d.objects[kind] = append(d.objects[kind], added)
	d.named[name] = append(d.named[name], added)
	d.noteUID(uid, name)
	return nil
}

// KeepEvent implements evaluate.Keeper. A later state of an Event replaces the earlier.
func (d *Dump) KeepEvent(event *corev1.Event) {
	about := event.InvolvedObject
	name := dumpName{event.Namespace, stamp.KindOf(about.APIVersion, about.Kind), about.Name}
	kept := *event
	kept.ManagedFields = nil
	isEarlier := func(other corev1.Event) bool { return event.Name != "" && other.Name == event.Name }
	d.events[name] = append(slices.DeleteFunc(d.events[name], isEarlier), kept)
	d.noteUID(about.UID, name)
}

func (d *Dump) noteUID(uid types.UID, name dumpName) {
	if uid != "" && !slices.Contains(d.namesOf[uid], name) {
		d.namesOf[uid] = append(d.namesOf[uid], name)
	}
}

// decoderOf gives pods and Jobs their Go types, as a cluster does.
func decoderOf(kind stamp.Kind, object kube.Object, text *files.Object) (func() (kube.Object, error), error) {
	if pod, isPod := object.(*corev1.Pod); isPod {
		encoded, err := pod.Marshal()
		return func() (kube.Object, error) {
			decoded := &corev1.Pod{}
			return decoded, decoded.Unmarshal(encoded)
		}, err
	}
	if kind == owners.Job {
		return func() (kube.Object, error) {
			job := &batchv1.Job{}
			return job, text.Decode("", job)
		}, nil
	}
	return func() (kube.Object, error) { return text.Unstructured() }, nil
}

// open fills in what a hand-written object lacks, so that its owners and Events can be found as in a cluster.
func (d *Dump) open(kept *dumped) (kube.Object, error) {
	object, err := kept.decode()
	if err != nil {
		return nil, err
	}
	object.SetNamespace(kept.namespace)
	object.SetName(kept.name)
	object.SetUID(kept.uid)
	references := object.GetOwnerReferences()
	for i := range references {
		references[i].UID = d.uidOf(kept.namespace, &references[i])
	}
	object.SetOwnerReferences(references)
	return object, nil
}

func (d *Dump) uidOf(namespace string, reference *metav1.OwnerReference) types.UID {
	ref := stamp.RefTo(reference)
	for _, owner := range slices.Backward(d.named[dumpName{namespace, ref.Kind, ref.Name}]) {
		if files.MayBeSame(owner.uid, ref.UID) {
			return owner.uid
		}
	}
	return cmp.Or(ref.UID, files.UIDByName(reference.Kind, ref.Name))
}
