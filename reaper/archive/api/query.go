package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Query selects archived pods or runs. An empty Namespace is all of them, and a zero Limit the archiver's own.
type Query struct {
	// Kind goes with the Name of a run, and has no group.
	Namespace, Kind, Name string
	UID                   types.UID
	// Owner is "kind/name".
	Owner, Selector string
	// Outcomes is empty for any. Their case does not matter.
	Outcomes []string
	Traits
	// Until is zero for no end.
	Since, Until time.Time
	Limit        int
	// WithExpiry asks a search for each record's Expiry and, if it finds none, for Records.HasFormer.
	WithExpiry bool
	// These are for a report, as in report.Options.
	Workload        string
	By              report.By
	Periods, Latest int
	LatestFailed    bool
}

const (
	// MaxLimit is the most records that one search returns.
	MaxLimit   = 5000
	usualLimit = 500
)

// ForPods refuses a query that is not fit for a search of pods, and fills in the defaults.
// The names of its result can stand in keys. ForRuns, ForGrep and ForReport do the same for their requests.
func (q Query) ForPods() (Query, error) { return q.complete(false, usualLimit, MaxLimit) }

// ForRuns takes a Kind exactly if there is a Name.
func (q Query) ForRuns() (Query, error) { return q.complete(q.Name != "", usualLimit, MaxLimit) }

// ForGrep takes any Limit, since a search through the logs has a budget of its own.
func (q Query) ForGrep() (Query, error) { return q.complete(false, math.MaxInt32, math.MaxInt32) }

// ForErase is ForGrep, but takes a run's Kind and Name too. It takes no Traits.
func (q Query) ForErase() (Query, error) {
	if err := q.RefuseTraits("an erasure"); err != nil {
		return q, err
	}
	// More would be erased than whoever gave one has meant.
	if q.Workload != "" {
		return q, &RefusalError{Code: http.StatusBadRequest, Text: "an erasure takes no workload"}
	}
	return q.complete(q.Kind != "" && q.Name != "", math.MaxInt32, math.MaxInt32)
}

// ForReport takes no name, since the right to get that one run would then count for all.
func (q Query) ForReport() (Query, error) {
	q, err := q.ForPods()
	if err != nil {
		return q, err
	}
	if q.Name != "" || q.HasOwner() || q.UID != "" {
		return q, &RefusalError{Code: http.StatusBadRequest, Text: "a report takes no name, owner or UID"}
	}
	if !slices.Contains([]report.By{"", report.BySignature, report.ByNode}, q.By) {
		return q, Invalid("by")
	}
	if err := q.RefuseTraits("a report"); err != nil {
		return q, err
	}
	q.Periods = cmp.Or(q.Periods, report.UsualPeriods)
	return q, cmp.Or(checkNumber("periods", q.Periods, 1, report.MaxPeriods), checkNumber("latest", q.Latest, 0, report.MaxLatest))
}

// ForPrecedent takes a Namespace, and the Workload, Signature and UID of a run that has failed. Until is the run's finish.
func (q Query) ForPrecedent() (Query, error) {
	if q.Namespace == "" || q.Workload == "" || q.Signature == "" || q.Until.IsZero() {
		return q, &RefusalError{Code: http.StatusBadRequest, Text: "a precedent takes a namespace, a workload, a signature and until"}
	}
	return Query{Namespace: q.Namespace, Workload: q.Workload, Traits: Traits{Signature: q.Signature}, UID: q.UID, Until: q.Until}.ForPods()
}

func (q Query) complete(needsKind bool, usual, most int) (Query, error) {
	if !q.hasValidNames() || needsKind != (q.Kind != "") {
		return q, Invalid("a name")
	}
	if _, err := q.LabelSelector(); err != nil {
		return q, err
	}
	if err := q.check(); err != nil {
		return q, err
	}
	if q.Since.IsZero() {
		q.Since = time.Unix(0, 0).UTC()
	}
	q.Limit = cmp.Or(q.Limit, usual)
	return q, checkNumber("limit", q.Limit, 1, most)
}

func (q Query) hasValidNames() bool {
	ownerKind, ownerName := q.OwnerParts()
	for _, name := range []string{q.Namespace, strings.ToLower(q.Kind), q.Name, string(q.UID), ownerKind, ownerName} {
		if name != "" && !archive.ValidName(name) {
			return false
		}
	}
	return (ownerKind == "") == (ownerName == "")
}

// NamesOnePod reports whether a search of pods is for one name in one namespace, which takes no right to list them.
func (q Query) NamesOnePod() bool { return q.Namespace != "" && q.Name != "" }

// OwnerParts are in lower case, as in the index of owners.
func (q Query) OwnerParts() (kind, name string) {
	kind, name, _ = strings.Cut(strings.ToLower(q.Owner), "/")
	return kind, name
}

// HasOwner reports whether the query asks for what is under one owner.
func (q Query) HasOwner() bool {
	_, name := q.OwnerParts()
	return name != ""
}

// LabelSelector parses Selector.
func (q Query) LabelSelector() (labels.Selector, error) {
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return nil, Invalid("labelSelector")
	}
	return selector, nil
}
