package marks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/archiver/metrics"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// leaseRig plays the Lease, on the fake clock of synctest. An object's namespace says how its check ends.
type leaseRig struct {
	t           *testing.T
	sink        kube.Sink
	answers     chan stamp.CopyAnswer
	bucketFault error
}

func withResponder(t *testing.T, test func(*testing.T, *leaseRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &leaseRig{t: t, answers: make(chan stamp.CopyAnswer, 1)}
		responder := New(Config{
			Leases: r, Check: checkByNamespace, Probe: func(context.Context) error { return r.bucketFault },
			IsAnothers: func(id types.UID) bool { return id == "anothers" },
			Clock:      clock.RealClock{}, Log: slog.New(slog.DiscardHandler), Metrics: metrics.New(prometheus.NewRegistry()),
		})
		go responder.Run(t.Context())
		synctest.Wait()
		test(t, r)
	})
}

func checkByNamespace(ctx context.Context, object stamp.Marked) (bool, error) {
	switch object.Namespace {
	case "hangs":
		<-ctx.Done()
		return false, ctx.Err()
	case "slow":
		time.Sleep(collectTime + time.Second)
	case "refused":
		return false, errors.New("forbidden")
	}
	return object.Namespace != "lost", nil
}

func (r *leaseRig) Follow(ctx context.Context, _ kube.Query, sink kube.Sink) {
	r.sink = sink
	<-ctx.Done()
}

func (r *leaseRig) AnnotateLease(_ context.Context, _, _, _ string, value any) error {
	r.answers <- value.(stamp.CopyAnswer)
	return nil
}

func (r *leaseRig) put(request, answer string) *stamp.CopyAnswer {
	annotations := map[string]string{stamp.CopyRequestAnnotation: request, stamp.CopyAnswerAnnotation: answer}
	r.sink.Put(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: stamp.ArchiverLease, Annotations: annotations}})
	select {
	case answer := <-r.answers:
		return &answer
	case <-time.After(stamp.AnswerWait):
		return nil
	}
}

// ask has an object in each namespace, whose UID is that and its index.
func (r *leaseRig) ask(id string, namespaces ...string) *stamp.CopyAnswer {
	request := stamp.CopyRequest{ID: id}
	for i, namespace := range namespaces {
		request.Objects = append(request.Objects, stamp.Marked{Namespace: namespace, UID: types.UID(fmt.Sprint(namespace, i))})
	}
	encoded, err := json.Marshal(request)
	require.NoError(r.t, err)
	return r.put(string(encoded), "")
}

func TestAnAnswerHasOnlyTheCopiesThatWereFound(t *testing.T) {
	withResponder(t, func(t *testing.T, r *leaseRig) {
		assert.Equal(t, &stamp.CopyAnswer{To: "1", Found: []types.UID{"ci3"}}, r.ask("1", "lost", "refused", "hangs", "ci"))
	})
}

func TestANamespaceWhoseChecksHangHoldsUpNoOther(t *testing.T) {
	withResponder(t, func(t *testing.T, r *leaseRig) {
		var flood []string
		for range 2 * workers {
			flood = append(flood, "hangs")
		}
		assert.Equal(t, &stamp.CopyAnswer{To: "1"}, r.ask("1", flood...))
		assert.Equal(t, &stamp.CopyAnswer{To: "2", Found: []types.UID{"ci0"}}, r.ask("2", "ci"))
	})
}

func TestACheckThatBeganBeforeARequestDoesNotAnswerIt(t *testing.T) {
	withResponder(t, func(t *testing.T, r *leaseRig) {
		assert.Equal(t, &stamp.CopyAnswer{To: "1"}, r.ask("1", "slow"))
		assert.Equal(t, &stamp.CopyAnswer{To: "2"}, r.ask("2", "slow"))
		time.Sleep(collectTime)
	})
}

func TestAnEmptyRequestTriesTheBucket(t *testing.T) {
	withResponder(t, func(t *testing.T, r *leaseRig) {
		assert.Equal(t, &stamp.CopyAnswer{To: "1"}, r.ask("1"))
		r.bucketFault = errors.New("it is away")
		assert.Equal(t, &stamp.CopyAnswer{To: "2", BucketFails: true}, r.ask("2"))
	})
}

func TestWhichRequestsGetNoAnswer(t *testing.T) {
	withResponder(t, func(t *testing.T, r *leaseRig) {
		assert.Nil(t, r.ask("anothers", "ci"), "one that falls to another replica")
		assert.Nil(t, r.put(`{"id":"1"}`, `{"to":"1"}`), "one that has its answer")
		assert.Nil(t, r.put(`{"id":`, ""), "one that is malformed")
		assert.NotNil(t, r.put(`{"id":"2"}`, `{"to":"1"}`))
	})
}
