package store

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStopWaitsForTheRowsThatItsCallersLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		written := r.saveUnindexed(Contents{Record: podOf("ci", 1)})
		r.memory.before = func(_, key string) error {
			if strings.Contains(key, journalFolder) {
				time.Sleep(time.Second)
			}
			return nil
		}
		stopped, stop := context.WithCancel(t.Context())
		stop()
		require.ErrorIs(t, r.Index(stopped, written), context.Canceled)
		assert.Empty(t, r.memory.keys(journalFolder))
		r.AwaitIndex(t.Context())
		assert.Len(t, r.memory.keys(journalFolder), 1)
	})
}
