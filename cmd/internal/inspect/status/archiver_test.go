package status

import (
	"strings"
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

func TestAFullVolumesFixGoesByWhatFillsIt(t *testing.T) {
	const enlarge, others, unsure = "enlarge the claim", "other files fill", "whether the archive fills"
	fewBytes := api.Volume{SizeBytes: 1000, FreeBytes: 100, Inodes: 1000, FreeInodes: 900}
	fewInodes := api.Volume{SizeBytes: 1000, FreeBytes: 900, Inodes: 1000, FreeInodes: 100}
	for name, c := range map[string]struct {
		volume  api.Volume
		archive *api.Footprint
		want    string
	}{
		"empty, on a node's disk": {fewBytes, &api.Footprint{}, others},
		"small, on a node's disk": {fewBytes, &api.Footprint{Bytes: 200, Files: 100}, others},
		"its own bytes":           {fewBytes, &api.Footprint{Bytes: 850, Files: 1}, enlarge},
		"its own files":           {fewInodes, &api.Footprint{Bytes: 1, Files: 850}, enlarge},
		"the files of others":     {fewInodes, &api.Footprint{Bytes: 100, Files: 10}, others},
		"not measured yet":        {fewBytes, nil, unsure},
	} {
		c.volume.Archive = c.archive
		check := judgeVolume(&c.volume)
		assert.Equal(t, Warning, check.State, name)
		for _, advice := range []string{enlarge, others, unsure} {
			assert.Equal(t, advice == c.want, strings.Contains(check.Fix, advice), "%s: %s", name, check.Fix)
		}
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
