package importer

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

const failedLog = "2026-03-01T12:00:01.000000001Z migrating\n2026-03-01T12:00:02.000000001Z no such table\n"

// failedPod has exited with 3. The first release stored no cause.
func failedPod(t *testing.T, n int, reason, cause string) files {
	pod := oldPod(n, failedLog)
	var record archive.Record
	require.NoError(t, json.Unmarshal([]byte(pod[folderOf(n)+"record.json"]), &record))
	record.Outcome = archive.Failed
	record.Reason = reason
	record.Cause = cause
	record.Logs[0].ExitCode = new(int32(3))
	record.Logs[0].Reason = "Error"
	text, err := json.Marshal(record)
	require.NoError(t, err)
	pod[folderOf(n)+"record.json"] = string(text)
	return pod
}

func TestAFailedPodGetsItsLineAtTheImport(t *testing.T) {
	const cause = "container main exited with 3"
	const withCause, withNoCause, overdue, damaged = 1, 2, 3, 4
	old := failedPod(t, withCause, "", cause)
	maps.Copy(old, failedPod(t, withNoCause, "", ""))
	maps.Copy(old, failedPod(t, overdue, "DeadlineExceeded", ""))
	maps.Copy(old, failedPod(t, damaged, "", cause))
	whole := packed(failedLog)
	old[folderOf(damaged)+"main.log.gz"] = whole[:len(whole)/2]

	r := onCloud(t)
	old.putIn(t, r.place)
	assert.Equal(t, []api.Import{{Imported: 3, Damaged: 1}}, r.importAll())
	indexed := r.indexed()
	for _, n := range []int{withCause, withNoCause} {
		record := indexed[uidOf(n)].Record
		assert.Equal(t, &archive.FailingLine{Line: archive.Line{Number: 2, Text: "no such table"}}, record.FailingLine, n)
		assert.NotEmpty(t, record.Signature)
	}
	assert.Equal(t, indexed[uidOf(withCause)].Signature, indexed[uidOf(withNoCause)].Signature)
	assert.Nil(t, indexed[uidOf(overdue)].FailingLine)
}
