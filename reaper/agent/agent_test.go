package agent

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhenAnAgentMayStop(t *testing.T) {
	for name, test := range map[string]struct {
		census                    census
		lingered, withoutArchiver time.Duration
		want                      bool
	}{
		"on an idle node, at once":            {want: true},
		"not while a task runs":               {census: census{tasks: 1}, lingered: time.Hour},
		"unless the archiver has gone":        {census: census{tasks: 1}, withoutArchiver: time.Minute, want: true},
		"never with a pod that has ended":     {census: census{ending: 1}, lingered: time.Hour, withoutArchiver: time.Hour},
		"not while a service may be stopping": {census: census{services: 1}, lingered: time.Second},
		"but once it has shown that it stays": {census: census{services: 1}, lingered: time.Minute, want: true},
	} {
		assert.Equal(t, test.want, test.census.letsStop(test.lingered, test.withoutArchiver), name)
	}
}

func TestOnlyANamespaceWithMoreThanItsShareIsOver(t *testing.T) {
	s := newShares()
	s.add("busy", 100)
	assert.False(t, s.isOver("busy", 100), "it may use all")
	s.add("quiet", 50)
	assert.True(t, s.isOver("busy", 100))
	assert.False(t, s.isOver("quiet", 100))
	assert.False(t, s.isOver("new", 100))
	s.add("busy", -100)
	s.add("quiet", 50)
	assert.False(t, s.isOver("quiet", 100))
}

func TestALogFolderThatCannotBeWatchedIsPolled(t *testing.T) {
	r := rigOf(t)
	r.agent.end()
	r.agent.watcher.Run(r.agent.lifetime, listener{r.agent})
	// The open folder can still be read, and a watch on its name fails.
	away := r.config.LogDir + ".away"
	require.NoError(t, os.Rename(r.config.LogDir, away))
	var err error
	r.agent.watcher, err = r.agent.folder.Watch()
	require.Error(t, err)
	require.NoError(t, os.Rename(away, r.config.LogDir))

	require.NoError(t, os.RemoveAll(r.config.LogDir+"/ci_build_1"))
	r.look()
	assert.Positive(t, r.pod.pause(), "nothing else would tell of the pod's folder")
	require.NoError(t, os.MkdirAll(r.containerDir(), 0o700))
	f := r.start(0)
	text := f.print("short")
	r.look()
	r.pod.stirredAt = started
	assert.Equal(t, calmPause, r.pod.pause())
	f.remove()
	assert.Equal(t, text, r.finish(0)[0].text)
}

func TestOnlyTheWritesOfAContainerWhoseCopyIsDueDoNotWakeItsPod(t *testing.T) {
	r := rigOf(t)
	r.agent.pods[r.pod.UID] = r.pod
	wakes := func(container string) bool {
		listener{r.agent}.Written(r.pod.UID, container)
		defer r.look()
		select {
		case <-r.pod.wake:
			return true
		default:
			return false
		}
	}
	r.start(0).print("unread")
	r.look()
	assert.True(t, wakes("main"))
	assert.False(t, wakes("main"))
	assert.True(t, wakes("quiet"))
	assert.True(t, wakes("quiet"))
}
