package api

import (
	"net/http"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// Traits narrow a search to where a pod ran and how it failed. Each is empty for any.
// A run has its own Signature, and the others if one of its pods has them both.
type Traits struct {
	Signature, Node string
	EndedBy         []archive.EndedBy
}

// TraitsHeader is in the answer to a query that has Traits. An archiver of an earlier release ignores them, and sends none.
const TraitsHeader = "Podlapse-Traits"

// HasTraits reports whether any is set.
func (t Traits) HasTraits() bool { return t.Signature != "" || t.Node != "" || len(t.EndedBy) > 0 }

// Fit reports whether a record has them. That of a run cannot show it.
func (t Traits) Fit(record *archive.Record) bool {
	if record.IsRun() {
		return !t.HasTraits()
	}
	hasNode := t.Node == "" || t.Node == record.Node
	hasEnding := len(t.EndedBy) == 0 || slices.Contains(t.EndedBy, record.EndedBy)
	return hasNode && hasEnding && (t.Signature == "" || t.Signature == diagnose.SignatureOf(record))
}

// RefuseTraits is for a request that cannot go by them, and that must not answer as if it had.
func (t Traits) RefuseTraits(request string) error {
	if !t.HasTraits() {
		return nil
	}
	return &RefusalError{Code: http.StatusBadRequest, Text: request + " takes no signature, node or endedBy"}
}

func (t Traits) check() error {
	isUnknown := func(by archive.EndedBy) bool { return !slices.Contains(archive.Enders(), by) }
	switch {
	case t.Signature != "" && !archive.ValidName(t.Signature):
		return Invalid("signature")
	case t.Node != "" && !archive.ValidName(t.Node):
		return Invalid("node")
	case slices.ContainsFunc(t.EndedBy, isUnknown):
		return Invalid("endedBy")
	}
	return nil
}
