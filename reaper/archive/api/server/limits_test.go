package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/internal/limiter"
)

// occupy takes a part of a class's budget, which must be free.
func (r *rig) occupy(c class, user string, bytes int) *limiter.Share {
	c.bytes = bytes
	turn, err := c.begin(r.t.Context(), user)
	require.NoError(r.t, err)
	r.t.Cleanup(turn.end)
	return turn.share
}

func TestAPodsPageItsLogAndHealthWaitForNoReportOrGrep(t *testing.T) {
	r := newRig(t)
	r.occupy(r.limits.summary, "viewer", largeBudget/2)
	r.occupy(r.limits.scan, "admin", largeBudget/2)
	_, err := r.as("stranger").Report(impatient(t), api.Query{})
	require.Equal(t, errNoTurn, err)

	pod := "/v1/namespaces/ci/pods/build-b"
	part := pod + "/" + string(r.failed.UID)
	for _, target := range []string{
		"/v1/health", pod, part + "/events", part + "/manifest", part + "/logs/main", part + "/logs/main/lines",
		"/v1/namespaces/ci/pods?owner=job/build&limit=5000", "/v1/namespaces/ci/runs?kind=job&name=build",
	} {
		code, _ := r.get("viewer", target)
		assert.Equal(t, http.StatusOK, code, target)
	}
}

func TestOneUsersUnreadGrepsHoldUpNoOneElse(t *testing.T) {
	r := newRig(t)
	const greps = 12
	reading := make(chan struct{})
	stuck := make(chan struct{}, greps*10)
	var all sync.WaitGroup
	for range greps {
		s := r.as("admin")
		all.Go(func() {
			_, err := s.Grep(t.Context(), api.Query{}, logtext.Grep{Pattern: "error"}, func(api.GrepReply) error {
				stuck <- struct{}{}
				<-reading
				return nil
			})
			assert.NoError(t, err)
		})
	}
	<-stuck
	<-stuck
	for what, ask := range r.questions() {
		_, err := ask(t.Context(), r.as("viewer"))
		assert.NotEqual(t, errNoTurn, err, what)
	}
	r.occupy(r.limits.summary, "viewer", largeBudget/2)
	assert.Less(t, len(stuck)+2, greps, "some wait for their user's own")
	close(reading)
	all.Wait()
}

func TestTheHeaviestRequestsFitWhatAUserMayHold(t *testing.T) {
	l := newLimits()
	matcher, err := logtext.NewMatcher(logtext.Grep{Pattern: "(?:abcdefghi){1000}", IgnoreCase: true, Context: 100})
	require.NoError(t, err)
	for _, c := range []class{
		l.summary.plus(l.maxSummed), l.listing.plus(l.maxListed), l.scan.plus(planGrep(api.Query{}, matcher, pageResultBytes).bytes),
		l.scan.plus(planGrep(api.Query{Name: "build"}, matcher, pageResultBytes).bytes),
	} {
		assert.LessOrEqual(t, c.bytes, largeBudget/2)
	}
}

// endless answers with as much as its client takes, within the viewer's whole share. ended gets the error that stopped it.
func (r *rig) endless(ended chan<- error) *httptest.Server {
	server := httptest.NewServer(r.Holding(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s, err := r.admit(r.request("viewer", "/").WithContext(request.Context()))
		if err == nil {
			_, err = s.begin(request.Context(), r.limits.summary.plus(r.limits.maxSummed))
		}
		for part := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(part)
		}
		ended <- err
	})))
	r.t.Cleanup(server.Close)
	return server
}

func TestAnAnswerThatIsNotReadGivesWayOnlyToARequestThatWaits(t *testing.T) {
	r := newRig(t)
	r.limits.stallTime = time.Millisecond
	ended := make(chan error, 1)
	response, err := http.Get(r.endless(ended).URL)
	require.NoError(t, err)
	defer response.Body.Close()

	_, err = r.as("admin").Report(t.Context(), api.Query{})
	require.NoError(t, err)
	<-impatient(t).Done()
	_, err = io.CopyN(io.Discard, response.Body, 64<<20)
	require.NoError(t, err, "a reader may pause while no one waits")

	_, err = r.as("viewer").Report(t.Context(), api.Query{})
	require.NoError(t, err)
	assert.Error(t, <-ended)
	_, err = io.Copy(io.Discard, response.Body)
	assert.Error(t, err, "the client can tell that its answer broke off")
}

