package policy

import (
	"slices"

	"podlapse.io/podlapse/reaper/stamp"
)

// noteUnread records the owner at which a chain ended because podlapse may not read its kind.
func (m *merged) noteUnread(s *stamp.Stamp, chain []Owner) {
	for _, owner := range chain {
		if owner.Forbidden {
			s.Unread = owner.String()
			s.UnreadKind = owner.Kind
			s.UnreadAllowed = m.allowsUnread(owner.Kind)
		}
	}
}

// allowsUnread reports whether the owners setting names a kind, or is "*".
func (m *merged) allowsUnread(kind stamp.Kind) bool {
	names := func(entry ownerEntry) bool { return entry == anyOwner || entry.names(kind) }
	return slices.ContainsFunc(m.owners.include, names) && !slices.Contains(m.broken, stamp.KeyOwners)
}

// extendUnread lets an unread owner keep an object only until it can be read, or for good if it has gone unread.
func (e *extension) extendUnread() {
	s, prior := e.result, e.request.Prior
	if s.Unread == "" && prior.Unread != "" && e.request.OwnerLost() {
		s.Unread = prior.Unread
		s.UnreadKind = prior.KindOfUnread()
		s.UnreadAllowed = e.today.allowsUnread(s.UnreadKind)
	}
	// A stamp with no UnreadKind does not say what its owners setting allowed.
	if s.Unread == "" || prior.UnreadKind == "" || e.edited(stamp.KeyOwners) {
		return
	}
	switch {
	case e.request.stands(stamp.KeyOwners, e.today):
		s.UnreadAllowed = prior.UnreadAllowed
	case s.UnreadAllowed && !prior.UnreadAllowed:
		s.UnreadAllowed = false
		e.shorter = append(e.shorter, string(stamp.KeyOwners))
	}
}
