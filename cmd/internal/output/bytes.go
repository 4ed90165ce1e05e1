package output

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Bytes returns "1.5 MiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Copies returns "1 copy" or "2 copies".
func Copies(n int) string {
	if n == 1 {
		return "1 copy"
	}
	return fmt.Sprintf("%d copies", n)
}
