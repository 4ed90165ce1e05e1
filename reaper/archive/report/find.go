package report

import (
	"hash/maphash"

	"podlapse.io/podlapse/reaper/archive"
)

func (b *Builder) hashOf(s sighting) uint32 {
	return uint32(maphash.Comparable(b.seed, [...]string{string(s.in.UID), s.run.Name}))
}

// find returns the first run that a record fits, or nil.
func (b *Builder) find(s sighting) (first *run) {
	i := b.named[b.hashOf(s)]
	if i == 0 {
		return nil
	}
	candidate := newRun(s.run)
	for ; i != 0; i = b.runs.at(i).sameHash {
		r := b.runs.at(i)
		from := b.origins.at(r.origin)
		isNamesake := r.name() == s.run.Name && from.kind == s.run.Kind && from.namespace == s.in.UID
		if isNamesake && r.has(&candidate, s.createdAt) {
			first = r
		}
	}
	return first
}

func (b *Builder) runOfRecord(record *archive.Record) *run {
	self, above := TopOf(record, b.rules)
	return b.runOf(sightingOf(self, record), func() string { return workloadOf(self, above, record) })
}

// runOf returns the first run that a record fits, or else a new one in the record's workload.
func (b *Builder) runOf(s sighting, workload func() string) *run {
	if known := b.find(s); known != nil {
		return known
	}
	hash := b.hashOf(s)
	candidate := newRun(s.run)
	row := b.rowOf(s.in.Name, workload())
	candidate.origin = b.addOrigin(origin{namespace: s.in.UID, kind: s.run.Kind, row: row})
	candidate.sameHash = b.named[hash]
	b.named[hash] = b.runs.add(candidate)
	b.bytes += runBytes + textBytes(candidate.id)
	b.countIn(row)
	return b.runs.at(b.runs.last)
}
