package intake

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/interim"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
)

// rig is the watch, the cluster and the authenticator of one Receiver.
type rig struct {
	*fixture.Archive
	t    *testing.T
	live *corev1.Pod
	seen *Sighting
	// told has what the watch and the cluster were told, in order.
	told     []string
	receiver *Receiver
	handler  http.Handler
	// lost is what the watch on nodes says, and missesHeartbeat what a look at the node's Lease finds.
	lost, missesHeartbeat bool
	// agent is the UID of the pod that calls.
	agent string
}

func newRig(t *testing.T, changes ...fixture.Change) *rig {
	r := &rig{Archive: fixture.NewArchive(t), t: t, live: fixture.Pod(changes...)}
	r.startReceiver()
	return r
}

// startReceiver loses the interim copies of an earlier one.
func (r *rig) startReceiver() {
	copies := interim.New(interim.Config{Scratch: r.Scratch, MaxLogBytes: fixture.MaxLogBytes, Clock: r.Clock})
	require.NoError(r.t, copies.Reset())
	r.receiver = &Receiver{
		Watch: r, Cluster: r, Namespaces: r.Namespaces, Committer: r.Committer, Scratch: r.Scratch, Interim: copies,
		MaxLogBytes: fixture.MaxLogBytes, Clock: r.Clock, Log: r.Log, Metrics: r.Metrics,
	}
	r.handler = r.receiver.Handler(r, "podlapse")
}

func (r *rig) Sighting(types.UID) (Sighting, bool) {
	return ptr.Deref(r.seen, Sighting{}), r.seen != nil
}

func (r *rig) Delivered(_ string, _ types.UID, extent Extent) {
	r.told = append(r.told, map[Extent]string{InPart: "in part", Whole: "whole"}[extent])
}

func (r *rig) Refused(string, string) { r.told = append(r.told, "refused") }

func (r *rig) Pod(context.Context, string, string) (*corev1.Pod, error) {
	return r.live.DeepCopy(), nil
}

func (r *rig) Mark(_ context.Context, _ cluster.PodRef, copyID string) error {
	assert.NotNil(r.t, r.Record(r.live), "a mark came before its record")
	assert.NotEmpty(r.t, copyID)
	r.told = append(r.told, "mark")
	return nil
}

func (r *rig) AuthenticateRequest(*http.Request) (*authenticator.Response, bool, error) {
	return &authenticator.Response{User: &user.DefaultInfo{
		Name:  serviceaccount.MakeUsername("podlapse", delivery.AgentAccount),
		Extra: map[string][]string{serviceaccount.NodeNameKey: {fixture.Node}, serviceaccount.PodUIDKey: {r.agent}},
	}}, true, nil
}

// parcel is a delivery that is being put together.
type parcel struct {
	delivery.Delivery
	texts bytes.Buffer
}

// parcelOf has a whole log for each attempt.
func (r *rig) parcelOf(pod *corev1.Pod, texts ...string) *parcel {
	p := &parcel{Delivery: delivery.Delivery{EndedAt: r.Clock.Now()}}
	var err error
	p.Pod, err = pod.Marshal()
	require.NoError(r.t, err)
	for i, text := range texts {
		start := p.texts.Len()
		if text != "" {
			member := gzip.NewWriter(&p.texts)
			fmt.Fprint(member, text)
			require.NoError(r.t, member.Close())
		}
		log := archive.Log{Container: "main", Attempt: int32(i + 1), State: archive.Saved, Size: int64(len(text))}
		p.Logs = append(p.Logs, delivery.Log{Log: log, Packed: int64(p.texts.Len() - start)})
	}
	return p
}

func (r *rig) post(p *parcel) int { return r.request(delivery.Path, p.Delivery, p.texts.Bytes()) }

func (r *rig) request(path string, description any, texts []byte) int {
	return r.answer(r.newRequest(path, description, texts))
}

func (r *rig) newRequest(path string, description any, texts []byte) *http.Request {
	header, err := json.Marshal(description)
	require.NoError(r.t, err)
	return httptest.NewRequest(http.MethodPost, path, bytes.NewReader(slices.Concat(header, []byte("\n"), texts)))
}

func (r *rig) answer(request *http.Request) int {
	answer := httptest.NewRecorder()
	r.handler.ServeHTTP(answer, request)
	return answer.Code
}

func TestADeliveryIsStoredAndThenMarkedAndCountsOnce(t *testing.T) {
	r := newRig(t, fixture.Exits(3), fixture.Restarted(2))
	texts := []string{fixture.Lines(0, 3), "", fixture.Lines(5, 9)}
	for range 2 {
		require.Equal(t, http.StatusNoContent, r.post(r.parcelOf(r.live, texts...)))
	}
	assert.Equal(t, texts, r.Texts(r.live))
	assert.Equal(t, new(int32(3)), r.Record(r.live).Logs[0].ExitCode, "the status has the end that the agent did not see")
	assert.Equal(t, []string{"mark", "whole", "mark", "whole"}, r.told)
	assert.Equal(t, 1.0, testutil.ToFloat64(r.Metrics.Pods))
}

