package archive

import (
	"crypto/sha256"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/stamp"
)

const (
	someUID = "3d9b6f1a-52c7-4e08-b1a4-9c8d7e6f5a40"
	someID  = "20260301T120003Z_0000000000000000"
)

func recordNamed(kind stamp.Kind, name string) *Record {
	finishedAt := time.Date(2026, 3, 1, 13, 0, 3, 0, time.FixedZone("", 3600))
	return &Record{Kind: kind, Namespace: "ci", NamespaceUID: someUID, Name: name, UID: someUID, FinishedAt: finishedAt}
}

func TestEveryKeyThatIsWrittenIsReadBackAndFitsInAFilesName(t *testing.T) {
	prefixes := map[string]bool{}
	for _, r := range []*Record{
		recordNamed("", "a"), recordNamed("", "a.b-1"), recordNamed("", "a.zip"),
		recordNamed("Job.batch", "a"), recordNamed("Podlet.x.io", "a"),
		recordNamed("", strings.Repeat("a", 146)), recordNamed("", strings.Repeat("a", 147)), recordNamed("", strings.Repeat("a", 253)),
		recordNamed(stamp.Kind(strings.Repeat("K", 63)+".x.io"), strings.Repeat("a", 253)),
	} {
		require.True(t, r.HasValidKeys(), r.Ref())
		prefix := r.Object().Prefix()
		key := prefix + CopyID(r.FinishedAt, [sha256.Size]byte{}) + CopySuffix
		parsed, ok := ParseCopyKey(key)
		assert.True(t, ok, key)
		assert.Equal(t, CopyKey{Prefix: prefix, ID: someID, UID: someUID, FinishedAt: r.FinishedAt.UTC(), IsPod: !r.IsRun()}, parsed)
		assert.Equal(t, key, parsed.String())
		assert.LessOrEqual(t, len(path.Base(key)+".18a2f0c3.tmp"), 255)
		namespace, ok := NamespaceOf(key)
		assert.True(t, ok, key)
		assert.Equal(t, r.Object().In(), namespace)
		assert.False(t, prefixes[prefix], "two objects have %s", prefix)
		prefixes[prefix] = true
	}
}

func TestNoOtherFileIsTakenForACopy(t *testing.T) {
	prefix := recordNamed("", "a").Object().Prefix()
	for _, key := range []string{
		"", ".zip", "backup.zip", strings.Repeat("a", 100) + ".zip", strings.Repeat("_", 100) + ".zip",
		prefix + ".zip", prefix + someID, prefix + someID + ".zip/", prefix + someID + ".zip.18a2f0c3.tmp", prefix + someID + " (1).zip",
		prefix + "0123456789abcdef" + LogSuffix, prefix + "20261301T120003Z_0000000000000000.zip", prefix + "old_" + someID + ".zip",
		prefix + "/" + someID + ".zip", someUID + "_" + someID + ".zip",
	} {
		_, ok := ParseCopyKey(key)
		assert.False(t, ok, key)
	}
}

func TestNoOtherFolderIsTakenForANamespace(t *testing.T) {
	for _, key := range []string{"", "journal/", "ci/", "ci_1/", "ci_" + someUID, "_" + someUID + "/", ".._" + someUID + "/"} {
		_, ok := NamespaceOf(key)
		assert.False(t, ok, key)
	}
}

func TestWhatMakesNoKey(t *testing.T) {
	for name, spoil := range map[string]func(*Record){
		"no name":                func(r *Record) { r.Name = "" },
		"an underscore":          func(r *Record) { r.Name = "a_b" },
		"a name that leads out":  func(r *Record) { r.Name = "../a" },
		"a namespace that does":  func(r *Record) { r.Namespace = ".." },
		"a kind that does":       func(r *Record) { r.Kind = "a/b.x.io" },
		"a short UID":            func(r *Record) { r.UID = "1" },
		"no UID of a namespace":  func(r *Record) { r.NamespaceUID = "" },
		"a year of five figures": func(r *Record) { r.FinishedAt = r.FinishedAt.AddDate(8000, 0, 0) },
	} {
		r := recordNamed("", "a")
		spoil(r)
		assert.False(t, r.HasValidKeys(), name)
	}
}
