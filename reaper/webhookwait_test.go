package reaper

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestDeletesFollowTheWebhooksProgress(t *testing.T) {
	withRig(t, Config{WaitForWebhook: true, LeaseNamespace: "ops"}, func(t *testing.T, r *rig) {
		lease := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: stamp.WebhookLease}}
		write := func(annotation string) {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, stamp.ProgressAnnotation, annotation)
			r.do(func() { r.sinks[kube.Lease].Put(lease) })
		}
		report := func(progress stamp.Progress) {
			progress.Until = r.clock.Now()
			encoded, err := progress.Encode()
			require.NoError(t, err)
			write(encoded)
		}
		r.put(r.pod("a-due", 0), r.pod("a-named", 0), r.pod("b-due", 0))
		assert.Empty(t, r.deletes(), "there is no lease")
		write(`{"until":"2999-01-01T00:00:00Z","ofALaterRelease":true}`)
		assert.Empty(t, r.deletes())
		report(stamp.Progress{Kinds: map[stamp.Kind]time.Time{stamp.Pod: {}}})
		assert.Empty(t, r.deletes())
		report(stamp.Progress{Namespaces: map[string]time.Time{"b": {}}, Objects: map[types.UID]time.Time{"a-named": {}}})
		assert.Equal(t, "a-due", r.deletes())
		report(stamp.Progress{Namespaces: map[string]time.Time{"b": {}}})
		assert.Equal(t, "a-named", r.deletes())
		report(stamp.Progress{})
		assert.Equal(t, "b-due", r.deletes())

		r.put(r.pod("c-on-time", stamp.ProgressLife), r.pod("c-late", stamp.ProgressLife+time.Second))
		r.step(stamp.ProgressLife)
		assert.Equal(t, "c-on-time", r.deletes())
		r.step(time.Hour)
		assert.Empty(t, r.deletes())
		report(stamp.Progress{})
		assert.Equal(t, "c-late", r.deletes())

		r.do(func() { r.sinks[kube.Lease].Drop(lease) })
		r.put(r.pod("d", 0))
		assert.Empty(t, r.deletes())
	})
}
