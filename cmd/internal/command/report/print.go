package report

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/report"
)

type printer struct {
	w             io.Writer
	format        output.Format
	hasNamespaces bool
	now           time.Time
}

// column is one of a table whose rows are of T.
type column[T any] struct {
	title    string
	cell     func(T) string
	isHidden bool
}

// list writes items in any format.
func list[T output.Named](p printer, items []T, columns []column[T]) error {
	if err := output.SortItems(p.format, items); err != nil {
		return err
	}
	if p.format.Structured() {
		return output.WriteItems(p.w, p.format, slices.Values(items))
	}
	return tabulate(p, items, columns)
}

func tabulate[T any](p printer, items []T, columns []column[T]) error {
	columns = slices.DeleteFunc(columns, func(c column[T]) bool { return c.isHidden })
	table := p.format.Table(mapped(columns, func(c column[T]) string { return c.title })...)
	for _, item := range items {
		table.Row(mapped(columns, func(c column[T]) string { return c.cell(item) })...)
	}
	return table.Write(p.w)
}

func mapped[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

// lineWidth is what a table shows of a failing line, unless it is wide.
const lineWidth = 120

// failure is the failing line, or else the cause. A wide table has both.
func (p printer) failure(cause string, line *archive.FailingLine) string {
	if line == nil {
		return cause
	}
	text := strings.Join(strings.Fields(line.Text), " ")
	if p.format.Wide() {
		return cause + ": " + text
	}
	return archive.Shorten(text, lineWidth)
}

func (p printer) commonest(c report.Commonest) string {
	text := p.failure(c.Cause, c.FailingLine)
	if c.CauseCount > 1 {
		text += " (" + strconv.Itoa(c.CauseCount) + " times)"
	}
	return text
}

func took(seconds int64) string { return duration.HumanDuration(time.Duration(seconds) * time.Second) }
