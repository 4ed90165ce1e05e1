package failing

import (
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// FindInPacked is Find for a stored log.
func FindInPacked(gzipped io.Reader) (Finding, error) {
	text, _ := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(text)
	if err := text.Reset(gzipped); err != nil {
		return Finding{}, err
	}
	return Find(text)
}
