package explain

import (
	"fmt"
	"strconv"
	"strings"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
)

// printExcerpt marks the failing line, which may be nil, and each gap between the lines.
func (p printer) printExcerpt(excerpt []archive.Line, failing *archive.Line) {
	if len(excerpt) == 0 {
		return
	}
	width := len(strconv.Itoa(excerpt[len(excerpt)-1].Number))
	for i, line := range excerpt {
		if i > 0 && line.Number > excerpt[i-1].Number+1 {
			fmt.Fprintf(p.w, "  %*s\n", width, "...")
		}
		margin := " "
		if failing != nil && failing.Number == line.Number {
			margin = ">"
		}
		row := fmt.Sprintf("%s %*d  %s", margin, width, line.Number, output.SafeText(line.Text))
		fmt.Fprintln(p.w, strings.TrimRight(row, " "))
	}
}
