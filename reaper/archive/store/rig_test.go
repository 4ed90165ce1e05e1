package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	day       = 24 * time.Hour
	retention = 30 * day
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// tester is a test, or one try of a property.
type tester interface {
	require.TestingT
	Context() context.Context
}

// rig is one replica, with its bucket and its cluster.
type rig struct {
	*Store
	*Tender
	t      tester
	memory *memory
	// server has the time of the API server and the bucket, and own that of the replica.
	server, own *clocktesting.FakeClock
	existing    sets.Set[types.UID]
	// nowFault and listFault are how the API server fails.
	nowFault, listFault error
	// setting is that of every namespace. The replicas share it.
	setting *stamp.RetentionSetting
}

func newRig(t tester) *rig {
	server := clocktesting.NewFakeClock(noon.Add(time.Hour))
	first := &rig{t: t, memory: &memory{now: server.Now, objects: map[string]memoryObject{}}, server: server}
	first.existing = sets.New[types.UID]()
	first.setting = &stamp.RetentionSetting{Retention: stamp.RetainFor(stamp.After(retention))}
	return first.replica("test")
}

// replica returns one that has just started on the same bucket.
func (r *rig) replica(cluster string) *rig {
	other := &rig{t: r.t, memory: r.memory, server: r.server, own: clocktesting.NewFakeClock(noon), existing: r.existing}
	other.setting = r.setting
	other.Store = New(r.memory, cluster, r.server.Now)
	other.Tender = NewTender(TenderConfig{
		Store: other.Store, Cluster: other, Settings: other, IsChosen: func() bool { return true },
		Join: other.joinCopies, Clock: sleeper{other.own, r.server}, Log: slog.New(slog.DiscardHandler), Failed: func(what string, err error) {
			if !errors.Is(err, errAway) {
				r.t.Errorf("%s: %v", what, err)
			}
		},
	})
	return other
}

// onFolder leaves the memory for a real volume.
func (r *rig) onFolder(dir string) *rig {
	folder, err := bucket.Open(r.t.Context(), "file://"+dir)
	require.NoError(r.t, err)
	r.Store = New(folder, "test", r.server.Now)
	r.config.Store = r.Store
	r.Tender = NewTender(r.config)
	return r
}

func (r *rig) Now(context.Context) (time.Time, error) { return r.server.Now(), r.nowFault }

func (r *rig) UIDs(context.Context, string, stamp.Kind) (sets.Set[types.UID], error) {
	return r.existing, r.listFault
}

func (r *rig) Read(context.Context, archive.Namespace) (stamp.RetentionSetting, error) {
	return *r.setting, nil
}

func (r *rig) Known(context.Context, archive.Namespace) (stamp.RetentionSetting, error) {
	return *r.setting, nil
}

func (r *rig) ExpiryPeriod() time.Duration { return time.Hour }

// sleeper lets the API server's time pass with a replica's own.
type sleeper struct {
	*clocktesting.FakeClock
	server *clocktesting.FakeClock
}

func (s sleeper) Sleep(d time.Duration) {
	s.Step(d)
	s.server.Step(d)
}

