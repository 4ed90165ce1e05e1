package logtext

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"
)

// shapes are formats of a line, which take three numbers.
var shapes = map[string]string{
	"plain":    stampOfALine + "compiled example.com/shop/package%03d in %4d ms, output %016x\n",
	"CRLF":     stampOfALine + "compiled example.com/shop/package%03d in %4d ms, output %016x\r\n",
	"coloured": stampOfALine + "\x1b[1;32mcompiled\x1b[0m example.com/shop/\x1b[1mpackage%03d\x1b[0m in %4d ms, output %016x\n",
	"dense": stampOfALine + "\x1b[2m12:00\x1b[0m \x1b[38;5;10mINF\x1b[0m " +
		"\x1b[36mat=\x1b[0mpackage%03d \x1b[36mms=\x1b[0m%d \x1b[36mid=\x1b[0m%016x\n",
	"links":    stampOfALine + "compiled \x1b]8;;https://example.com/shop\x1b\\package%03d\x1b]8;;\x1b\\ in %4d ms, output %016x\n",
	"one bar":  "\r\x1b[Kpackage%03d |#####     | %4d ms, output %016x",
	"one line": "compiled example.com/shop/package%03d in %4d ms, output %016x; ",
}

func BenchmarkSearch(b *testing.B) {
	for name, format := range shapes {
		var text, packed bytes.Buffer
		for random := rand.New(rand.NewPCG(1, 1)); text.Len() < 1<<20; {
			fmt.Fprintf(&text, format, random.IntN(400), random.IntN(9000), random.Uint64())
		}
		compressor := gzip.NewWriter(&packed)
		_, err := compressor.Write(text.Bytes())
		require.NoError(b, err)
		require.NoError(b, compressor.Close())
		matcher, err := NewMatcher(Grep{Pattern: "package123"})
		require.NoError(b, err)

		b.Run(name+"/bare", func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			var unpacker gzip.Reader
			chunk := make([]byte, chunkBytes)
			for b.Loop() {
				for err := unpacker.Reset(bytes.NewReader(packed.Bytes())); err == nil; {
					var n int
					n, err = unpacker.Read(chunk)
					bytes.Count(chunk[:n], []byte("package123"))
				}
			}
		})
		b.Run(name+"/search", func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				_, err := matcher.Search(b.Context(), bytes.NewReader(packed.Bytes()), &Found{})
				require.NoError(b, err)
			}
		})
	}
}
