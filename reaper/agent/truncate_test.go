package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"podlapse.io/podlapse/reaper/archive"
)

// However a file is emptied after the agent has first seen a line, the last line is kept, and a text that lacks any is not called saved.
func TestSavedMeansEveryLineAndTheEndIsAlwaysKept(t *testing.T) {
	var saved, declared int
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(rt, t.TempDir())
		defer r.kill()
		f := r.start(0)
		defer func() { require.NoError(rt, f.file.Close()) }()
		want := f.print("first")
		r.step()
		printLines := func(rt *rapid.T) {
			// Lines of one length and text differ only in their times.
			for range rapid.IntRange(1, 3).Draw(rt, "lines") {
				want += f.print(strings.Repeat("x", 100))
			}
		}
		emptied := func(empty func()) func(*rapid.T) {
			return func(rt *rapid.T) {
				if rapid.IntRange(0, 9).Draw(rt, "rarely") == 0 {
					empty()
				}
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"print": printLines, "truncate": emptied(func() { f.truncate(0) }), "replace": emptied(f.replace),
			"look": func(*rapid.T) { r.look() }, "copy": func(*rapid.T) { r.step() }, "kill": func(*rapid.T) { r.restart() },
		})
		last := f.print("last")
		got := r.finish(0)[0]
		require.True(rt, strings.HasSuffix(got.text, last), got.text)
		if got.State == archive.Saved {
			require.Equal(rt, want+last, got.text)
			saved++
		} else {
			declared++
		}
		seen := map[string]bool{}
		for line := range strings.Lines(got.text) {
			require.Contains(rt, want+last, line)
			require.False(rt, seen[line], "a line came twice")
			seen[line] = true
		}
	})
	assert.Positive(t, saved)
	assert.Positive(t, declared)
}

func TestWhatALogThatWasCutOnTheNodeIsCalled(t *testing.T) {
	tell(t, map[string]story{
		"truncated after all had been copied": {func(r *rig, f *files) string {
			text := f.print("copied")
			r.step()
			f.truncate(0)
			return text + f.print("the end")
		}, archive.Unverified, "truncated"},
		"truncated with lines unread": {func(r *rig, f *files) string {
			f.print("seen")
			r.look()
			f.truncate(0)
			return f.print("the end")
		}, archive.Partial, "truncated"},
		"shortened, with its start as it was, and grown back": {func(r *rig, f *files) string {
			kept := f.print("kept")
			info, err := f.file.Stat()
			require.NoError(r.t, err)
			f.print("lost")
			r.look()
			f.truncate(info.Size())
			return kept + f.print("anew", "the end")
		}, archive.Partial, "truncated"},
		"a rotated file that waited its turn": {func(r *rig, f *files) string {
			text := f.print("first")
			f.rotate()
			f.print("lost")
			r.look()
			f.truncate(0)
			return text + f.print("the end")
		}, archive.Partial, "truncated"},
		"truncated after its end had been copied": {func(r *rig, f *files) string {
			text := f.print("all")
			r.exit(0)
			r.step()
			f.truncate(0)
			return text
		}, archive.Saved, ""},
		"replaced": {func(r *rig, f *files) string {
			text := f.print("first")
			r.look()
			f.replace()
			return text + f.print("the end")
		}, archive.Unverified, "log_size_max"},
		"found with a late first line": {func(_ *rig, f *files) string {
			f.passTo(time.Now())
			return f.print("the end")
		}, archive.Unverified, "the agent did not see it begin"},
		"a late first line that a stalled agent saw long after": {func(r *rig, f *files) string {
			r.step()
			f.passTo(time.Now().Add(-time.Minute))
			return f.print("the end")
		}, archive.Unverified, "the agent did not see it begin"},
		"found empty, and not as it was made": {func(_ *rig, f *files) string {
			f.print("lost")
			f.truncate(0)
			return ""
		}, archive.Unverified, "may have been truncated"},
	})
}

func TestATruncationDuringAReadMixesNoTwoFiles(t *testing.T) {
	r := rigOf(t)
	f := r.start(0)
	f.print("old")
	r.look()
	part, err := r.pod.attempts[0].chain.Part(false)
	require.NoError(t, err)
	f.truncate(0)
	end := f.print("new, and longer")
	n, err := part.Read(make([]byte, 100))
	assert.Equal(t, "0 the file has been truncated", fmt.Sprint(n, " ", err))
	assert.Equal(t, end, r.finish(0)[0].text)
}
