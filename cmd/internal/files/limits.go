package files

import (
	"fmt"
	"io"
)

const (
	// MaxFileBytes limits one file or stdin. A dump of 150,000 pods takes 1 to
	// 3 GB, and twice that in UTF-16.
	MaxFileBytes int64 = 8 << 30

	// MaxObjectBytes limits the text, as UTF-8, of one object or of a document
	// that cannot be split into items: a list inside a list, or a YAML list in
	// flow style. The API server accepts no object over 3 MiB.
	MaxObjectBytes = 8 << 20

	// MaxDepth limits how deeply mappings and sequences nest in a document.
	MaxDepth = 200

	// MaxAliasBytes limits what YAML aliases add to one object, and what the
	// anchors of one document hold.
	MaxAliasBytes = 16 << 20

	// MaxAliasRatio limits what aliases add to a whole file: MaxAliasBytes, and
	// this many bytes for each byte of YAML read so far.
	MaxAliasRatio = 256
)

var (
	errFileSize   = fmt.Errorf("the file is over the size limit of %d GiB; split it, for example by namespace", MaxFileBytes>>30)
	errObjectSize = fmt.Errorf("the text from here on is over the size limit of %d MiB for one object", MaxObjectBytes>>20)
	errDepth      = fmt.Errorf("the nesting is over the depth limit of %d levels", MaxDepth)
	errAliasSize  = fmt.Errorf("anchors and aliases expand beyond the limit of %d MiB", MaxAliasBytes>>20)
	errAliasRatio = fmt.Errorf("aliases expand the file beyond the limit of %d times its size", MaxAliasRatio)
)

// cappedReader fails where io.LimitReader would pretend that the input ended.
type cappedReader struct {
	in      io.Reader
	left    int64
	tooLong error
}

func (r *cappedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if r.left -= int64(n); r.left < 0 {
		return 0, r.tooLong
	}
	return n, err
}
