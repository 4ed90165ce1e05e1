package report

import (
	"unsafe"

	"podlapse.io/podlapse/reaper/archive"
)

// quoteBytes is an entry in a map, beside its signature and its line.
const quoteBytes = 3 * int(unsafe.Sizeof(quoteKey{})+unsafe.Sizeof(quote{}))

// quotes has one failing line for each signature of each origin: that of the newest pod.
type quotes map[quoteKey]quote

type quoteKey struct {
	origin    index
	signature string
	// run is set for the line of one run's own.
	run *run
}

type quote struct {
	line       *archive.FailingLine
	finishedAt int64
}

// add returns by how many bytes they have grown.
func (q quotes) add(origin index, pod *archive.Record) (bytes int) {
	return q.put(quoteKey{origin: origin, signature: pod.Signature}, pod)
}

// addToRun is add for the line of one run's own, which may differ from the newest in its numbers and names.
func (q quotes) addToRun(r *run, pod *archive.Record) (bytes int) {
	return q.put(quoteKey{signature: pod.Signature, run: r}, pod)
}

func (q quotes) ofRun(r *run, signature string) *archive.FailingLine {
	return q[quoteKey{signature: signature, run: r}].line
}

func (q quotes) put(key quoteKey, pod *archive.Record) (bytes int) {
	earlier, isKnown := q[key]
	if isKnown && earlier.finishedAt >= pod.FinishedAt.Unix() {
		return 0
	}
	q[key] = quote{line: pod.FailingLine, finishedAt: pod.FinishedAt.Unix()}
	if isKnown {
		return lineBytes(pod.FailingLine) - lineBytes(earlier.line)
	}
	return quoteBytes + textBytes(key.signature) + lineBytes(pod.FailingLine)
}

// of returns nil for a signature that has no line, or none that may be shown.
func (q quotes) of(origin index, signature string) *archive.FailingLine {
	return q[quoteKey{origin: origin, signature: signature}].line
}

func lineBytes(line *archive.FailingLine) int {
	if line == nil {
		return 0
	}
	return int(unsafe.Sizeof(*line)) + textBytes(line.Text)
}
