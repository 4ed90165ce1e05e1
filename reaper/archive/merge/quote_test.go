package merge_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/merge"
)

func TestAReaderGetsTheLineOfTheBetterLog(t *testing.T) {
	copyWith := func(state archive.State, number int) merge.Copy {
		return merge.Copy{End: merge.End{Finished: true}, Record: &archive.Record{
			Culprit: &archive.Culprit{Container: "main"}, FailingLine: &archive.FailingLine{Line: archive.Line{Number: number}},
			Signature: string(state), Logs: []archive.Log{{Container: "main", Attempt: 1, State: state, Digest: string(state)}},
		}}
	}
	part, whole := copyWith(archive.Partial, 2), copyWith(archive.Saved, 900)
	for _, copies := range [][]merge.Copy{{part, whole}, {whole, part}} {
		record := merge.Merge(copies...).Record
		merge.Requote(record, copies)
		assert.Equal(t, whole.Record.FailingLine, record.FailingLine)
		assert.Equal(t, whole.Record.Signature, record.Signature)
	}
}
