package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
)

const hidden = "the archive cannot be read now; the archiver's log says why"

func ignoreReply(api.GrepReply) error { return nil }

func TestAllNamespacesAreThoseThatTheCallerCouldReadOneByOne(t *testing.T) {
	r := newRig(t)
	for name, want := range map[string][]string{
		"admin": {"front", "build-b", "build-a"}, "viewer": {"build-b", "build-a"}, "stranger": {"front"},
	} {
		found, err := r.as(name).Search(t.Context(), api.Query{})
		require.NoError(t, err)
		assert.Equal(t, want, namesOf(found), name)
	}
	_, err := r.as("only-logs").Search(t.Context(), api.Query{})
	assertRefused(t, err, http.StatusForbidden, "only-logs may not list pods cluster-wide, or in any namespace that the archive has")
}

func TestEachPartOfAPodTakesItsOwnRight(t *testing.T) {
	r := newRig(t)
	const noLog = "no-logs may not get pods/log in namespace ci"
	_, err := r.as("no-logs").Log(t.Context(), r.failed, r.failed.Logs[0])
	assertRefused(t, err, http.StatusForbidden, noLog)
	_, err = r.as("no-logs").Excerpt(t.Context(), r.failed, r.failed.Logs[0], logtext.Range{Count: 1})
	assertRefused(t, err, http.StatusForbidden, noLog)
	_, err = r.as("no-logs").Grep(t.Context(), api.Query{Namespace: "ci"}, logtext.Grep{Pattern: "error"}, ignoreReply)
	assertRefused(t, err, http.StatusForbidden, noLog)
	_, err = r.as("no-logs").Events(t.Context(), r.failed)
	assertRefused(t, err, http.StatusForbidden, "no-logs may not list events in namespace ci")
	_, err = r.as("only-logs").Manifest(t.Context(), r.failed)
	assertRefused(t, err, http.StatusForbidden, "only-logs may not get pods in namespace ci")
}

func TestARunTakesARightOnItsKind(t *testing.T) {
	r := newRig(t)
	for name, want := range map[string][]string{"viewer": {"build"}, "no-logs": nil} {
		found, err := r.as(name).SearchRuns(t.Context(), api.Query{Namespace: "ci"})
		require.NoError(t, err)
		assert.Equal(t, want, namesOf(found), name)
	}
	_, err := r.as("no-logs").Manifest(t.Context(), r.job)
	assertRefused(t, err, http.StatusForbidden, "no-logs may not get jobs.batch in namespace ci")
}

func TestOneWhoMayReadOnlyLogsLearnsNothingElseFromASearch(t *testing.T) {
	r := newRig(t)
	found, err := r.as("only-logs").Search(t.Context(), api.Query{Namespace: "ci", Name: "build-b", Selector: "team=another"})
	require.NoError(t, err)
	require.Len(t, found.Items, 1, "a selector would tell the labels")
	pod := found.Items[0]
	assert.Empty(t, pod.Labels)
	assert.Empty(t, pod.Owners)
	assert.Empty(t, pod.Node)
	assert.Equal(t, r.failed.Logs, pod.Logs)
}

func TestARecordThatTheCallerPassesCountsOnlyByItsNames(t *testing.T) {
	r := newRig(t)
	s := r.as("viewer")

	moved := *r.theirs
	moved.Namespace = "ci"
	_, err := s.Log(t.Context(), &moved, moved.Logs[0])
	assert.Equal(t, errNotArchived, err)

	misplaced := *r.passed
	misplaced.NamespaceUID = "../web"
	text, err := readLog(t.Context(), s, &misplaced, misplaced.Logs[0])
	require.NoError(t, err)
	assert.Equal(t, logText("no error"), text)

	unnamed := archive.Log{Container: "left-over", Digest: "sha256:0"}
	r.replaceLog(r.passed, unnamed, logText("of an interrupted save"))
	misplaced.Logs = []archive.Log{unnamed}
	_, err = s.Log(t.Context(), &misplaced, unnamed)
	assert.Equal(t, errNotArchived, err)

	for _, record := range []*archive.Record{
		{Namespace: "ci", Name: "../../../web", UID: r.theirs.UID},
		{Name: r.passed.Name, UID: r.passed.UID}, {Namespace: "ci", UID: r.passed.UID}, {Namespace: "ci", Name: r.passed.Name},
	} {
		_, err := s.Manifest(t.Context(), record)
		assertRefused(t, err, http.StatusBadRequest, "a name is not valid")
	}
}

