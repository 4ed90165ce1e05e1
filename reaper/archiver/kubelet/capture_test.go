package kubelet

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archiver/internal/fixture"
	"podlapse.io/podlapse/reaper/archiver/scratch"
)

var (
	after = fixture.After
	lines = fixture.Lines
)

// endedAt is an attempt that has ended that many seconds after its start.
func endedAt(seconds int) source {
	return source{container: "main", id: 1, startedAt: secondOf(after(0)), finishedAt: secondOf(after(seconds))}
}

type spaceRig struct{ *scratch.Space }

func newSpaceRig(t *testing.T) spaceRig {
	s, err := scratch.New(t.TempDir(), 1<<30)
	require.NoError(t, err)
	return spaceRig{s}
}

func (r spaceRig) read(log string, end endCheck) reading {
	text := r.NewText("ci", 4<<20)
	fmt.Fprint(text, log)
	return reading{text: text, end: end}
}

func (r spaceRig) follow(log string, end endCheck, until int) reading {
	followed := r.read(log, end)
	followed.liveUntil = after(until)
	return followed
}

func textOf(t require.TestingT, c *capture) string {
	if c.best.text == nil {
		return ""
	}
	kept, err := c.best.text.Kept()
	require.NoError(t, err)
	text, err := io.ReadAll(kept.Reader())
	require.NoError(t, err)
	return string(text)
}

func TestWhatALogIsCalled(t *testing.T) {
	r := newSpaceRig(t)
	down, nodeGone := reading{fault: "down"}, reading{refusal: outOfReach, fault: "its node is gone"}
	all, half := lines(0, 9), lines(0, 4)
	whole := func(log string) reading { return r.read(log, endConfirmed) }
	short := func(log string) reading { return r.read(log, endShort) }
	followed := func(log string, until int) reading { return r.follow(log, endConfirmed, until) }
	for name, test := range map[string]struct {
		reads   []reading
		state   archive.State
		text    string
		settled bool
	}{
		"read whole":                 {[]reading{whole(all)}, archive.Saved, all, true},
		"first line in the window":   {[]reading{whole(lines(2, 9))}, archive.Saved, lines(2, 9), true},
		"first line after it":        {[]reading{whole(lines(3, 9))}, archive.Unverified, lines(3, 9), true},
		"empty":                      {[]reading{whole("")}, archive.Unverified, "", true},
		"its end not checked":        {[]reading{r.read(all, endUnchecked)}, archive.Unverified, all, false},
		"a node that is down":        {[]reading{down, down}, archive.Partial, "", false},
		"a node that is gone":        {[]reading{down, nodeGone}, archive.Unavailable, "", true},
		"short, and then whole":      {[]reading{short(half), whole(all)}, archive.Saved, all, true},
		"short, and then shorter":    {[]reading{short(half), short(lines(0, 2))}, archive.Partial, half, false},
		"short, and the node gone":   {[]reading{short(half), nodeGone}, archive.Partial, half, true},
		"short, and then rotated":    {[]reading{short(half), whole(lines(6, 9))}, archive.Partial, half + lines(6, 9), true},
		"short, and rotated to none": {[]reading{short(half), whole("")}, archive.Partial, half, true},
		"followed to its end":        {[]reading{followed(all, 10), down}, archive.Unverified, all, false},
		"followed for too short":     {[]reading{followed(half, 4)}, archive.Partial, half, false},
		"followed, and read again":   {[]reading{followed(all, 10), whole(all)}, archive.Saved, all, true},
		"followed by a kubelet that does not wait": {
			[]reading{followed(half, 4), followed(lines(0, 8), 10)}, archive.Unverified, lines(0, 8), false,
		},
	} {
		c := &capture{source: endedAt(10)}
		for _, read := range test.reads {
			require.NoError(t, c.absorb(read))
		}
		c.update([]source{endedAt(10)})
		state, cause := c.judge()
		assert.Equal(t, test.state, state, "%s: %s", name, cause)
		assert.Equal(t, state == archive.Saved, cause == "", name)
		assert.Equal(t, test.text, textOf(t, c), name)
		assert.Equal(t, test.settled, c.isSettled(), name)
		c.release()
	}
	assert.Zero(t, r.Used())
}

// A container prints and its log is rotated, while reads of the newest file break off anywhere.
func TestEveryLineThatWasReadIsKeptAndOnlyAWholeLogIsSaved(t *testing.T) {
	r := newSpaceRig(t)
	rapid.Check(t, func(t *rapid.T) {
		const total = 30
		c := &capture{source: endedAt(total)}
		defer c.release()
		served := map[int]bool{}
		fileStart, printed := 0, 3
		for range rapid.IntRange(1, 8).Draw(t, "reads") {
			printed = rapid.IntRange(printed, total).Draw(t, "printed")
			if printed < total && rapid.Bool().Draw(t, "rotated") {
				fileStart = rapid.IntRange(max(fileStart, 3), printed).Draw(t, "file start")
			}
			reached := rapid.IntRange(fileStart, printed).Draw(t, "reached")
			end := rapid.SampledFrom([]endCheck{endShort, endUnchecked}).Draw(t, "end")
			if reached == printed {
				end = endConfirmed
			}
			read := r.read(lines(fileStart, reached), end)
			if printed < total {
				read.liveUntil = after(printed - 1)
			}
			require.NoError(t, c.absorb(read))
			for i := fileStart; i < reached; i++ {
				served[i] = true
			}
		}
		var want strings.Builder
		for i := range total {
			if served[i] {
				want.WriteString(lines(i, i+1))
			}
		}
		require.Equal(t, want.String(), textOf(t, c))
		if state, _ := c.judge(); state == archive.Saved {
			require.Equal(t, lines(0, total), textOf(t, c))
		}
	})
}

func TestAnErrorTextWithinALineDoesNotMakeAReadTheLongerOne(t *testing.T) {
	r := newSpaceRig(t)
	const failure = "failed to create fsnotify watcher: too many open files"
	c := &capture{source: endedAt(10)}
	for _, served := range []string{lines(0, 2)[:70], lines(0, 2)} {
		require.NoError(t, c.absorb(withoutErrorText(r.follow(served+failure, endUnchecked, 5))))
	}
	assert.Equal(t, lines(0, 2), textOf(t, c))
}

func TestAKubeletsErrorTextIsToldFromALog(t *testing.T) {
	r := newSpaceRig(t)
	for served, want := range map[string]struct {
		text    string
		end     endCheck
		refusal refusal
	}{
		lines(0, 2):       {lines(0, 2), endUnchecked, mayPass},
		"no time\nat all": {"no time\nat all", endUnchecked, mayPass},
		"unable to retrieve container logs for x":         {"", endShort, saidRemoved},
		"an error that no release has sent yet":           {"", endShort, mayPass},
		lines(0, 2) + "failed to create fsnotify watcher": {lines(0, 2), endShort, mayPass},
		lines(0, 1)[:31] + "failed to read log file":      {lines(0, 1)[:31] + "failed to read log file", endUnchecked, mayPass},
	} {
		got := withoutErrorText(r.read(served, endUnchecked))
		assert.Equal(t, want.text, textOf(t, &capture{best: got}), served)
		assert.Equal(t, want.end, got.end, served)
		assert.Equal(t, want.refusal, got.refusal, served)
	}
}
