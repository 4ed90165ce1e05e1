package agent

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/archive"
)

// printNoise prints about that many MiB of lines that hardly compress.
func (f *files) printNoise(mib int) string {
	lines := make([]string, mib<<10)
	for i := range lines {
		for range 38 {
			lines[i] += rand.Text()
		}
	}
	return f.print(lines...)
}

func TestWhatTheSpoolCutComesFromTheNodeAgain(t *testing.T) {
	for name, test := range map[string]struct {
		// The spool keeps some 4 MiB of each end. The log has two rotated files and a current one.
		mibs    [3]int
		removed int
		// lostMiB is negative for a log that is whole.
		lostMiB int
	}{
		"the node has it all":                  {mibs: [3]int{6, 6, 6}, lostMiB: -1},
		"the node has what follows the start":  {mibs: [3]int{2, 8, 8}, removed: 1, lostMiB: -1},
		"the node has more of the end":         {mibs: [3]int{8, 5, 5}, removed: 1, lostMiB: 6},
		"the node has less of it than we have": {mibs: [3]int{8, 9, 1}, removed: 2, lostMiB: 12},
	} {
		t.Run(name, func(t *testing.T) {
			r := rigOf(t, func(r *rig) { r.config.SpoolBytes = 6 << 20 })
			f := r.start(0)
			var want string
			for i, mib := range test.mibs {
				if i > 0 {
					f.rotate()
				}
				want += f.printNoise(mib)
				r.step()
			}
			for _, path := range f.rotated[:test.removed] {
				require.NoError(t, os.Remove(path))
			}
			got := r.finish(0)[0]
			require.True(t, r.pod.attempts[0].text.Content().Squeezed)
			assert.NoDirExists(t, r.agent.mender.dir)
			if test.lostMiB < 0 {
				assert.Equal(t, archive.Saved, got.State, got.Cause)
				assert.Zero(t, strings.Compare(want, got.text))
				return
			}
			assert.Equal(t, archive.Partial, got.State)
			assert.Contains(t, got.Cause, "missing from its middle, since the agent's spool was full")
			assert.Less(t, got.Omitted, int64(test.lostMiB)<<20)
			assert.Len(t, want, int(got.Size+got.Omitted))
			gap := 0
			for got.text[gap] == want[gap] {
				gap++
			}
			assert.True(t, strings.HasSuffix(want, got.text[gap:]), "it has one gap, and all else once")
		})
	}
}

func TestAFileThatWasEmptiedSinceDoesNotTakeThePlaceOfTheSpoolsEnd(t *testing.T) {
	r := rigOf(t, func(r *rig) { r.config.SpoolBytes = 3 << 20 })
	f := r.start(0)
	f.printNoise(8)
	f.rotate()
	end := f.print("the cause")
	r.exit(0)
	r.step()
	r.step()
	f.truncate(0)
	got := r.finish(0)[0]
	assert.Equal(t, archive.Partial, got.State)
	assert.True(t, strings.HasSuffix(got.text, end))
}