func TestATextThatIsNotWantedIsSkippedAndTheNextIsRead(t *testing.T) {
	r := newRig(t, fixture.Exits(3), fixture.Restarted(1))
	texts := []string{fixture.Lines(0, 3), fixture.Lines(5, 9)}
	require.Equal(t, http.StatusNoContent, r.post(r.parcelOf(r.live, texts[0])))
	assert.Equal(t, []string{"in part"}, r.told, "the kubelet may have the last attempt")
	assert.Equal(t, archive.Unavailable, r.Record(r.live).Logs[0].State)
	require.Equal(t, http.StatusNoContent, r.post(r.parcelOf(r.live, texts...)))
	assert.Equal(t, texts, r.Texts(r.live))
	assert.Equal(t, []string{"in part", "mark", "whole"}, r.told)
}

func TestALogOverTheLimitLosesItsMiddle(t *testing.T) {
	r := newRig(t, fixture.Succeeded)
	text := fixture.Lines(0, 40_000)
	require.Equal(t, http.StatusNoContent, r.post(r.parcelOf(r.live, text)))
	log := r.Record(r.live).Logs[0]
	assert.Equal(t, archive.Cut, log.State)
	assert.EqualValues(t, len(text), log.Size+log.Omitted)
	assert.True(t, strings.HasSuffix(r.Texts(r.live)[0], fixture.Lines(39_999, 40_000)))
}

func TestAContainerWithNoFileNeverStartedOnlyIfSomethingShowsThat(t *testing.T) {
	for sawAll, want := range map[bool]archive.State{true: archive.NeverStarted, false: archive.Unavailable} {
		r := newRig(t, fixture.Exits(1), func(pod *corev1.Pod) { pod.Status.ContainerStatuses = nil })
		p := r.parcelOf(r.live)
		p.SawAll = sawAll
		require.Equal(t, http.StatusNoContent, r.post(p))
		assert.Equal(t, want, r.Record(r.live).Logs[0].State)
	}
}

func TestWhatTheArchiverSawBeatsTheGuessOfAnAgentThatWasAway(t *testing.T) {
	r := newRig(t, fixture.Succeeded, fixture.DeletedAt(20, 0))
	r.seen = &Sighting{PodRef: cluster.RefOf(r.live), Node: fixture.Node, SeenAt: r.Clock.Now()}
	r.seen.Observe(r.live, r.Clock.Now())
	r.seen.Keep(r.live)
	r.seen.Leave(r.Clock.Now())
	p := r.parcelOf(fixture.Pod(fixture.DeletedAt(50, 0)), fixture.Lines(0, 9))
	p.Gone = true
	p.Interrupted = true
	p.EndUnseen = true
	require.Equal(t, http.StatusNoContent, r.post(p))
	assert.Equal(t, archive.Succeeded, r.Record(r.live).Outcome)
	assert.Equal(t, []string{"whole"}, r.told)
}

func TestADeliveryThatIsRefusedLeavesNoRecordAndNoMark(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*rig, *parcel)
		code  int
		told  []string
	}{
		"a damaged log":      {func(_ *rig, p *parcel) { p.texts.Bytes()[p.texts.Len()-6]++ }, http.StatusUnprocessableEntity, nil},
		"a longer text":      {func(_ *rig, p *parcel) { p.Logs[0].Size-- }, http.StatusUnprocessableEntity, nil},
		"a shorter text":     {func(_ *rig, p *parcel) { p.Logs[0].Size++ }, http.StatusUnprocessableEntity, nil},
		"another node's pod": {func(r *rig, _ *parcel) { r.live.Spec.NodeName = "another" }, http.StatusForbidden, nil},
		"one that is watched there": {
			func(r *rig, _ *parcel) { r.seen = &Sighting{PodRef: cluster.RefOf(r.live), Node: "another"} }, http.StatusForbidden, nil,
		},
		"a pod that still runs":   {func(r *rig, _ *parcel) { r.live = fixture.Pod() }, http.StatusBadRequest, nil},
		"one that no longer asks": {func(r *rig, _ *parcel) { fixture.Asks("")(r.live) }, http.StatusGone, nil},
		"a volume that is full": {
			func(r *rig, _ *parcel) { r.SetFull(true) }, http.StatusServiceUnavailable, []string{"refused"},
		},
		"a bucket that has failed": {
			func(r *rig, _ *parcel) { r.Bucket.RefusesCopies.Store(true) }, http.StatusServiceUnavailable, []string{"refused"},
		},
	} {
		r := newRig(t, fixture.Succeeded)
		p := r.parcelOf(r.live, fixture.Lines(0, 9))
		test.spoil(r, p)
		assert.Equal(t, test.code, r.post(p), name)
		assert.Nil(t, r.Record(r.live), name)
		assert.Equal(t, test.told, r.told, name)
	}
}
