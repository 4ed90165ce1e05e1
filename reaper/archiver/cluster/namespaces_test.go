package cluster

import (
	"context"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAReadOfANamespaceThatHangsHoldsUpNoOther(t *testing.T) {
	started := time.Now()
	hangs := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	isFirst := true
	n := NewNamespaces(clock.RealClock{}, func(ctx context.Context, _ string) (*corev1.Namespace, error) {
		if isFirst {
			isFirst = false
			close(hangs)
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "2"}}, nil
	})
	go func() { _, _ = n.UID(ctx, "ci", started, time.Now()) }()
	<-hangs
	for _, name := range []string{"other", "ci"} {
		uid, err := n.UID(t.Context(), name, started, time.Now())
		require.NoError(t, err)
		assert.EqualValues(t, "2", uid)
	}
}
