package policy

import (
	"cmp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/stamp"
)

// OwnerLost reports whether an owner that the object had, or still names, has gone.
func (q *Request) OwnerLost() bool {
	if slices.ContainsFunc(q.Chain, func(owner Owner) bool { return owner.Gone }) {
		return true
	}
	if q.Prior == nil || q.adopted() {
		return false
	}
	top := cmp.Or(q.Prior.Group, q.Prior.Owner.UID)
	return top != "" && !slices.ContainsFunc(q.Chain, func(owner Owner) bool { return owner.UID == top })
}

func (q *Request) adopted() bool { return len(q.Chain) > 0 && q.Chain[0].UID != q.Prior.Owner.UID }

// extendsPrior is false for a stamp that promised nothing: one made for another owner, or for a dry run.
func (q *Request) extendsPrior() bool {
	return q.KeepLonger && q.Prior != nil && !q.adopted() && (!q.Prior.DryRun || q.OwnerLost())
}

// edited reports whether the update changes a setting on the object itself.
func (q *Request) edited(key stamp.Key) bool {
	if q.Before == nil {
		return false
	}
	differs := func(key stamp.Key) bool {
		return q.Before.Annotations[key.Annotation()] != q.Object.Annotations[key.Annotation()]
	}
	whole, isPart := wholeOf(key)
	return differs(key) || isPart && differs(whole)
}

// stands reports whether Prior had a setting from a source that cannot be asked again, and
// nothing that would have overruled that source has set it since.
func (q *Request) stands(key stamp.Key, today *merged) bool {
	had := q.Prior.From.Of(key)
	has := today.sourceOf(key)
	if had == stamp.SourceCluster {
		return q.DefaultsUnknown && has == stamp.SourceBuiltIn
	}
	_, locked := today.lockOn(key)
	return !q.canAsk(had) && q.isDefault(has) && !locked
}

func (q *Request) isDefault(source stamp.Source) bool {
	isInstalls := source == stamp.SourceBuiltIn || source == stamp.SourceCluster || source.IsProfile()
	return isInstalls || source == namespaceSource(q.Namespace.Name)
}

func (q *Request) canAsk(source stamp.Source) bool {
	isReadOwner := func(owner Owner) bool { return !owner.Gone && !owner.Forbidden && owner.String() == string(source) }
	return q.isDefault(source) || source == stamp.SourcePod || source == sourceRun || slices.ContainsFunc(q.Chain, isReadOwner)
}

// extendPod changes today's stamp, which has no chain yet, so that it removes nothing that Prior keeps.
func (r *Resolver) extendPod(s *stamp.Stamp, q Request, today *merged) {
	prior := q.Prior
	e := newExtension(s, &q, today)
	lost := q.OwnerLost()
	chain := q.Chain
	if len(chain) == 0 && prior.Owner.Exists() {
		chain = []Owner{{Ref: prior.Owner.Ref, Gone: true}}
	}
	if lost {
		former := slices.Clone(chain)
		for _, ref := range prior.Owners() {
			former = append(former, Owner{Ref: ref})
		}
		s.Owner.Eligible = today.owners.admits(former, nil, r.rules)
	}
	if e.extendEligibility(stamp.KeyOwners) {
		s.Launcher = prior.Launcher
	}
	if s.Launcher != prior.Launcher && !e.edited(stamp.KeyOwners) {
		s.Launcher = ""
	}
	e.extendPolicy()
	r.recordChain(s, chain)
	if lost {
		s.Run = cmp.Or(prior.Run, s.Run)
		s.Group = prior.Group
		s.Above = cmp.Or(prior.Above, s.Above)
	}
}

func extendRun(s *stamp.Stamp, q Request, today *merged) {
	e := newExtension(s, &q, today)
	s.Owner.UID = q.Prior.Owner.UID
	if e.extendEligibility(stamp.KeyRunKinds) {
		s.LeftOutBy = q.Prior.LeftOutBy
	}
	e.extendPolicy()
}

// extension is a stamp that started as today's, and takes from the prior one whatever keeps longer.
type extension struct {
	result *stamp.Stamp
	// fresh is result as it started.
	fresh   stamp.Stamp
	request *Request
	today   *merged
	// taken has the source of each setting that is not today's.
	taken   map[stamp.Key]stamp.Source
	shorter []string
}

func newExtension(s *stamp.Stamp, q *Request, today *merged) *extension {
	return &extension{result: s, fresh: *s, request: q, today: today, taken: map[stamp.Key]stamp.Source{}}
}

// written returns the key under which a pod's setting is written for the stamp's kind.
func (e *extension) written(key stamp.Key) stamp.Key {
	if e.result.Kind() == stamp.Pod {
		return key
	}
	return key.ForRuns()
}

// stands is also true where today has only a default in place of a bad value, which must not become permanent.
func (e *extension) stands(key stamp.Key) bool {
	written := e.written(key)
	return slices.Contains(e.today.broken, written) || slices.Contains(e.today.unsure, written) || e.request.stands(written, e.today)
}

func (e *extension) edited(key stamp.Key) bool { return e.request.edited(e.written(key)) }

func (e *extension) take(key stamp.Key) {
	e.taken[e.written(key)] = e.request.Prior.From.Of(e.written(key))
}

// extendEligibility reports whether the prior stamp decides it.
func (e *extension) extendEligibility(key stamp.Key) (fromPrior bool) {
	s, prior := e.result, e.request.Prior
	if e.edited(key) {
		return false
	}
	// Under max-delay, a bad setting alone would not keep the pod.
	stands := e.request.stands(key, e.today) || e.stands(key) && !s.MaxDelay.IsFinite()
	widened := s.Owner.Eligible && !prior.Owner.Eligible
	if !e.edited(stamp.KeyOwners) {
		s.GitOps = prior.GitOps && (s.GitOps || e.request.stands(stamp.KeyOwners, e.today))
	}
	if !stands && !widened {
		return false
	}
	s.Owner.Eligible = prior.Owner.Eligible
	e.take(key)
	if !stands {
		e.shorter = append(e.shorter, string(key))
	}
	return true
}

// finish records where each setting came from, and which of today's are waiting for a restamp.
func (e *extension) finish() {
	from := map[stamp.Key]stamp.Source{}
	for _, key := range objectKeys {
		source, taken := e.taken[key]
		if !taken {
			source = e.fresh.From.Of(key)
		}
		if source != stamp.SourceBuiltIn && key != stamp.KeyDelay {
			from[key] = source
		}
		if e.result.Value(key) != e.fresh.Value(key) && !e.stands(key) && key != stamp.KeyRunKinds {
			e.shorter = append(e.shorter, string(key))
		}
	}
	foldDelays(from)
	e.result.From = stamp.NewSources(from)
	e.result.Shorter = strings.Join(unique(e.shorter), " ")
}
