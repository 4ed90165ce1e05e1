package reaper

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func observed(meta metav1.ObjectMeta) *verdict.Pod {
	return verdict.Observe(&corev1.Pod{ObjectMeta: meta}, owners.Builtin())
}

// queueOf takes one letter, a namespace, for each pod.
func queueOf(namespaces string) *fairQueue {
	q := newFairQueue()
	for _, namespace := range strings.Split(namespaces, "") {
		q.push(&record{pod: observed(metav1.ObjectMeta{Namespace: namespace})})
	}
	return q
}

func drain(q *fairQueue, now time.Time) (order string) {
	for rec := q.pop(now); rec != nil; rec = q.pop(now) {
		order += rec.pod.Namespace()
	}
	return order
}

func TestNamespacesTakeTurns(t *testing.T) {
	q := queueOf("aaaaabbc")
	assert.Equal(t, "abcabaaa", drain(q, start))
	assert.Empty(t, q.lanes)
}

func TestAFailingNamespacePausesAloneAndForLongerEachTime(t *testing.T) {
	q, now := queueOf("aabb"), start
	for want := firstLanePause; want < 4*maxLanePause; want *= 2 {
		q.failed("a", now)
		q.failed("a", now) // another worker's failure in the same spell
		drain(q, now)
		_, retry := q.next(now)
		assert.Equal(t, min(want, maxLanePause), retry.Sub(now))
		now = retry
	}
	assert.NotContains(t, q.lanes, "b")
	q.failed("a", now)
	q.succeeded("a")
	assert.Equal(t, "aa", drain(q, now))
}

func TestRetryAfterPausesEveryNamespace(t *testing.T) {
	q := queueOf("ab")
	q.pausedUntil = start.Add(time.Second)
	assert.Empty(t, drain(q, start))
	assert.Equal(t, "ab", drain(q, q.pausedUntil))
}
