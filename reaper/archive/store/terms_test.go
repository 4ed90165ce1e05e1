package store

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

var ci = podOf("ci", 1).Object().In()

func (r *rig) retain(length time.Duration) {
	r.setting.Retention = stamp.RetainFor(stamp.After(length))
}

func (r *rig) terms() Terms {
	ledger, err := r.Ledger(r.t.Context(), ci)
	require.NoError(r.t, err)
	return Terms{Setting: *r.setting, Ledger: ledger}
}

func (r *rig) ledgerWriter() LedgerWriter { return r.LedgerWriter(ci, r.terms().Ledger, "ada") }

func (r *rig) hold(object stamp.Ref, hold stamp.Hold) {
	require.NoError(r.t, r.ledgerWriter().Hold(r.t.Context(), object, hold))
}

// see shows the ledger one version of a live pod.
func (r *rig) see(version int, hold string) {
	pod := &metav1.ObjectMeta{Name: "pod-1", UID: uidOf(1), ResourceVersion: strconv.Itoa(version)}
	if hold != "" {
		pod.Annotations = map[string]string{stamp.HoldAnnotation: hold}
	}
	require.NoError(r.t, r.ledgerWriter().Mirror(r.t.Context(), SightingOf(stamp.Pod, pod), *r.setting))
}

func (r *rig) previewed() (names []string) {
	require.NoError(r.t, r.Expired(r.t.Context(), ci, r.terms(), func(saved *Saved) { names = append(names, saved.Name) }))
	return names
}

func (r *rig) confirm() (names []string) {
	require.NoError(r.t, r.Confirm(r.t.Context(), ci, "ada", func(saved *Saved) { names = append(names, saved.Name) }))
	require.NoError(r.t, r.Settle(r.t.Context()))
	return names
}

var forever = stamp.Hold{Indefinite: true}

func TestAShorterRetentionWaitsUntilItIsConfirmed(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1), "text")
	assert.Zero(t, r.expireAfter(day))
	r.save(podOf("ci", 2), "only in the journal")
	r.server.Step(time.Hour)
	r.save(podOf("ci", 3), "young")

	r = r.replica("test")
	r.retain(6 * time.Minute)
	assert.True(t, r.terms().IsWaiting())
	keys := r.memory.keys("")
	assert.ElementsMatch(t, []string{"pod-1", "pod-2"}, r.previewed())
	assert.Equal(t, keys, r.memory.keys(""))
	assert.Zero(t, r.expireAfter(0))

	assert.ElementsMatch(t, []string{"pod-1", "pod-2"}, r.confirm())
	assert.False(t, r.terms().IsWaiting())
	assert.Empty(t, r.confirm())
	assert.Equal(t, 1, r.replica("test").expireAfter(7*time.Minute))
}

func TestALongerRetentionAppliesAtOnceAndIsRemembered(t *testing.T) {
	r := newRig(t)
	r.save(podOf("ci", 1), "text")
	r.expireAfter(0)
	r.retain(3 * retention)
	assert.Zero(t, r.expireAfter(2*retention))
	r.retain(retention)
	r.setting.IsGone = true
	assert.Zero(t, r.expireAfter(retention))
	assert.False(t, r.terms().IsWaiting())
	assert.Equal(t, 1, r.expireAfter(time.Minute))
}

func TestFailuresHaveTheirOwnRetention(t *testing.T) {
	r := newRig(t)
	r.setting.Retention.Failed = stamp.After(3 * retention)
	for n, outcome := range []string{archive.Succeeded, archive.Failed, archive.Disrupted, archive.Ended} {
		record := podOf("ci", n)
		record.Outcome = outcome
		r.save(record)
	}
	assert.Equal(t, 1, r.expireAfter(2*retention))
	assert.Equal(t, []string{"pod-3", "pod-2", "pod-1"}, r.names())

	r.expireAfter(0)
	r.refuse("read", "listings/")
	assert.Zero(t, r.expireAfter(day), "a listing of which nothing is due need not be read again")
	r.memory.before = nil
	assert.Equal(t, 3, r.expireAfter(retention))
}

