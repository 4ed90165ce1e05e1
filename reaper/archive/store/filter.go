package store

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

// Visibility says which records a caller may see. Nil means all of them.
type Visibility func(*archive.Record) bool

// Selection is a query that has been validated, with what its caller may see.
type Selection struct {
	Namespaces []archive.Namespace
	// Runs selects those, and not pods. Both selects all, and takes no name.
	Runs, Both bool
	Query      api.Query
	Visible    Visibility
	// Under, unless it is empty, passes over most of what has none of these owners, without decoding it.
	Under []stamp.Ref
}

// Reached is a time after which a scan has visited everything, once it has come to a record that finished at a time.
// Within a day, the namespaces come one after the other.
func (s Selection) Reached(finishedAt time.Time) time.Time {
	step := time.Hour
	if len(s.Namespaces) > 1 {
		step = 24 * time.Hour
	}
	return finishedAt.Truncate(step).Add(step)
}

// filter tests rows and records against a selection.
type filter struct {
	Selection
	selector labels.Selector
	// owner is a digest, or empty.
	owner string
	under sets.Set[string]
}

func newFilter(selection Selection) (*filter, error) {
	selector, err := selection.Query.LabelSelector()
	f := &filter{Selection: selection, selector: selector, under: sets.New[string]()}
	for _, owner := range selection.Under {
		f.under.Insert(ownerDigest(owner.Kind.GroupKind().Kind, owner.Name))
	}
	if selection.Query.HasOwner() {
		f.owner = ownerDigest(selection.Query.OwnerParts())
	}
	return f, err
}

func (f *filter) isBeforeStart(at time.Time) bool { return at.Unix() < f.Query.Since.Unix() }

func (f *filter) isAfterEnd(at time.Time) bool {
	return !f.Query.Until.IsZero() && at.Unix() > f.Query.Until.Unix()
}

func (f *filter) admitsKind(key archive.CopyKey) bool { return f.Both || key.IsPod != f.Runs }

func (f *filter) admitsKey(key archive.CopyKey) bool {
	hasUID := f.Query.UID == "" || f.Query.UID == key.UID
	return hasUID && f.admitsKind(key) && !f.isBeforeStart(key.FinishedAt) && !f.isAfterEnd(key.FinishedAt)
}

func (f *filter) admitsOutcome(outcome string) bool {
	isOutcome := func(wanted string) bool { return strings.EqualFold(wanted, outcome) }
	return len(f.Query.Outcomes) == 0 || slices.ContainsFunc(f.Query.Outcomes, isOutcome)
}

func (f *filter) admitsRow(r row) bool {
	return f.admitsKey(r.key) && f.admitsOutcome(r.outcome) && hasOwner(r.owners, f.owner) && f.isUnder(r.owners) && f.mayHaveTraits(r)
}

// mayHaveTraits goes by the text of the JSON, in which the name of a node needs no escapes.
func (f *filter) mayHaveTraits(r row) bool {
	q := &f.Query
	if !q.HasTraits() {
		return true
	}
	hasEnding := len(q.EndedBy) == 0 || strings.Contains(r.record, `"endedBy":`)
	return hasEnding && strings.Contains(r.record, q.Node) && (q.Signature == "" || r.outcome != archive.Succeeded)
}

func (f *filter) isUnder(digests string) bool {
	for ; len(digests) >= ownerDigestLength; digests = digests[ownerDigestLength:] {
		if f.under.Has(digests[:ownerDigestLength]) {
			return true
		}
	}
	return len(f.under) == 0
}

// matches asks for the visibility last, since that may take a request.
func (f *filter) matches(r *archive.Record) bool {
	inTime := !f.isBeforeStart(r.FinishedAt) && !f.isAfterEnd(r.FinishedAt)
	// The key of a long name is cut short, and another name can spell that.
	hasName := f.Query.Name == "" || f.Query.Name == r.Name
	if !hasName || !inTime || !f.admitsOutcome(r.Outcome) || !f.admitsOwners(r.Owners) || !f.selector.Matches(labels.Set(r.Labels)) {
		return false
	}
	return f.Query.Fit(r) && (f.Visible == nil || f.Visible(r))
}

func (f *filter) admitsOwners(owners []stamp.Ref) bool {
	kind, name := f.Query.OwnerParts()
	return name == "" || slices.ContainsFunc(owners, func(owner stamp.Ref) bool {
		return strings.EqualFold(owner.Kind.GroupKind().Kind, kind) && owner.Name == name
	})
}