func TestADeletedNamespaceTakesTheRightClusterWide(t *testing.T) {
	r := newRig(t)
	delete(r.namespaces, "ci")
	_, err := r.as("viewer").Manifest(t.Context(), r.failed)
	assertRefused(t, err, http.StatusForbidden, "viewer may not get pods cluster-wide")

	r.namespaces["ci"] = uidOf(200)
	for _, record := range []*archive.Record{r.failed, r.job} {
		_, err = r.as("viewer").Manifest(t.Context(), record)
		assert.Equal(t, errNotArchived, err)
		_, err = r.as("admin").Manifest(t.Context(), record)
		assert.NoError(t, err)
	}
}

func TestALogThatIsNotTheRecordsEndsInAnError(t *testing.T) {
	r := newRig(t)
	r.replaceLog(r.passed, r.passed.Logs[0], logText("another"))
	_, err := readLog(t.Context(), r.as("viewer"), r.passed, r.passed.Logs[0])
	assert.ErrorIs(t, err, logtext.ErrAnotherLog)
}

func TestWhatFailsInTheArchiverIsNotToldToTheCaller(t *testing.T) {
	r := newRig(t)
	_, err := r.as("unlucky").Search(t.Context(), api.Query{Namespace: "ci"})
	assertRefused(t, err, http.StatusServiceUnavailable, hidden)
	assert.Zero(t, testutil.ToFloat64(r.config.BucketErrors))

	// A folder can be opened, and fails when it is read.
	file := r.fileOf(r.passed)
	require.NoError(t, errors.Join(os.Remove(file), os.Symlink(r.dir, file)))
	_, err = r.as("viewer").Log(t.Context(), r.passed, r.passed.Logs[0])
	assertRefused(t, err, http.StatusServiceUnavailable, hidden)
	assert.Equal(t, 1.0, testutil.ToFloat64(r.config.BucketErrors))

	r.replaceCopy(r.failed, func(draft *store.Draft) {
		require.NoError(t, draft.AddLog(t.Context(), r.failed.Logs[0], io.NewSectionReader(strings.NewReader("\x1f\x8b"), 0, 2)))
	})
	_, err = r.as("viewer").Log(t.Context(), r.failed, r.failed.Logs[0])
	assert.EqualError(t, err, "the stored log is damaged: unexpected EOF")
}

func TestHealthHasNamesOnlyForThoseWhoMayListAllPods(t *testing.T) {
	r := newRig(t)
	health, err := r.as("viewer").Health(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &api.Health{BucketFault: bucketFailed, Volume: &api.Volume{}}, health)
	health, err = r.as("admin").Health(t.Context())
	require.NoError(t, err)
	assert.Equal(t, r.config.Health(t.Context()), *health)
}

func TestAGrepEndsWithItsVisitorsErrorAndGivesUpItsTurn(t *testing.T) {
	r := newRig(t)
	enough := errors.New("enough")
	for range 2 {
		visits := 0
		_, err := r.as("admin").Grep(t.Context(), api.Query{}, logtext.Grep{Pattern: "error"}, func(api.GrepReply) error {
			visits++
			return enough
		})
		assert.Equal(t, enough, err)
		assert.Equal(t, 1, visits)
	}
	r.occupy(r.limits.scan, "admin", largeBudget/2)
}

func TestAGrepSaysThatItsLimitCutItShort(t *testing.T) {
	r := newRig(t)
	for _, owner := range []string{"", "job/build"} {
		q := api.Query{Namespace: "ci", Owner: owner, Limit: 1}
		end, err := r.as("viewer").Grep(t.Context(), q, logtext.Grep{Pattern: "error"}, ignoreReply)
		require.NoError(t, err)
		assert.Equal(t, &api.GrepEnd{Pods: 1, Logs: 3, StoppedShort: "it reached the limit of 1 pods", Reached: noon.Add(time.Hour)}, end)
	}
}

// impatient is for a call that must not get a turn.
func impatient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestADownloadKeepsItsUsersTurnUntilItIsClosedOrAbandoned(t *testing.T) {
	r := newRig(t)
	r.limits.download.budget = newBudget(2*downloadBytes, downloadBytes)
	open := func(ctx context.Context, name string) (io.ReadCloser, error) {
		return r.as(name).Log(ctx, r.passed, r.passed.Logs[0])
	}
	first, err := open(t.Context(), "viewer")
	require.NoError(t, err)
	_, err = open(impatient(t), "viewer")
	assert.Equal(t, errNoTurn, err)
	_, err = open(t.Context(), "admin")
	require.NoError(t, err, "another user has turns of their own")

	require.NoError(t, first.Close())
	ctx, abandon := context.WithCancel(t.Context())
	_, err = open(ctx, "viewer")
	abandon()
	require.NoError(t, err)
	_, err = open(t.Context(), "viewer")
	assert.NoError(t, err)
}
