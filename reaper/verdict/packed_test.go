package verdict

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// An owner reference's name and UID can hold any bytes, and any number of them.
func TestPackedTextsComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var texts [parts]string
		for i := range texts {
			times := rapid.SampledFrom([]int{0, 1, 2, 119, 120, 16375, 16376}).Draw(t, "times")
			texts[i] = strings.Repeat(string(rapid.SliceOfN(rapid.Byte(), 1, 3).Draw(t, "text")), times)
			if i > 0 && seldom(t, "repeats") {
				texts[i] = oneOf(t, "earlier", texts[:i]...)
			}
		}
		p := pack(&texts)
		for at := range parts {
			require.Equal(t, texts[at], p.get(at))
		}
	})
}
