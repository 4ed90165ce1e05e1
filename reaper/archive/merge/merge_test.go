package merge

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// drawLog gives equal texts equal digests, and an attempt at most one real end.
func drawLog(t *rapid.T, container string, number int32) archive.Log {
	log := archive.Log{Container: container, Attempt: number, State: rapid.SampledFrom(archive.States()).Draw(t, "state")}
	hasText := log.State != archive.NeverStarted && log.State != archive.Unavailable
	if log.State == archive.Partial {
		hasText = rapid.Bool().Draw(t, "has text")
	}
	if hasText {
		log.Size = rapid.Int64Range(0, 3).Draw(t, "size")
		if log.State == archive.Cut || log.State == archive.Partial {
			log.Omitted = rapid.Int64Range(0, 2).Draw(t, "omitted")
		}
		log.Digest = fmt.Sprint(container, number, log.Size, log.Omitted)
	}
	if log.State == archive.NeverStarted {
		log.Attempt = 0
		return log
	}
	ends := []*corev1.ContainerStateTerminated{nil, {ExitCode: 137, Reason: podstate.UnknownEnd}, {ExitCode: number, Reason: "Error"}}
	log.SetEnd(rapid.SampledFrom(ends).Draw(t, "end"))
	return log
}

// drawCopy is one account of a pod that finishes with its third version.
func drawCopy(t *rapid.T) Copy {
	version := rapid.IntRange(1, 3).Draw(t, "version")
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}, {Name: "cache"}}}}
	pod.ResourceVersion = strconv.Itoa(version)
	record := &archive.Record{Outcome: archive.Disrupted, Cause: fmt.Sprint("as of ", version), FinishedAt: noon}
	if version == 3 {
		pod.Status.Phase = corev1.PodFailed
		record.Outcome = archive.Failed
	}
	for _, container := range podstate.Containers(pod) {
		for _, number := range rapid.SliceOfNDistinct(rapid.Int32Range(1, 4), 1, 3, rapid.ID).Draw(t, "attempts") {
			record.Logs = append(record.Logs, drawLog(t, container, number))
		}
	}
	record.EventCount = rapid.IntRange(0, 2).Draw(t, "events")
	return Copy{Record: record, End: EndOf(pod, false)}
}

func drawOffers(t *rapid.T) []Copy {
	return rapid.SliceOfN(rapid.Custom(drawCopy), 1, 4).Draw(t, "offers")
}

// mergeAll goes step by step, as a writer does.
func mergeAll(offers []Copy) Copy {
	merged := Merge(offers[0]).Copy
	for _, offer := range offers[1:] {
		merged = Merge(merged, offer).Copy
	}
	return merged
}

// texts leaves out the attempts' ends, since one is forgotten while its attempt has no text and is not the last.
func texts(record *archive.Record) (logs []archive.Log) {
	for _, log := range record.AllLogs() {
		if log.Previous || log.Earlier {
			log.ExitCode = nil
			log.Reason = ""
		}
		logs = append(logs, log)
	}
	return logs
}

func TestAnyOrderOfTheSameOffersGivesTheSameCopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t)
		one, other := mergeAll(offers), mergeAll(rapid.Permutation(offers).Draw(t, "order"))
		require.Equal(t, texts(one.Record), texts(other.Record))
		require.Equal(t, one.Record.WithoutLogs(), other.Record.WithoutLogs())
		require.Equal(t, one.End, other.End)
	})
}

func TestAReaderWhoMergesAllAtOnceSeesWhatAWriterMakes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t)
		read, written := Merge(offers...), mergeAll(offers)
		require.Equal(t, texts(written.Record), texts(read.Record))
		require.Equal(t, written.Record.WithoutLogs(), read.Record.WithoutLogs())
		require.Equal(t, written.End, offers[read.Manifest].End)
		require.Equal(t, written.Record.EventCount, offers[read.Events].Record.EventCount)
	})
}

func TestAnOfferThatIsMadeTwiceChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t)
		merged := mergeAll(offers)
		require.Equal(t, merged, Merge(merged, offers[len(offers)-1]).Copy)
		again := Merge(merged, rapid.SampledFrom(offers).Draw(t, "again"))
		require.Equal(t, texts(merged.Record), texts(again.Record))
	})
}

func TestNoResultIsWorseThanAnOffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offers := drawOffers(t)
		merged := mergeAll(offers)
		for _, offer := range offers {
			require.GreaterOrEqual(t, merged.End.ResourceVersion, offer.End.ResourceVersion)
			require.GreaterOrEqual(t, merged.Record.EventCount, offer.Record.EventCount)
			for _, offered := range offer.Record.Logs {
				requireNoWorse(t, merged.Record, offered)
			}
		}
	})
}

func requireNoWorse(t *rapid.T, record *archive.Record, offered archive.Log) {
	last, found := record.Log(offered.Container, false)
	require.True(t, found)
	require.GreaterOrEqual(t, max(last.Attempt, 1), offered.Attempt)
	if !offered.Stored() {
		return
	}
	kept, _ := record.Attempt(offered.Container, offered.Attempt)
	require.True(t, kept.Stored())
	if offered.Reason == "Error" {
		require.Equal(t, offered.ExitCode, kept.ExitCode)
	}
	if offered.State == archive.Saved {
		require.Equal(t, archive.Saved, kept.State)
	}
	if offered.State == archive.Saved || kept.State != archive.Saved {
		require.GreaterOrEqual(t, kept.Size+kept.Omitted, offered.Size+offered.Omitted)
	}
}

func TestMergeChangesNeitherCopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		copies := []Copy{mergeAll(drawOffers(t)), drawCopy(t)}
		before, err := json.Marshal(copies)
		require.NoError(t, err)
		Merge(copies[0], copies[1])
		after, err := json.Marshal(copies)
		require.NoError(t, err)
		require.JSONEq(t, string(before), string(after))
	})
}

func copyWith(logs ...archive.Log) Copy { return Copy{Record: &archive.Record{Logs: logs}} }

func TestAttemptsThatOnlyOneCopyHasAreKeptInTheirPlaces(t *testing.T) {
	stored := func(attempt int32) archive.Log {
		return archive.Log{Container: "main", Attempt: attempt, Previous: attempt == 4, Earlier: attempt < 4, Digest: "sha256:1"}
	}
	merged := Merge(copyWith(stored(5), stored(4), stored(1)), copyWith(stored(3))).Record
	last := stored(5)
	last.MissingAttempts = 1
	assert.Equal(t, []archive.Log{last, stored(4)}, merged.Logs)
	assert.Equal(t, []archive.Log{stored(1), stored(3)}, merged.EarlierLogs)
}

func TestTheLogsOfAnEarlierReleaseGetTheirNumbers(t *testing.T) {
	old := copyWith(archive.Log{Container: "main", Digest: "last"}, archive.Log{Container: "main", Previous: true, Digest: "previous"})
	assert.Equal(t, []archive.Log{
		{Container: "main", Attempt: 3, Digest: "last", MissingAttempts: 1},
		{Container: "main", Attempt: 2, Previous: true, Digest: "previous"},
	}, Merge(old, copyWith(archive.Log{Container: "main", Attempt: 3, State: archive.Unavailable})).Record.Logs)
}

func TestWhichAccountOfTheEndCounts(t *testing.T) {
	account := func(version string, phase corev1.PodPhase, unseen bool) Copy {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
		pod.ResourceVersion = version
		return Copy{Record: &archive.Record{}, End: EndOf(pod, unseen)}
	}
	for name, test := range map[string]struct {
		stored, offered Copy
		offeredCounts   bool
	}{
		"a finish over a later state":  {account("9", corev1.PodRunning, false), account("2", corev1.PodFailed, false), true},
		"nothing over a finish":        {account("2", corev1.PodFailed, false), account("9", corev1.PodFailed, false), false},
		"a later state":                {account("9", corev1.PodRunning, false), account("10", corev1.PodRunning, false), true},
		"not a guess":                  {account("1", corev1.PodRunning, false), account("2", corev1.PodRunning, true), false},
		"any state over an outline":    {account("", "", false), account("1", corev1.PodRunning, false), true},
		"and no outline over anything": {account("1", corev1.PodRunning, false), account("", "", false), false},
	} {
		assert.Equal(t, test.offeredCounts, Merge(test.stored, test.offered).Manifest == 1, name)
	}
}

func TestARunsLaterFinishCounts(t *testing.T) {
	first := Copy{Record: &archive.Record{Kind: "Job.batch", Outcome: archive.Failed, FinishedAt: noon}}
	retried := Copy{Record: &archive.Record{Kind: "Job.batch", Outcome: archive.Succeeded, FinishedAt: noon.Add(time.Hour)}}
	assert.Equal(t, retried.Record, Merge(first, retried).Record)
	assert.Equal(t, retried.Record, Merge(retried, first).Record)
}
