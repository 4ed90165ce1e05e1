package alert

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")    // The flag exists.
	_ = flag.Set("rapid.checks", "40") // So does this.
	os.Exit(m.Run())
}

var ci = archive.Namespace{Name: "ci", UID: "11111111-0000-0000-0000-000000000000"}

type tester interface {
	require.TestingT
	Context() context.Context
}

// replica is a board on a real archive, whose records come with their signatures.
type replica struct {
	*board
	t     tester
	place bucket.Bucket
	now   *time.Time
}

func newReplica(t tester, dir string) *replica {
	place, err := bucket.Open(t.Context(), "file://"+dir)
	require.NoError(t, err)
	return (&replica{t: t, place: place, now: new(time.Now().Truncate(time.Second))}).restarted()
}

func (r *replica) restarted() *replica {
	config := &Config{
		Store: store.New(r.place, "test", func() time.Time { return *r.now }), Rules: owners.Builtin(),
		Diagnose: func(context.Context, []*archive.Record) error { return nil }, Reader: func() api.Reader { return nil },
		Failed: func(what string, err error) { r.t.Errorf("%s: %v", what, err) },
	}
	config.Describe = func(_ context.Context, _ api.Reader, run *archive.Record) map[string]string {
		return map[string]string{Summary: run.Name}
	}
	witness := newWitness(config.Rules, *r.now)
	config.Store.Listen(witness.noteSaved)
	witness.agenda.open()
	return &replica{board: newBoard(config, witness), t: r.t, place: r.place, now: r.now}
}

// job has succeeded if it has no signature.
func (r *replica) job(n int, cron, signature string, age time.Duration) *archive.Record {
	record := &archive.Record{
		Version: archive.Version, Kind: owners.Job, Namespace: ci.Name, NamespaceUID: ci.UID, Name: fmt.Sprint(cron, "-", n),
		UID: types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012d", n)), Owners: []stamp.Ref{{Kind: "CronJob.batch", Name: cron}},
		Outcome: archive.Succeeded, CreatedAt: r.now.Add(-30 * 24 * time.Hour), FinishedAt: r.now.Add(-age), Signature: signature,
	}
	if signature != "" {
		record.Outcome = archive.Failed
	}
	return record
}

func (r *replica) save(contents store.Contents) *store.Copy {
	contents.Manifest = []byte("{}")
	written, err := r.config.Store.NewDraft(contents.Record.Object(), &store.MemoryBuffer{}).Put(r.t.Context(), contents)
	require.NoError(r.t, err)
	require.NoError(r.t, r.config.Store.Index(r.t.Context(), written))
	return written
}

// firing does all the work that is due, and returns "WORKLOAD SIGNATURE" for each alert.
func (r *replica) firing() (alerts []string) {
	require.NoError(r.t, r.config.Store.ReadJournal(r.t.Context()))
	r.follow(map[archive.Namespace]map[string]string{ci: {namespaceLabel: ci.Name}})
	for r.startSurveys(r.t.Context()); r.busy.Len() > 0; r.startSurveys(r.t.Context()) {
		r.accept(<-r.results)
	}
	r.review()
	for _, a := range r.outlook().alerts {
		alerts = append(alerts, a.Labels[workloadLabel]+" "+a.Labels[signatureLabel])
	}
	return alerts
}

// openAmong is the rule, said as plainly as can be.
func openAmong(runs []store.Contents, now time.Time) []string {
	open := map[string]bool{}
	for _, run := range runs {
		failed := run.Record
		isFollowed := slices.ContainsFunc(runs, func(other store.Contents) bool {
			passed := other.Record
			return passed.Outcome == archive.Succeeded && passed.Owners[0] == failed.Owners[0] && passed.FinishedAt.After(failed.FinishedAt)
		})
		if failed.Signature != "" && !failed.Cancelled && !run.Imported && !isFollowed && now.Sub(failed.FinishedAt) <= lifetime {
			open[failed.Owners[0].String()+" "+failed.Signature] = true
		}
	}
	return slices.Collect(maps.Keys(open))
}

func TestTheAlertsDoNotDependOnTheOrderOfSavesOrOnRestarts(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newReplica(rt, t.TempDir())
		var runs []store.Contents
		var copies []*store.Copy
		signatures := rapid.SampledFrom([]string{"", "", "aa", "bb", "cc"})
		rt.Repeat(map[string]func(*rapid.T){
			"save": func(rt *rapid.T) {
				age := time.Duration(rapid.IntRange(0, 16).Draw(rt, "age")) * 12 * time.Hour
				record := r.job(len(runs), rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "cron"), signatures.Draw(rt, "signature"), age)
				record.CreatedAt = time.Unix(1, 0)
				record.Cancelled = record.Signature == "cc" && rapid.Bool().Draw(rt, "cancelled")
				runs = append(runs, store.Contents{Record: record, Imported: rapid.IntRange(0, 5).Draw(rt, "imported") == 5})
				copies = append(copies, r.save(runs[len(runs)-1]))
			},
			"a late pod changes a signature": func(rt *rapid.T) {
				i := slices.IndexFunc(runs, func(run store.Contents) bool { return run.Record.Signature == "aa" })
				if i < 0 {
					rt.Skip()
				}
				changed := *runs[i].Record
				changed.Signature = "bb"
				runs[i].Record = &changed
				runs[i].Replaces = []string{copies[i].Key.ID}
				r.save(runs[i])
			},
			"a day passes": func(*rapid.T) { *r.now = r.now.Add(24 * time.Hour) },
			"restart":      func(*rapid.T) { r = r.restarted() },
			"look":         func(rt *rapid.T) { assert.ElementsMatch(rt, openAmong(runs, *r.now), r.firing()) },
		})
		assert.ElementsMatch(rt, openAmong(runs, *r.now), r.firing())
	})
}

