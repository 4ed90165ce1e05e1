package archive

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
)

func TestAProfileHasARetention(t *testing.T) {
	t.Parallel()
	profiles := []string{"--profile=audited:retention=200d", "--profile=plain:", "--profile=retired:retention=1s"}
	r := newRigWith(t, profiles)
	archiver := r.start(append(profiles, "--default=failed-retention=60d")...)
	k := r.keeper(t, "profile=plain")
	k.failed("broken")
	k.assertExpiry("broken", 60*day, "^failed-retention 60d, from the cluster")

	t.Log("a move to a longer one applies at once")
	require.NoError(t, k.Configure("profile=audited"))
	k.awaitCopy("broken", func(r *archive.Record) bool { return time.Until(r.Expiry.At) > 199*day })
	k.assertExpiry("broken", 200*day, "^retention 200d, from the profile audited")

	t.Log("a shorter one, and one that has been removed, remove nothing")
	retired := r.keeper(t, "profile=retired", "delay=1h")
	// The pod keeps its copy until the profile has gone.
	inDoubt := retired.Fail(retired.Create(archiving.Pod(retired.Name, "in-doubt")))
	retired.awaitMark(inDoubt)
	require.Zero(t, archiver.Stop())
	r.start("--retention=1s", "--profile=audited:retention=1s")
	forceDelete(t, retired.Space, inDoubt.Name)
	time.Sleep(time.Until(harness.FinishedAt(inDoubt).Add(4 * time.Second)))
	r.awaitExpiry(t)
	k.assertExpiry("broken", 200*day, "retention 200d, until the shorter 1s is confirmed")
	assert.Regexp(t, "in-doubt .* never +the namespace's retention cannot be read", retired.do("history -o wide").Stdout)
	retired.assertFails(1, `"retired" is not a known profile; the profiles are audited`, "archive erase --expired --confirm")
}
