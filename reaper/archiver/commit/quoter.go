package commit

import (
	"io"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/merge"
)

// quoter looks for a pod's failing line in its logs, as they are written.
type quoter struct {
	// found has an entry for each attempt that may turn out to be the one to quote.
	found map[merge.Attempt]failing.Finding
}

// newQuoter takes a record that may lack the sizes of its logs.
func newQuoter(pod *archive.Record) quoter {
	q := quoter{found: map[merge.Attempt]failing.Finding{}}
	if !diagnose.IsQuotable(pod) {
		return q
	}
	for _, log := range diagnose.AttemptsUpTo(pod, diagnose.CulpritOf(pod)) {
		q.found[merge.AttemptOf(log)] = failing.Finding{}
		if log.Stored() && log.Size > 0 {
			break
		}
	}
	return q
}

func (q quoter) read(log archive.Log, gzipped io.Reader) {
	attempt := merge.AttemptOf(log)
	if _, isWanted := q.found[attempt]; !isWanted {
		return
	}
	found, err := failing.FindInPacked(gzipped)
	if err != nil {
		// The log matters more than its quotation.
		found = failing.Finding{}
	}
	q.found[attempt] = found
}

// quote takes the record once all its logs have been written.
func (q quoter) quote(record *archive.Record) {
	if record.IsRun() {
		return
	}
	log, _ := diagnose.QuotedAttempt(record)
	diagnose.Quote(record, log, q.found[merge.AttemptOf(log)])
}
