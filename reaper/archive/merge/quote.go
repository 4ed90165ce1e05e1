package merge

import (
	"slices"

	"podlapse.io/podlapse/reaper/archive"
)

// Requote is for a reader, who reads no log. It takes the failing line from the copy whose text a merged record has.
// With none, the record has no line until the copies have been joined.
func Requote(merged *archive.Record, copies []Copy) {
	if merged.Culprit == nil {
		return
	}
	container := merged.Culprit.Container
	merged.FailingLine = nil
	for _, c := range copies {
		if c.Record.Cause == merged.Cause && slices.Equal(textsOf(c.Record, container), textsOf(merged, container)) {
			merged.FailingLine = c.Record.FailingLine
			merged.Signature = c.Record.Signature
			return
		}
	}
}

func textsOf(record *archive.Record, container string) (digests []string) {
	for _, log := range record.AllLogs() {
		if log.Container == container && log.Stored() {
			digests = append(digests, log.Digest)
		}
	}
	return digests
}