func TestNothingExpiresUnderTermsThatCannotBeRead(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"a setting":       func(r *rig) { r.setting.Fault = `"1y" is no duration` },
		"a damaged entry": func(r *rig) { r.memory.set(archive.Root+"test/"+ledgerFolder+ci.Folder()+"a.json", []byte("{")) },
		"a later entry": func(r *rig) {
			r.memory.set(archive.Root+"test/"+ledgerFolder+ci.Folder()+"a.json", []byte(`{"v":3,"retention":{"succeeded":"1s","failed":"1s"}}`))
		},
	} {
		r := newRig(t)
		r.save(podOf("ci", 1), "text")
		spoil(r)
		assert.Zero(t, r.expireAfter(10*retention), name)
		var fault *FaultError
		require.ErrorAs(t, r.Confirm(t.Context(), ci, "ada", func(*Saved) {}), &fault, name)
		assert.Equal(t, []string{"pod-1"}, r.names(), name)
	}
}

func TestAHoldKeepsACopyThroughALaterSaveAndThoseOfARunsPods(t *testing.T) {
	r := newRig(t)
	job := stamp.Ref{Kind: "Job.batch", Name: "held", UID: uidOf(100)}
	for n, owner := range []stamp.Ref{{}, job, {Kind: job.Kind, Name: job.Name}, {Kind: job.Kind, Name: job.Name, UID: uidOf(101)}} {
		record := podOf("ci", n)
		record.Owners = []stamp.Ref{owner}
		r.save(record)
	}
	r.hold(podOf("ci", 0).Ref(), stamp.Hold{Until: r.server.Now().Add(3 * retention)})
	r.hold(job, forever)
	r.replace(r.find(podOf("ci", 0)).Newest(), podOf("ci", 0), "more")

	r = r.replica("test")
	assert.Equal(t, 1, r.expireAfter(2*retention))
	assert.Equal(t, []string{"pod-2", "pod-1", "pod-0"}, r.names())
	assert.Equal(t, 1, r.expireAfter(2*retention))
	r.hold(job, stamp.Hold{})
	assert.Equal(t, 2, r.expireAfter(0))

	r.expireAfter(2 * endedFor)
	r.expireAfter(0)
	assert.Len(t, r.memory.keys(ledgerFolder), 1, "only the retention is of any use")
}

func TestAHoldOrALongerRetentionStopsAnExpiryThatHasBegun(t *testing.T) {
	for name, keep := range map[string]func(*rig){
		"a hold": func(r *rig) { r.hold(podOf("ci", 1).Ref(), forever) },
		"a retention": func(r *rig) {
			require.NoError(t, r.ledgerWriter().Remember(t.Context(), stamp.RetainFor(stamp.Never())))
		},
	} {
		r := newRig(t)
		r.save(podOf("ci", 1), "text")
		r.expireAfter(0)
		other := r.replica("test")
		raced := r.interrupt("read", "listings/", func() { keep(other) })
		assert.Zero(t, r.expireAfter(2*retention), name)
		require.True(t, raced.Load(), name)
		assert.Equal(t, []string{"text"}, r.texts(r.search(all).Items[0]), name)
	}
}

func TestAnOlderViewOfAPodNeverUndoesANewer(t *testing.T) {
	r := newRig(t)
	isHeld := func() bool { return r.terms().Ledger.HoldOn(podOf("ci", 1)).Active(r.server.Now()) }
	r.see(9, "")
	assert.Empty(t, r.memory.keys(""))
	r.see(10, "true")
	r.see(9, "")
	assert.True(t, isHeld())
	r.see(12, "")
	r.see(11, "true")
	assert.False(t, isHeld())
	r.see(13, "not a hold")
	assert.True(t, isHeld())
	require.NoError(t, r.ledgerWriter().EndMirror(t.Context(), podOf("ci", 1).Ref()))
	r.see(14, "true")
	assert.False(t, isHeld())
}

func TestTheLimitBoundsAPodsHoldOnceAndAConfirmationCutsTheOthers(t *testing.T) {
	r := newRig(t)
	r.hold(podOf("ci", 2).Ref(), forever)
	r.setting.Max = stamp.After(2 * retention)
	end := stamp.Hold{Until: r.server.Now().Add(2 * retention)}
	r.see(10, "true")
	assert.Equal(t, forever, r.terms().Ledger.HoldOn(podOf("ci", 2)).Hold)
	r.confirm()
	r.expireAfter(3 * retention)
	r.see(11, "true")
	assert.Equal(t, end, r.terms().Ledger.HoldOn(podOf("ci", 1)).Hold)
	assert.Equal(t, end, r.terms().Ledger.HoldOn(podOf("ci", 2)).Hold)
}

