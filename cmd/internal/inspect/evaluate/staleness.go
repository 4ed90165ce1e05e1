package evaluate

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// Staleness is how a stamp stands with its namespace and owner.
type Staleness string

// The values that leave a pod alone in "restamp --stale".
const (
	Live      Staleness = "live"
	Exempt    Staleness = "exempt"
	LostOwner Staleness = "lost its owner"
)

// The values that make a stamp stale.
const (
	OptedOut      Staleness = "the namespace has not opted in"
	DryRunChanged Staleness = "the namespace's dry run changed"
	NoStamp       Staleness = "had no stamp"
	Unreadable    Staleness = "had an unreadable stamp"
	Adopted       Staleness = "has a new owner"
	Outdated      Staleness = "its settings changed while the webhook was down"
	WrongLabel    Staleness = "its label did not match its stamp"
)

// Stale reports whether the object lacks a stamp that counts.
func (c Staleness) Stale() bool { return c != Live && c != Exempt && c != LostOwner }

// StalenessOf checks a whole pod, or a run's metadata, in a namespace of this mode.
func StalenessOf(kind stamp.Kind, object metav1.Object, rules *owners.Table, mode stamp.Mode) Staleness {
	s, err := stamp.Read(kind, object)
	stamped := !errors.Is(err, stamp.ErrUnstamped)
	_, labelKey := stamp.MarksOf(kind)
	label, labelled := object.GetLabels()[labelKey]
	owner := stamp.RefTo(stamp.OwnerOf(object.GetOwnerReferences()))
	switch {
	case object.GetDeletionTimestamp() != nil || rules.Exempt(kind, object):
		return Exempt
	case mode == stamp.ModeOff && (stamped || labelled && labelIsOurs(object)):
		return OptedOut
	case mode == stamp.ModeOff:
		return Exempt
	case !stamped:
		return NoStamp
	case err != nil:
		return Unreadable
	case s.DryRun != (mode == stamp.ModeDryRun):
		return DryRunChanged
	case s.Outdated(object):
		return Outdated
	case s.Owner.Exists() && !owner.Exists():
		return LostOwner
	case s.Owner.UID != owner.UID:
		return Adopted
	case stamp.Reap(label) != s.Reap() && (labelIsOurs(object) || stamp.Reap(label) == stamp.ReapRefresh):
		return WrongLabel
	}
	return Live
}

// labelIsOurs is false until a pod has finished, since its controller may select on the label that it came with.
func labelIsOurs(object metav1.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	if !isPod || metav1.GetControllerOfNoCopy(pod) == nil {
		return true
	}
	return owners.PodHasFinished(pod.Status.Phase)
}

type differences []string

func (d *differences) note(name, was, is string) {
	if was != is {
		*d = append(*d, fmt.Sprintf("%s %s -> %s", name, cmp.Or(was, "unset"), cmp.Or(is, "unset")))
	}
}

// Differences lists what differs between two stamps, apart from stampedAt.
func Differences(before, after *stamp.Stamp) []string {
	var details differences
	note := details.note
	for _, key := range policy.Keys() {
		note(string(key), before.Value(key), after.Value(key))
	}
	note("dry run", fmt.Sprint(before.DryRun), fmt.Sprint(after.DryRun))
	note("invalid setting", before.Invalid, after.Invalid)
	note("unread owner", before.Unread, after.Unread)
	if before.Unread == after.Unread {
		note("kept by the unread owner", fmt.Sprint(before.KeptByUnread()), fmt.Sprint(after.KeptByUnread()))
	}
	if after.Kind() != owners.Pod {
		note("gitops", fmt.Sprint(before.GitOps), fmt.Sprint(after.GitOps))
		return details
	}
	note("owner", before.Owner.String(), after.Owner.String())
	note("eligible", fmt.Sprint(before.Owner.Eligible), fmt.Sprint(after.Owner.Eligible))
	if before.Strategy == after.Strategy {
		note("run", before.Run.String(), after.Run.String())
	}
	note("group", string(before.Group), string(after.Group))
	if len(details) == 0 && before.From != after.From {
		return []string{"the same values, from other sources"}
	}
	return details
}
