package archive

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

func TestEachNamespaceHasItsRetention(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	archiver := r.start("--default=failed-retention=60d", "--default=max-retention=400d")
	usual := r.keeper(t)
	usual.succeeded("fine")
	usual.failed("broken")

	t.Run("the cluster's defaults, as history shows them", func(t *testing.T) {
		k := usual.in(t)
		k.assertExpiry("fine", 30*day, "^retention 30d, from the cluster")
		k.assertExpiry("broken", 60*day, "^failed-retention 60d, from the cluster")
		assert.Regexp(t, `EXPIRES +CAUSE\n(?s:.*)broken .* in (59|60)d `, k.do("history").Stdout)
		assert.Regexp(t, `EXPIRES +KEPT-BY +UID(?s:.*)broken .* in (59|60)d +failed-retention 60d`, k.do("history -o wide").Stdout)
		assert.NotContains(t, k.try("status").Stdout, "archive-retention")
	})

	t.Run("a longer one applies at once, up to the cluster's limit", func(t *testing.T) {
		k := r.keeper(t)
		k.failed("broken")
		require.NoError(t, k.Configure("retention=365d"))
		assert.Empty(t, k.Warnings())
		k.awaitCopy("broken", func(r *archive.Record) bool { return time.Until(r.Expiry.At) > 364*day })
		k.assertExpiry("broken", 365*day, "^retention 365d, from Namespace/")
		// This webhook does not know the limit, like one that was down.
		require.NoError(t, k.Configure("retention=never"))
		k.awaitCopy("broken", func(r *archive.Record) bool { return time.Until(r.Expiry.At) > 399*day })
		k.assertExpiry("broken", 400*day, "^max-retention 400d, from the cluster")
	})

	t.Run("the webhook refuses and warns", func(t *testing.T) {
		k := r.keeper(t, "retention=90d", "max-retention=100d")
		for setting, want := range map[string]string{
			"retention=soon":        "podlapse.io/retention",
			"retention=0":           "would keep nothing",
			"failed-retention=101d": `"101d" is above max-retention 100d`,
			"retention=never":       "is above max-retention",
			"retension=30d":         "podlapse.io/retention",
		} {
			assert.ErrorContains(t, k.Configure(setting), want, setting)
		}
		require.NoError(t, k.Configure("retention=6m"))
		warnings := k.Warnings()
		assert.Contains(t, warnings, `"6m" is in minutes`)
		assert.Contains(t, warnings, "podlapse archive erase --expired -n "+k.Name+" --confirm")
		k.Pod("own", "retention=1d")
		assert.Contains(t, k.Warnings(), "works on a namespace only")
	})

	mixed := r.keeper(t, "retention=2s", "failed-retention=1h")
	mixed.failed("broken")
	mixed.succeeded("fine")
	shortened := r.keeper(t, "retention=90d")
	shortened.failed("old")
	shortened.failed("kept")
	shortened.do("hold kept --for 1d")
	require.NoError(t, shortened.Configure("retention=1s"))
	deleted := r.keeper(t, "retention=90d")
	deleted.failed("orphan")
	deleted.deleteNamespace()
	// Its pod keeps the copy until the setting has been spoilt.
	unreadable := r.keeper(t, "retention=1s", "delay=1h")
	inDoubt := unreadable.Fail(unreadable.Create(archiving.Pod(unreadable.Name, "in-doubt")))
	unreadable.awaitMark(inDoubt)
	r.withoutValidation(t, func() error { return unreadable.Configure("retention=a year") })
	forceDelete(t, unreadable.Space, inDoubt.Name)

	// The whole cluster's is mistyped too.
	require.Zero(t, archiver.Stop())
	r.start("--retention=1s")
	time.Sleep(4 * time.Second)
	r.awaitExpiry(t)

	t.Run("failures stay longer than the rest", func(t *testing.T) { mixed.in(t).awaitOnly("broken") })

	t.Run("a shorter one, one that cannot be read and a deleted namespace remove nothing", func(t *testing.T) {
		usual.in(t).assertExpiry("fine", 30*day, "retention 30d, until the shorter 1s is confirmed")
		shortened.in(t).assertExpiry("old", 90*day, "retention 90d, until the shorter 1s is confirmed")
		deleted.in(t).assertExpiry("orphan", 90*day, "which its deleted namespace had")
		assert.Regexp(t, "in-doubt .* never +the namespace's retention cannot be read", unreadable.in(t).do("history -o wide").Stdout)
		status := usual.try("status")
		assert.Regexp(t, `archive-retention +warning +2 namespaces .*shorter retention is waiting.*would remove 3 copies \(.*B\)`, status.Stdout)
		assert.Contains(t, status.Stderr, "podlapse archive erase --expired -A --confirm")
		assert.Regexp(t, "archive-retention +warning .*nothing expires.*"+unreadable.Name, status.Stdout)
		assert.Regexp(t, `90d \(waiting: 1s\)`, shortened.in(t).do("archive usage").Stdout)
		unreadable.in(t).assertFails(1, "retention of namespace .* cannot be read", "archive erase --expired --confirm")
	})

	t.Run("a shorter one applies where it is confirmed", func(t *testing.T) {
		k := usual.in(t)
		preview := k.do("archive erase --expired")
		assert.Regexp(t, "would go from 30d, failed 60d to 1s\n2 copies would be erased .*add --confirm", preview.Stderr)
		assert.Len(t, k.copies(), 2)
		assert.ElementsMatch(t, []string{"fine", "broken"}, k.selects("--expired --confirm"))
		assert.Empty(t, k.copies())
		assert.Len(t, shortened.in(t).copies(), 2)
		assert.Contains(t, k.try("status").Stderr, fmt.Sprintf("podlapse archive erase --expired -n %s --confirm", shortened.Name))

		all := k.try("archive erase --expired -A --confirm -o json")
		assert.Equal(t, 1, all.Code, "one namespace cannot be read")
		if items := itemsIn[api.EraseItem](t, all); assert.Len(t, items, 1) {
			assert.Equal(t, "old", items[0].Name)
		}
		shortened.in(t).awaitOnly("kept")
		assert.Len(t, deleted.in(t).copies(), 1, "a deleted namespace has to be named")
		assert.Len(t, unreadable.in(t).copies(), 1)
		assert.Equal(t, []string{"orphan"}, deleted.in(t).selects("--expired --confirm"))
		assert.NotContains(t, k.try("status").Stdout, "is waiting")
	})
}

// withoutValidation makes an edit as while the webhook is down.
func (r *rig) withoutValidation(t *testing.T, edit func() error) {
	validations := r.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	require.NoError(t, validations.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	require.NoError(t, harness.Await(t.Context(), edit))
	require.NoError(t, r.Register(t.Context()))
}
