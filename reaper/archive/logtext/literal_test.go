package logtext

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode"
	"unicode/utf8"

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

func TestEightBytesAtOnceAreAsOneAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		text := make([]byte, random.IntN(30))
		lowered := make([]byte, len(text))
		unprintable := len(text)
		for i := range text {
			text[i] = byte(random.IntN(256))
			lowered[i] = text[i]
			if text[i] < utf8.RuneSelf {
				lowered[i] = byte(unicode.ToLower(rune(text[i])))
			}
			if text[i] < ' ' {
				unprintable = min(unprintable, i)
			}
		}
		require.Equal(t, lowered, lower(make([]byte, len(text)), text))
		require.Equal(t, unprintable, nextUnprintable(text, 0), "%q", text)
	}
}