func uidOf(n int) types.UID { return types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012x", n)) }

func podOf(namespace string, n int) *archive.Record {
	return &archive.Record{
		Version: archive.Version, Namespace: namespace, NamespaceUID: uidOf(0), Name: fmt.Sprint("pod-", n), UID: uidOf(n),
		Outcome: archive.Failed, FinishedAt: noon.Add(time.Duration(n) * time.Second),
		Owners: []stamp.Ref{{Kind: "Job.batch", Name: "job"}},
	}
}

func sectionOf(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func logOf(container, text string) archive.Log {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
	return archive.Log{Container: container, Attempt: 1, State: archive.Saved, Size: int64(len(text)), Digest: digest}
}

// put gives the record a container for each text. The store does not look into a log, so these need no gzip.
func put(ctx context.Context, s *Store, contents Contents, texts ...string) (*Copy, error) {
	record := contents.Record.WithoutLogs()
	draft := s.NewDraft(record.Object(), &MemoryBuffer{})
	for i, text := range texts {
		log := logOf(fmt.Sprint("step-", i), text)
		record.Logs = append(record.Logs, log)
		if err := draft.AddLog(ctx, log, sectionOf(text)); err != nil {
			return nil, err
		}
	}
	contents.Record = record
	return draft.Put(ctx, contents)
}

// saveUnindexed is what a replica leaves that is killed before the index.
func (r *rig) saveUnindexed(contents Contents, texts ...string) *Copy {
	c, err := put(r.t.Context(), r.Store, contents, texts...)
	require.NoError(r.t, err)
	return c
}

func (r *rig) saveContents(contents Contents, texts ...string) *Copy {
	c := r.saveUnindexed(contents, texts...)
	require.NoError(r.t, r.Index(r.t.Context(), c))
	return c
}

func (r *rig) save(record *archive.Record, texts ...string) *Copy {
	return r.saveContents(Contents{Record: record}, texts...)
}

func (r *rig) replace(old *Copy, record *archive.Record, texts ...string) {
	r.saveContents(Contents{Record: record, Replaces: []string{old.Key.ID}}, texts...)
}

func idsOf(saved *Saved) []string {
	ids := slices.Clone(saved.Replaced)
	for _, c := range saved.Copies {
		ids = append(ids, c.Key.ID)
	}
	return ids
}

func (r *rig) joinCopies(ctx context.Context, object archive.Object) error {
	saved, err := r.Find(ctx, object)
	if saved == nil || len(saved.Copies) < 2 {
		return err
	}
	texts, textsErr := textsOf(ctx, saved)
	manifest, manifestErr := saved.Manifest(ctx)
	if err := cmp.Or(textsErr, manifestErr); err != nil {
		return err
	}
	end := merge.Merge(saved.ForMerge()...).End
	contents := Contents{Record: saved.Record, Manifest: manifest, End: end, Replaces: idsOf(saved), SavedAt: saved.Newest().Header.SavedAt}
	c, err := put(ctx, r.Store, contents, texts...)
	if err != nil {
		return err
	}
	return r.Index(ctx, c)
}

func textsOf(ctx context.Context, saved *Saved) (texts []string, err error) {
	for _, log := range saved.Logs {
		object, err := saved.OpenLog(ctx, log)
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		text.Grow(int(object.Size) + bytes.MinRead)
		_, err = text.ReadFrom(object)
		if err := errors.Join(err, object.Close()); err != nil {
			return nil, err
		}
		texts = append(texts, text.String())
	}
	return texts, nil
}

func (r *rig) find(record *archive.Record) *Saved {
	saved, err := r.Find(r.t.Context(), record.Object())
	require.NoError(r.t, err)
	return saved
}

func (r *rig) texts(saved *Saved) []string {
	require.NotNil(r.t, saved)
	texts, err := textsOf(r.t.Context(), saved)
	require.NoError(r.t, err)
	return texts
}

// all asks for every pod.
var all = api.Query{}

func search(ctx context.Context, s *Store, runs bool, query api.Query) (*Found, error) {
	namespaces, err := s.Namespaces(ctx, query.Namespace)
	if err != nil {
		return nil, err
	}
	query.Limit = cmp.Or(query.Limit, api.MaxLimit)
	return s.Search(ctx, Selection{Namespaces: namespaces, Runs: runs, Query: query}, ampleBytes)
}

func (r *rig) search(query api.Query) *Found {
	found, err := search(r.t.Context(), r.Store, false, query)
	require.NoError(r.t, err)
	return found
}

func namesOf(found *Found) (names []string) {
	for _, saved := range found.Items {
		names = append(names, saved.Name)
	}
	return names
}

// names returns those of all the pods in the index, newest first.
func (r *rig) names() []string { return namesOf(r.search(api.Query{})) }

// scan returns the records that a scan of all namespaces visits.
func (r *rig) scan(runs bool) (records []*archive.Record) {
	namespaces, err := r.Namespaces(r.t.Context(), "")
	require.NoError(r.t, err)
	unreadable, err := r.Scan(r.t.Context(), Selection{Namespaces: namespaces, Runs: runs}, func(saved *Saved) bool {
		records = append(records, saved.Record)
		return true
	})
	require.NoError(r.t, err)
	require.Zero(r.t, unreadable)
	return records
}

// fold also removes what that replaces.
func (r *rig) fold() {
	require.NoError(r.t, r.Fold(r.t.Context()))
	require.NoError(r.t, r.Settle(r.t.Context()))
}

// sweep comes after the last write, and folds what it has mended.
func (r *rig) sweep() {
	r.server.Step(time.Second)
	require.NoError(r.t, r.Sweep(r.t.Context()))
	r.fold()
}

func (r *rig) expireAfter(wait time.Duration) (removed int) {
	r.server.Step(wait)
	removed, err := r.Expire(r.t.Context())
	require.NoError(r.t, err)
	require.NoError(r.t, r.Settle(r.t.Context()))
	return removed
}

// refuse fails the requests of one verb whose keys have a text.
func (r *rig) refuse(verb, text string) {
	r.memory.before = func(asked, key string) error {
		if asked == verb && strings.Contains(key, text) {
			return errAway
		}
		return nil
	}
}

// interrupt acts once, ahead of the first such request.
func (r *rig) interrupt(verb, text string, act func()) (acted *atomic.Bool) {
	acted = &atomic.Bool{}
	r.memory.before = func(asked, key string) error {
		if asked == verb && strings.Contains(key, text) && !acted.Swap(true) {
			act()
		}
		return nil
	}
	return acted
}

// keyOf is the whole key of a copy.
func (r *rig) keyOf(c *Copy) string { return archive.Root + r.cluster + "/" + c.Key.String() }

// ampleBytes cuts no search of these tests short.
const ampleBytes = 16 << 20

// sumOf stands for a text that is too long to print.
func sumOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// keysButLedger returns all but those of the ledger, which stays for as long as its namespace does.
func (r *rig) keysButLedger() []string {
	return slices.DeleteFunc(r.memory.keys(""), func(key string) bool { return strings.Contains(key, "/"+ledgerFolder) })
}
