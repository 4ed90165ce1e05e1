package archive

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

func isHeldCopy(r *archive.Record) bool { return r.Expiry.Held }

func isUnheldCopy(r *archive.Record) bool { return !r.Expiry.Held }

func (k keeper) assertHeld(want bool, names ...string) {
	k.t.Helper()
	copies := k.copies()
	for _, name := range names {
		require.Contains(k.t, copies, name)
		assert.Equal(k.t, want, copies[name].Expiry.Held, name)
	}
}

func TestAHoldKeepsACopy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	flags := []string{"--runs=false", answersTheReaper}
	archiver := r.start(flags...)

	t.Run("on a pod that has gone", func(t *testing.T) {
		k := r.keeper(t)
		older := k.failed("twice")
		time.Sleep(time.Second)
		newer := k.failed("twice")
		assert.Regexp(t, `^pod/twice held until .*, in the archive\n$`, k.do("hold twice --for 90d").Stdout)
		k.assertExpiry("twice", 90*day, "^held by ")
		assert.Regexp(t, `twice .* in (89|90)d, held `, k.do("history").Stdout)
		assert.False(t, r.record(k.Space, older).Expiry.Held, "the newest is meant")
		assert.Regexp(t, `^pod/twice released, in the archive; its copy expires .*retention 30d`, k.do("release twice").Stdout)

		live, _ := r.running(k.Space, "twice")
		assert.Equal(t, "pod/twice held, in the archive\n", k.do("hold twice --uid "+string(older.UID)).Stdout)
		assert.True(t, r.record(k.Space, older).Expiry.Held)
		assert.False(t, r.record(k.Space, newer).Expiry.Held)
		assert.NotContains(t, k.Get(live).Annotations, stamp.HoldAnnotation)
		k.assertFails(1, "no such pod .*live or archived", "hold never-was")
		k.assertFails(1, "no such job .*live or archived", "hold job/never-was")
	})

	t.Run("on runs, which the install does not clean up", func(t *testing.T) { testHoldsOnRuns(r.keeper(t), false) })

	t.Run("max-retention", func(t *testing.T) {
		k := r.keeper(t, "max-retention=40d")
		k.failed("gone")
		k.assertFails(1, "limited by max-retention 40d, from Namespace/", "hold gone --for 41d")
		k.assertFails(1, "limited by max-retention 40d", "hold gone")
		k.assertHeld(false, "gone")
		k.do("hold gone --for 40d")
		k.assertExpiry("gone", 40*day, "^held")

		live, log := r.running(k.Space, "live")
		assert.Regexp(t, "held only until .*max-retention 40d", k.do("hold live --for 90d").Stderr)
		log.Exit()
		k.Fail(live)
		k.awaitCopy("live", isHeldCopy)
		k.assertExpiry("live", 40*day, "^held")
	})

	k := r.keeper(t, "retention=1h")
	k.failed("by-command")
	k.failed("not-held")
	k.do("hold by-command")
	remove(t, k.Space, k.failedJob(harness.Job(k.Name, "run"), "it broke\n"))
	k.do("hold job/run")

	t.Run("by an annotation, which outlasts the pod and a later save", func(t *testing.T) {
		k := k.in(t)
		pod := heldAndMarked(k.Space, "by-annotation")
		k.awaitCopy(pod.Name, isHeldCopy)
		r.removeCopyOf(t, pod.UID)
		require.Zero(t, archiver.Stop())
		archiver = r.start(flags...)
		k.await(func() error {
			if len(r.copyFilesOf(pod.UID)) == 0 {
				return errors.New("it has not been saved again")
			}
			return nil
		})
		forceDelete(t, k.Space, pod.Name)
		k.assertHeld(true, pod.Name)

		pod = heldAndMarked(k.Space, "taken-off")
		k.awaitCopy(pod.Name, isHeldCopy)
		release(k.Space, pod)
		k.AwaitGone(pod)
		k.awaitCopy(pod.Name, isUnheldCopy)
	})

	t.Run("an annotation that changes while no archiver runs", func(t *testing.T) {
		k := r.keeper(t, "delay=1h")
		off := heldAndMarked(k.Space, "off")
		on := k.Fail(k.Create(archiving.Pod(k.Name, "on")))
		k.awaitCopy(off.Name, isHeldCopy)
		k.awaitCopy(on.Name, isUnheldCopy)
		archiver.Kill()
		assert.Contains(t, k.do("hold on").Stderr, "held only once an archiver has seen it")
		patch := []byte(`{"metadata":{"annotations":{"` + stamp.HoldAnnotation + `":null}}}`)
		k.Must(k.Pods.Patch(t.Context(), off.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
		archiver = r.start(flags...)
		k.awaitCopy(on.Name, isHeldCopy)
		k.awaitCopy(off.Name, isUnheldCopy)
		k.do("release on")
		k.assertHeld(false, on.Name)
	})

	t.Run("it outlasts an import and the retention, until it is released", func(t *testing.T) {
		k := k.in(t)
		held := []string{"by-command", "by-annotation", "run", "run-pod"}
		require.Zero(t, archiver.Stop())
		place := "--bucket=file://" + t.TempDir()
		archiver = r.start(place, "--import-from=file://"+r.Dir)
		r.awaitImport(k.Space)
		require.Zero(t, archiver.Stop())
		require.NoError(t, os.RemoveAll(r.Dir))
		require.NoError(t, k.Configure("retention=1s"))
		defer r.start(place).Stop()
		k.assertHeld(true, held...)
		k.assertExpiry("not-held", time.Hour, "until the shorter 1s is confirmed")
		assert.ElementsMatch(t, []string{"not-held", "taken-off"}, k.selects("--expired --confirm"))
		k.awaitOnly(held...)
		assert.Equal(t, "it broke\n", k.do("logs run-pod").Stdout)

		k.do("release by-annotation job/run")
		k.awaitOnly("by-command")
	})
}

func testHoldsOnRuns(k keeper, coversRuns bool) {
	t := k.t
	job := k.failedJob(harness.Job(k.Name, "crashloop", "run-delay=1h"), "it broke\n")
	both := []string{"crashloop", "crashloop-pod"}
	result := k.do("hold job/crashloop --for 90d")
	assert.Regexp(t, "^job/crashloop held until ", result.Stdout)
	assert.Equal(t, !coversRuns, strings.Contains(result.Stdout, "in the archive"), result.Stdout)
	assert.Equal(t, !coversRuns, strings.Contains(result.Stderr, "only the copies are held"), result.Stderr)
	k.assertExpiry("crashloop", 90*day, "^held")
	k.assertExpiry("crashloop-pod", 90*day, "^held with (?i:job)/crashloop")
	assert.Regexp(t, "is still held, by (?i:job)/crashloop", k.do("release crashloop-pod").Stdout)
	k.do("release job/crashloop")
	k.assertHeld(false, both...)

	if coversRuns {
		patch := harness.MetadataPatch("annotations", harness.Settings("hold=true"))
		_, err := k.Client.BatchV1().Jobs(k.Name).Patch(t.Context(), job.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
	} else {
		k.do("hold job/crashloop")
	}
	k.awaitCopy("crashloop-pod", isHeldCopy)
	remove(t, k.Space, job)
	k.assertHeld(true, both...)
	assert.Contains(t, k.do("release job/crashloop").Stdout, "job/crashloop released, in the archive")
	k.assertHeld(false, both...)

	// Another run of the name has none of the first one's hold.
	k.do("hold job/crashloop --for 90d")
	time.Sleep(time.Second)
	k.failedJob(harness.Job(k.Name, "crashloop", "run-delay=1h"), "again\n")
	k.awaitCopy("crashloop", func(r *archive.Record) bool { return r.UID != job.UID })
	k.assertHeld(false, both...)
	assert.Regexp(t, `held(?s:.*)`+string(job.UID), k.do("history --runs -o wide").Stdout)
	k.do("release job/crashloop --uid " + string(job.UID))
	assert.NotContains(t, k.do("history").Stdout, "held")
}