func TestTheOldestAlertsStayWhenThereAreTooMany(t *testing.T) {
	r := newReplica(t, t.TempDir())
	for i := range maxOfWorkload {
		r.save(store.Contents{Record: r.job(i, "noisy", fmt.Sprint("old", i), time.Hour)})
	}
	before := r.firing()
	for i := range 3 {
		r.save(store.Contents{Record: r.job(100+i, "noisy", fmt.Sprint("new", i), time.Minute)})
	}
	r.save(store.Contents{Record: r.job(200, "quiet", "aa", 0)})
	for _, replica := range []*replica{r, r.restarted()} {
		assert.ElementsMatch(t, append(before, "CronJob/quiet aa"), replica.firing())
		overLimit := replica.overLimit()
		assert.Equal(t, 3, overLimit)
	}
}

func TestOneNamespaceCannotTakeAllTheRoom(t *testing.T) {
	assert.Equal(t, maxOfNamespace, roomBeside(0, 0))
	assert.Equal(t, 30, roomBeside(0, maxOfCluster-30))
	assert.Equal(t, 40, roomBeside(40, maxOfCluster))
	assert.Equal(t, leastOfNamespace, roomBeside(0, 2*maxOfCluster))
}

func TestASuccessThatWasNotSavedOutlastsTheReplica(t *testing.T) {
	r := newReplica(t, t.TempDir())
	r.save(store.Contents{Record: r.job(1, "a", "aa", time.Hour)})
	require.Len(t, r.firing(), 1)
	r.witness.NoteSuccess(r.job(2, "a", "", time.Minute))
	require.Empty(t, r.firing())
	require.NoError(t, (&successKeeper{store: r.config.Store, successes: r.witness.successes}).flush(t.Context()))

	assert.Len(t, r.restarted().firing(), 1, "the listings alone do not show it")
	next := r.restarted()
	keeper := &successKeeper{store: next.config.Store, successes: next.witness.successes}
	require.NoError(t, keeper.load(t.Context()))
	assert.Empty(t, next.firing())

	next.save(store.Contents{Record: r.job(3, "b", "aa", time.Hour)})
	next.witness.NoteSuccess(r.job(4, "b", "", time.Minute))
	assert.Empty(t, next.firing())
	require.NoError(t, keeper.flush(t.Context()))
	stored, keys, err := next.config.Store.ReadSuccesses(t.Context())
	require.NoError(t, err)
	assert.Len(t, stored.Successes, 2)
	assert.Len(t, keys, 1)
}

func TestALatePodWaitsForTheRestOfItsBacklog(t *testing.T) {
	r := newReplica(t, t.TempDir())
	require.Empty(t, r.firing())
	pod := r.job(1, "task", "aa", time.Hour)
	pod.Kind = ""
	pod.Owners = nil
	r.save(store.Contents{Record: pod})
	assert.Empty(t, r.firing())
	waiting := r.witness.agenda.requests[ci]
	waiting.notBefore = waiting.notBefore.Add(-backlogQuiet)
	r.witness.agenda.requests[ci] = waiting
	assert.Equal(t, []string{"Pod/task-* aa"}, r.firing())
}

func TestAFailureFromBeforeTheAlertsCountsOnlyIfASuccessWouldHaveBeenSaved(t *testing.T) {
	r := newReplica(t, t.TempDir())
	fail := func(n int, name string, onlyFailures bool) {
		pod := r.job(n, name, "aa", 0)
		pod.Kind = ""
		pod.Owners = nil
		pod.OnlyFailures = onlyFailures
		r.save(store.Contents{Record: pod})
		*r.now = r.now.Add(time.Hour)
	}
	start := func() {
		r = r.restarted()
		keeper := &successKeeper{store: r.config.Store, successes: r.witness.successes}
		require.NoError(t, errors.Join(keeper.load(t.Context()), keeper.flush(t.Context())))
	}
	fail(1, "doubtful", true)
	fail(2, "certain", false)
	start()
	fail(3, "watched", true)
	start()
	assert.ElementsMatch(t, []string{"Pod/certain-* aa", "Pod/watched-* aa"}, r.firing())
}
