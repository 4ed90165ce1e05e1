package store

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// Visibility says which records of the collections a caller may see. Nil means all of them.
type Visibility func(*archive.Record) bool

// filter tests keys and records against a query.
type filter struct {
	api.Query
	selector labels.Selector
	visible  Visibility
}

func newFilter(q api.Query, visible Visibility) (*filter, error) {
	selector, err := q.LabelSelector()
	return &filter{Query: q, selector: selector, visible: visible}, err
}

func (f *filter) isAfterEnd(at time.Time) bool { return !f.Until.IsZero() && at.After(f.Until) }

func (f *filter) admits(e archive.Entry) bool {
	isOutcome := func(wanted string) bool { return strings.EqualFold(wanted, e.Outcome) }
	inTime := !e.FinishedAt.Before(f.Since) && !f.isAfterEnd(e.FinishedAt)
	hasOutcome := len(f.Outcomes) == 0 || slices.ContainsFunc(f.Outcomes, isOutcome)
	hasUID := f.UID == "" || f.UID == e.UID
	return inTime && hasOutcome && hasUID
}

// matches asks for the visibility last, since that may take a request.
func (f *filter) matches(r *archive.Record) bool {
	entry := archive.Entry{FinishedAt: r.FinishedAt, Outcome: r.Outcome, UID: r.UID}
	if !f.admits(entry) || !f.selector.Matches(labels.Set(r.Labels)) {
		return false
	}
	return f.visible == nil || f.visible(r)
}
