package status

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive/api"
)

func TestAVolumeIsAsFullAsItsBytesOrItsInodes(t *testing.T) {
	for name, c := range map[string]struct {
		volume api.Volume
		want   State
	}{
		"room":              {api.Volume{SizeBytes: 100, FreeBytes: 75, Inodes: 100, FreeInodes: 75}, OK},
		"no limit on files": {api.Volume{SizeBytes: 100, FreeBytes: 75}, OK},
		"few bytes":         {api.Volume{SizeBytes: 100, FreeBytes: 30, Inodes: 100, FreeInodes: 75}, Warning},
		"few inodes":        {api.Volume{SizeBytes: 100, FreeBytes: 75, Inodes: 100, FreeInodes: 30}, Warning},
	} {
		assert.Equal(t, c.want, judgeVolume(&c.volume).State, name)
	}
}

func TestASourceIsCalledRemovableOnlyOnceAllOfItHasCome(t *testing.T) {
	const source = "s3://old"
	for name, c := range map[string]struct {
		progress api.Import
		state    State
		message  string
	}{
		"counting": {api.Import{Source: source, Counting: true}, OK, "at least 0 still to come"},
		"working":  {api.Import{Source: source, Imported: 2, Remaining: 3}, OK, "2 imported, and 3 still to come"},
		"failing":  {api.Import{Source: source, Fault: "access denied"}, Failed, "access denied"},
		"damaged":  {api.Import{Source: source, Damaged: 1, FirstDamaged: "a/b"}, Warning, "1 could not be read and stay there, such as a/b"},
		"waiting":  {api.Import{Fault: api.AwaitsUpgrade}, Warning, "every replica"},
		"empty":    {api.Import{Source: source}, Warning, "it has no archive"},
		"in use":   {api.Import{Source: source, IsOwnPlace: true, Imported: 5}, OK, "keep v2/"},
		"moved":    {api.Import{Imported: 5}, OK, "from format 1: done"},
	} {
		check := judgeImport(c.progress)
		assert.Equal(t, c.state, check.State, name)
		assert.Contains(t, check.Message, c.message, name)
		assert.NotContains(t, check.Message, "you can remove", name)
	}
	assert.Contains(t, judgeImport(api.Import{Source: source, Imported: 5}).Message, "you can remove")
}

func TestWhatOthersKeepInTheBucketIsNamed(t *testing.T) {
	assert.Empty(t, judgeOtherCopies(&api.Health{Cluster: "east"}))
	checks := judgeOtherCopies(&api.Health{Cluster: "east", OtherClusters: []string{"west"}, ForeignFolders: 2})
	require.Len(t, checks, 2)
	assert.Equal(t, Warning, checks[0].State)
	assert.Contains(t, checks[0].Fix, "archive.importFrom")
	assert.Contains(t, checks[1].Message, "west")
}
