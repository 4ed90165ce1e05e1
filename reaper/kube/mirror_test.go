package kube

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func named(name string) Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// quietFollower counts its rounds, and leaves the feeding to the test.
type quietFollower struct{ rounds int }

func (f *quietFollower) Follow(ctx context.Context, _ Query, _ Sink) {
	f.rounds++
	<-ctx.Done()
}

// play takes steps between spaces: +name puts and -name drops. A name with a ! is unwanted.
func play(m *Mirror[string, string], steps string) {
	locked := func(call func()) func() {
		return func() {
			m.config.Lock.Lock()
			defer m.config.Lock.Unlock()
			call()
		}
	}
	calls := map[string]func(){
		"begin":    m.Begin,
		"synced":   m.Synced,
		"fail":     func() { m.Stale(io.EOF) },
		"unserved": func() { m.Stale(errNotServed) },
		"relist":   locked(m.Relist),
		"stop":     locked(m.Stop),
		"wait":     synctest.Wait,
	}
	for step := range strings.FieldsSeq(steps) {
		switch step[0] {
		case '+':
			m.Put(named(step[1:]))
		case '-':
			m.Drop(named(step[1:]))
		default:
			calls[step]()
		}
	}
}

func TestAMirrorsStates(t *testing.T) {
	for _, c := range []struct {
		name, steps      string
		optional         bool
		state            MirrorState
		has, removed     string
		failures, rounds int
	}{
		{name: "a list under way", steps: "begin +a", state: Syncing, has: "a", rounds: 1},
		{name: "changes after a list", steps: "begin +a +b synced -a -c +d", state: Current, has: "b d", removed: "a", rounds: 1},
		{name: "no longer wanted", steps: "begin +a synced +a!", state: Current, removed: "a", rounds: 1},
		{name: "a failure keeps what it had", steps: "begin +a synced fail", state: Failing, has: "a", failures: 1, rounds: 1},
		{name: "failing lasts through a retry", steps: "begin fail begin +a", state: Failing, has: "a", failures: 1, rounds: 1},
		{name: "a resumed watch loses nothing", steps: "begin +a synced fail +b synced", state: Current, has: "a b", failures: 1, rounds: 1},
		{name: "a new list", steps: "begin +a +b synced begin +b synced", state: Current, has: "b", removed: "a", rounds: 1},
		{name: "half a list", steps: "begin +a +b synced begin +b fail", state: Failing, has: "a b", failures: 1, rounds: 1},
		{name: "an optional kind is absent", steps: "unserved relist", optional: true, state: Unserved, rounds: 1},
		{name: "an optional kind fails", steps: "unserved fail", optional: true, state: Failing, failures: 1, rounds: 1},
		{name: "an optional kind arrives", steps: "unserved begin +a synced", optional: true, state: Current, has: "a", rounds: 1},
		{name: "a needed kind is absent", steps: "unserved", state: Failing, failures: 1, rounds: 1},
		{name: "distrust", steps: "begin +a synced relist", state: Syncing, has: "a", rounds: 2},
		{name: "trust again", steps: "begin +a synced relist wait begin synced", state: Current, removed: "a", rounds: 2},
		{name: "stopped", steps: "begin +a synced stop +b synced fail", state: Syncing, rounds: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var removed []string
			failures := 0
			told := Syncing
			m := NewMirror(MirrorConfig[string, string]{
				Query:        Query{Optional: c.optional},
				Lock:         &sync.Mutex{},
				Key:          func(o Object) string { return strings.TrimSuffix(o.GetName(), "!") },
				Reduce:       func(o Object) (string, bool) { return o.GetName(), !strings.HasSuffix(o.GetName(), "!") },
				Removed:      func(key, _ string, _ Object) { removed = append(removed, key) },
				Failed:       func(error) { failures++ },
				StateChanged: func(state MirrorState) { told = state },
			})
			follower := &quietFollower{}
			go m.Run(t.Context(), follower)
			play(m, "wait "+c.steps+" wait")

			assert.Equal(t, c.state, m.State(), c.name)
			assert.Equal(t, c.has, strings.Join(slices.Sorted(maps.Keys(maps.Collect(m.All()))), " "), c.name)
			assert.Equal(t, c.removed, strings.Join(removed, " "), c.name)
			assert.Equal(t, c.failures, failures, c.name)
			assert.Equal(t, c.rounds, follower.rounds, c.name)
			if !strings.Contains(c.steps, "stop") {
				assert.Equal(t, c.state, told, c.name)
			}
		})
	}
}

func TestAListThatBeganBeforeRelistDoesNotCount(t *testing.T) {
	m := NewMirror(MirrorConfig[string, string]{Lock: &sync.Mutex{}})
	play(m, "begin relist synced")
	assert.Equal(t, Syncing, m.State())
}

func TestATrackingMirrorTellsOnlyOfWhatAListLacksOrTheWatchDrops(t *testing.T) {
	var told []string
	m := NewMirror(MirrorConfig[string, string]{
		Lock:    &sync.Mutex{},
		Key:     func(o Object) string { return strings.TrimSuffix(o.GetName(), "!") },
		Track:   func(o Object) (string, bool) { return "", !strings.HasSuffix(o.GetName(), "!") },
		Removed: func(key, _ string, _ Object) { told = append(told, "removed "+key) },
		Dropped: func(last Object) { told = append(told, "dropped "+last.GetName()) },
	})
	m.Expect("restored", "")
	play(m, "begin +forgotten +unwanted +listed")
	assert.True(t, m.IsListing())
	play(m, "synced +unwanted! -unknown")
	assert.False(t, m.IsListing())
	m.Forget("forgotten")
	play(m, "begin synced")
	assert.Equal(t, []string{"removed restored", "dropped unknown", "removed listed"}, told)
}
