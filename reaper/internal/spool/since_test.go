package spool

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func readAll(t require.TestingT, c Content) []byte {
	stream := c.Open()
	defer stream.Close()
	data, err := io.ReadAll(stream)
	require.NoError(t, err)
	return data
}

// The members here are only labels, since a log does not unpack what it is given.
func TestALogThatFollowsAnotherHasItsStartItsEndAndOneGapAtMost(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, s, limits := t.TempDir(), New(1<<30), Halves(6*segmentText)
		source := s.Open("ci", filepath.Join(dir, "source"), limits, Index{})
		follower := s.Open("ci", filepath.Join(dir, "follower"), limits, Index{})
		var sent Position
		members := 0
		for _, burst := range rapid.SliceOfN(rapid.IntRange(1, 20), 1, 6).Draw(rt, "bursts") {
			for range burst {
				members++
				require.NoError(rt, source.Append(fmt.Appendf(nil, "<%d>", members), segmentText/3+1, true))
			}
			content := source.Content()
			added := content.Since(sent)
			data := bytes.NewBuffer(readAll(rt, added))
			for _, segment := range added.Segments() {
				if gap := segment.At - follower.Written(); gap > 0 {
					follower.Skip(gap)
				}
				require.Equal(rt, segment.At, follower.Written())
				require.NoError(rt, follower.Append(data.Next(int(segment.Packed)), segment.Text, segment.EndsLine))
			}
			sent = content.End()
		}
		got, want := follower.Content(), source.Content()
		require.Equal(rt, want.Written(), got.Written())
		require.Equal(rt, want.Omitted > 0, got.Omitted > 0)
		require.True(rt, got.HasEnds())
		require.Equal(rt, got.Text, min(got.HeadText()+got.TailText(), got.Written()), "it has a second gap")
		if want.Omitted == 0 {
			require.Equal(rt, readAll(rt, want), readAll(rt, got))
		}
	})
}
