package output

import (
	"bufio"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"
)

const columnGap = 3

// Table aligns rows as kubectl does. An empty cell shows as "-".
type Table struct {
	rows   [][]string
	widths []int
}

// NewTable starts a table with its header.
func NewTable(header ...string) *Table {
	t := &Table{widths: make([]int, len(header))}
	t.Row(header...)
	return t
}

// Row adds one cell for each column.
func (t *Table) Row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(Safe(cell), "-")
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Write prints nothing for a table that has only its header.
func (t *Table) Write(w io.Writer) error {
	if len(t.rows) == 1 {
		return nil
	}
	out := bufio.NewWriter(w)
	for _, row := range t.rows {
		for i, cell := range row {
			padding := "\n"
			if i < len(row)-1 {
				padding = strings.Repeat(" ", t.widths[i]-utf8.RuneCountInString(cell)+columnGap)
			}
			_, _ = out.WriteString(cell + padding) // Flush reports the error.
		}
	}
	return out.Flush()
}
