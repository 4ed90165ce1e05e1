package logtext

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALiteralIsFoundWhereBytesIndexFindsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := func(n int) (text []byte) {
		for range n {
			text = append(text, "aaaabbc"[random.IntN(7)])
		}
		return text
	}
	for range 20_000 {
		literal := letters(1 + random.IntN(7))
		text := letters(random.IntN(300))
		require.Equal(t, bytes.Index(text, literal), finderFor(literal, text).index(text), "%s in %s", literal, text)
	}
}
