package agent

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNamespacesShareTheSpool(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--agent-wait=3s")
	require.NoError(t, r.agent.Delete(t.Context()))
	r.agent = r.startAgent("--spool-bytes=4000000")

	// No pod of this namespace can be stored, as when it has used its share of the volume.
	hog := r.space(t)
	obstacle, err := r.Obstruct(t.Context(), hog.Name)
	require.NoError(t, err)
	waits, waitsLog := hog.running("waits")
	waitsLog.Print(noise(100 << 10)).Pass(time.Minute).Rotate().Print("all that its kubelet serves\n")
	hog.Fail(waits)
	for i := range 12 {
		pod, log := hog.running(fmt.Sprint("gone-", i))
		hog.drain(pod, log.Print(noise(600<<10)))
		hog.awaitSpooled(pod)
	}
	require.Greater(t, hog.metric(r.agent, "podlapse_agent_spool_bytes"), 3.5e6)

	t.Run("another's log is not cut, though it is the largest and only the spool has it", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("drained")
		s.drain(pod, log.Print(noise(2<<20)))
		s.assertWhole(pod, log)
	})

	t.Run("another's pod is not held up, and what the spool had to cut comes from the node", func(t *testing.T) {
		s := r.space(t)
		pod, log := s.running("finished")
		log.Print(noise(5 << 20)).Pass(time.Minute).Rotate().Print(noise(5 << 20))
		s.AwaitGone(s.Fail(pod))
		s.assertWhole(pod, log)
		assert.LessOrEqual(t, s.metric(r.agent, "podlapse_agent_spool_bytes"), 4e6)
	})

	require.NoError(t, os.Remove(obstacle))
	hog.AwaitGone(waits)
	hog.assertWhole(waits, waitsLog)
}