func TestAPageHoldsItsLastReportAndNoMoreUntilItEnds(t *testing.T) {
	r := newRig(t)
	one := r.limits.summary.bytes + reportStep
	r.limits.summary.budget = newBudget(one, one)
	r.limits.listing.budget = r.limits.summary.budget
	page := r.Holding(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		for range 2 {
			_, err := r.ReaderFor(request).Report(request.Context(), api.Query{})
			assert.NoError(t, err)
		}
		_, err := r.as("admin").Report(impatient(t), api.Query{})
		assert.Equal(t, errNoTurn, err)
		r.occupy(r.limits.summary, "admin", one-4<<10).Release()
	}))
	page.ServeHTTP(httptest.NewRecorder(), r.request("viewer", "/"))
	r.occupy(r.limits.summary, "admin", one)
}

func TestLogsThatWaitWithTheirLinesLoseNone(t *testing.T) {
	r := newRig(t)
	const pods, linesInEach = 2 * GrepWorkers, 3000
	text := "dense\n" + strings.Repeat(logText("dense"), linesInEach-2) + "dense"
	for i := range pods {
		r.save(&archive.Record{Namespace: "ci", Name: fmt.Sprint("loud-", i)}, text)
	}
	var lines []int
	end, err := r.as("viewer").Grep(t.Context(), api.Query{}, logtext.Grep{Pattern: "dense"}, func(reply api.GrepReply) error {
		if reply.Found != nil {
			assert.Greater(t, bytesOf(reply), foundAhead)
			lines = append(lines, len(reply.Found.Lines))
		}
		return nil
	})
	require.NoError(t, err)
	assert.Empty(t, end.StoppedShort)
	assert.Len(t, lines, pods)
	for _, found := range lines {
		assert.Equal(t, linesInEach, found)
	}
}

// largestWrite is the size of the largest part that it was given.
type largestWrite struct {
	text bytes.Buffer
	size int
}

func (l *largestWrite) Write(part []byte) (int, error) {
	l.size = max(l.size, len(part))
	return l.text.Write(part)
}

func TestALongAnswerIsSentInPartsAndReadsTheSame(t *testing.T) {
	for _, n := range []int{0, 1, 5000} {
		records := &api.Records{Items: []*archive.Record{}, More: true, Unreadable: 2}
		sums := &report.Report{Since: noon, StoppedShort: `"items":[null]`}
		excerpt := &logtext.Excerpt{Total: 7}
		found := &logtext.Found{Pod: "a", Clipped: true}
		for i := range n {
			records.Items = append(records.Items, &archive.Record{Name: fmt.Sprint("<pod>", i)})
			sums.Items = append(sums.Items, &report.Row{MedianSeconds: int64(i)})
			excerpt.Lines = append(excerpt.Lines, logtext.Line{Number: i, Text: []byte("text")})
			found.Lines = append(found.Lines, logtext.FoundLine{Number: i})
		}
		for _, answer := range []any{records, sums, excerpt, api.GrepReply{Found: found}, api.GrepReply{Searched: 1}} {
			var want bytes.Buffer
			require.NoError(t, json.NewEncoder(&want).Encode(answer))
			var got largestWrite
			require.NoError(t, encode(&got, answer))
			assert.Equal(t, want.String(), got.text.String())
			assert.LessOrEqual(t, got.size, progressBytes)
		}
	}
}

func TestASearchThatOutgrowsItsUsualRoomIsStillWhole(t *testing.T) {
	r := newRig(t)
	const pods = 8
	for range pods {
		r.save(&archive.Record{Namespace: "web", Name: "large", Message: strings.Repeat("!", smallRoom/4)})
	}
	queries := []api.Query{{Namespace: "web", Name: "large"}, {Namespace: "web", Limit: pods}}
	for _, q := range queries {
		found, err := r.as("admin").Search(t.Context(), q)
		require.NoError(t, err)
		assert.Len(t, found.Items, pods)
	}
	r.limits.maxListed = smallRoom
	for _, q := range queries {
		found, err := r.as("admin").Search(t.Context(), q)
		require.NoError(t, err)
		assert.Len(t, found.Items, 3)
		assert.True(t, found.More)
	}
}

func TestASearchRemembersOnlyItsLatestPods(t *testing.T) {
	recent := newRecentPods()
	const pods = 3*leastRecentPods + 1
	for i := range pods {
		require.True(t, recent.add(uidOf(i)))
	}
	assert.False(t, recent.add(uidOf(pods-1)))
	assert.False(t, recent.add(uidOf(pods-leastRecentPods)))
	assert.LessOrEqual(t, recent.latest.Len()+recent.earlier.Len(), 2*leastRecentPods)
}