func TestAnImportBringsHoldsAndRetentionsAndUndoesNoLaterWord(t *testing.T) {
	from := newRig(t)
	from.retain(3 * retention)
	from.save(podOf("ci", 1))
	from.expireAfter(0)
	from.hold(podOf("ci", 1).Ref(), forever)
	to := newRig(t)
	require.NoError(t, to.ImportLedgers(t.Context(), from.Store))
	assert.Equal(t, from.setting.Retention, to.terms().Applied())
	assert.Equal(t, Held{Hold: forever, On: podOf("ci", 1).Ref(), By: "ada"}, to.terms().Ledger.HoldOn(podOf("ci", 1)))

	to.confirm()
	to.hold(podOf("ci", 1).Ref(), stamp.Hold{})
	keys := to.memory.keys("")
	require.NoError(t, to.ImportLedgers(t.Context(), from.Store))
	assert.Equal(t, keys, to.memory.keys(""))
}

func TestAnExpirySaysWhenAndWhy(t *testing.T) {
	savedAt := noon.Add(time.Hour)
	job := stamp.Ref{Kind: "Job.batch", Name: "job", UID: uidOf(100)}
	const bySetting = "failed-retention 30d, from Namespace/ci"
	for _, c := range []struct {
		change func(*rig)
		want   archive.Expiry
	}{
		{func(*rig) {}, archive.Expiry{At: savedAt.Add(retention), Why: bySetting}},
		{
			func(r *rig) { r.retain(time.Hour) },
			archive.Expiry{At: savedAt.Add(retention), Why: "retention 30d, until the shorter 1h is confirmed"},
		},
		{func(r *rig) { r.setting.Fault = "bad" }, archive.Expiry{Why: "the namespace's retention cannot be read"}},
		{func(r *rig) { r.hold(job, forever) }, archive.Expiry{Held: true, Why: "held with Job/job by ada"}},
		{func(r *rig) { r.hold(job, stamp.Hold{Until: noon.Add(day)}) }, archive.Expiry{At: savedAt.Add(retention), Held: true, Why: bySetting}},
		{
			func(r *rig) { r.hold(podOf("ci", 1).Ref(), stamp.Hold{Until: noon.Add(90 * day)}) },
			archive.Expiry{At: noon.Add(90 * day), Held: true, Why: "held by ada"},
		},
		{
			func(r *rig) { r.existing.Insert(uidOf(1)); r.expireAfter(2 * retention) },
			archive.Expiry{Why: "it has outlived its retention, which begins again once it has gone; " + bySetting},
		},
	} {
		r := newRig(t)
		r.setting.FailedFrom = stamp.Origin{Key: stamp.KeyFailedRetention, Source: "Namespace/ci"}
		r.save(podOf("ci", 1))
		r.expireAfter(0)
		c.change(r)
		assert.Equal(t, &c.want, r.terms().ExpiryOf(r.search(all).Items[0], r.server.Now()))
	}
}

func (r *rig) storedBytes() (sum int64) {
	require.NoError(r.t, r.bucket.Walk(r.t.Context(), ci.Copies(), func(object bucket.Listed) { sum += object.Size }))
	return sum
}

func TestTheSumsAreThoseOfTheStoredObjectsAndTakeNoReadOfASettledListing(t *testing.T) {
	r := newRig(t)
	requireSum := func(copies, oldest int) {
		sums, err := r.Sums(t.Context(), []archive.Namespace{ci})
		require.NoError(t, err)
		require.Equal(t, Sum{Copies: copies, Bytes: r.storedBytes(), Oldest: podOf("ci", oldest).FinishedAt}, sums[ci])
	}
	r.save(podOf("ci", 1), "text")
	r.save(podOf("ci", 3), string(make([]byte, maxLogInside+1)))
	requireSum(2, 1)
	// The journal still has the rows that the listing has.
	require.NoError(t, r.Fold(t.Context()))
	requireSum(2, 1)
	r.save(podOf("ci", 2), "between")
	requireSum(3, 1)
	r.erase(byName)
	r.refuse("read", "")
	requireSum(2, 2)
}
