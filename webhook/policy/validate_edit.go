package policy

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// warnIfShorter tries the edit of a namespace or workload, which is source, on a pod and a run that have no
// settings of their own. The requests need no Kind or Object.
func (r *Resolver) warnIfShorter(before, after Request, source stamp.Source, hasRuns bool) []Finding {
	kinds := []stamp.Kind{owners.Pod}
	if hasRuns {
		kinds = append(kinds, owners.Job)
	}
	var shortens, replaces bool
	for _, kind := range kinds {
		prior := r.Resolve(before.about(kind)).Stamp
		refresh := after.about(kind)
		refresh.Prior = prior
		refresh.KeepLonger = true
		for key := range strings.FieldsSeq(r.Resolve(refresh).Stamp.Shorter) {
			shortens = true
			replaces = replaces || prior.From.Of(stamp.Key(key)) == source
		}
	}
	if !shortens {
		return nil
	}
	const text = `existing pods take only what keeps them longer; to remove them sooner too, run "podlapse restamp -n %s --confirm"`
	warning := warningf(text, after.Namespace.Name)
	warning.OnlyIfStamped = !replaces
	return []Finding{warning}
}

func (q Request) about(kind stamp.Kind) Request {
	q.Kind = kind
	q.Object = &metav1.ObjectMeta{}
	return q
}
