package store

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// timedDir is a bucket whose writers and files follow a clock of the test's.
type timedDir struct {
	t   *testing.T
	dir string
	now time.Time
}

func newTimedDir(t *testing.T) *timedDir {
	return &timedDir{t: t, dir: t.TempDir(), now: time.Date(2020, 3, 1, 12, 30, 0, 0, time.UTC)}
}

func (d *timedDir) open() *Store {
	s := openDir(d.t, d.dir)
	s.clock = func() time.Time { return d.now }
	return s
}

// pass dates the files that have just been written, and then moves the clock.
func (d *timedDir) pass(length time.Duration) {
	require.NoError(d.t, filepath.Walk(d.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() || !info.ModTime().After(d.now) {
			return err
		}
		return os.Chtimes(path, d.now, d.now)
	}))
	d.now = d.now.Add(length)
}

func (d *timedDir) save(s *Store, n int, finishedAt time.Time, cause string) *archive.Record {
	r := recordOf("ci", n)
	r.FinishedAt = finishedAt
	r.Cause = cause
	require.NoError(d.t, s.Add(d.t.Context(), r, []byte("{}"), nil))
	return r
}

var collection = archive.NamespaceFolder("ci", uidOf(0))

// scan returns the cause of each pod, by its name.
func scan(t *testing.T, s *Store, from archive.Folder) (causes map[string]string, unreadable int) {
	causes = map[string]string{}
	unreadable, err := s.Scan(t.Context(), []archive.Folder{from}, api.Query{}, nil, func(r *archive.Record) bool {
		assert.NotContains(t, causes, r.Name)
		causes[r.Name] = r.Cause
		return true
	})
	require.NoError(t, err)
	return causes, unreadable
}

func TestAScanSeesEverySaveWhateverTheListingsHave(t *testing.T) {
	for seed := range uint64(4) {
		d, random := newTimedDir(t), rand.New(rand.NewPCG(seed, 0))
		replicas := []*Store{d.open(), d.open()}
		var saved []*archive.Record
		want := map[string]string{}
		for step := range 80 {
			i := random.IntN(2)
			switch action := random.IntN(8); {
			case action < 3 || len(saved) == 0:
				late := time.Duration(random.IntN(2)*random.IntN(200)) * time.Minute
				r := d.save(replicas[i], step+1, d.now.Add(-late), "first")
				saved = append(saved, r)
				want[r.Name] = r.Cause
			case action == 3:
				again := saved[random.IntN(len(saved))]
				again.Cause += " and again"
				require.NoError(t, replicas[i].Add(t.Context(), again, nil, nil))
				want[again.Name] = again.Cause
			case action == 4:
				require.NoError(t, replicas[i].CompactRecent(t.Context()))
			case action == 5:
				replicas[i] = d.open()
				require.NoError(t, replicas[i].CompactAll(t.Context()))
			default:
				got, _ := scan(t, replicas[i], collection)
				require.Equal(t, want, got, "seed %d, step %d", seed, step)
			}
			d.pass(time.Second + time.Duration(random.IntN(2)*random.IntN(25))*time.Minute)
		}
	}
}

func TestAClosedHourIsReadFromItsListingAlone(t *testing.T) {
	d := newTimedDir(t)
	s := d.open()
	first, second := d.save(s, 1, d.now, "a"), d.save(s, 2, d.now, "b")
	d.pass(time.Hour)
	require.NoError(t, s.CompactRecent(t.Context()))
	d.pass(time.Hour)
	require.NoError(t, os.Truncate(filepath.Join(d.dir, first.Folder().Record()), 3))
	got, _ := scan(t, s, collection)
	assert.Len(t, got, 2)

	require.NoError(t, os.Truncate(filepath.Join(d.dir, collection.Listing(first.FinishedAt)), 30))
	got, unreadable := scan(t, s, collection)
	assert.Equal(t, map[string]string{second.Name: "b"}, got, "a damaged listing is made again, and a damaged record hides no other")
	assert.Equal(t, 1, unreadable)
}

func TestAListingGoesWithItsRecords(t *testing.T) {
	d := newTimedDir(t)
	s := d.open()
	d.save(s, 1, d.now, "a")
	run := recordOf("ci", 2)
	run.Kind = "Job.batch"
	run.FinishedAt = d.now
	require.NoError(t, s.Add(t.Context(), run, nil, []archive.Event{{Reason: "Completed"}}))
	d.pass(2 * time.Hour)
	require.NoError(t, s.CompactAll(t.Context()))
	d.pass(time.Hour)
	assert.Equal(t, 2, strings.Count(strings.Join(keysIn(t, d.dir), " "), "records.jsonl.gz"))

	_, err := s.Expire(t.Context(), d.now, pods{})
	require.NoError(t, err)
	assert.Empty(t, keysIn(t, d.dir))
}

func TestFormat1GetsItsListings(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	s := openDir(t, dir)
	s.clock = func() time.Time { return time.Now().Add(time.Hour) }
	require.NoError(t, s.CompactAll(t.Context()))
	record := findGolden(t, api.Query{})
	assert.FileExists(t, filepath.Join(dir, goldenNamespace.Listing(record.FinishedAt)))
	got, _ := scan(t, s, goldenNamespace)
	assert.Contains(t, got, record.Name)
}
