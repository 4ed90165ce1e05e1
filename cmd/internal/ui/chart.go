package ui

import (
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

// chart is the runs of each part of a period. Its lengths are shares of the whole width or height.
type chart struct {
	report.Tally
	Cancelled     int
	PassedOnRetry int
	Bars          []bar
	// Most is the height of the chart, in runs.
	Most int
	Step string
	// Ticks say how long ago it was at even distances. A chart of the past has none, but From and To.
	Ticks    []string
	From, To time.Time
}

type bar struct {
	report.Tally
	From time.Time
	Link link
	// The failures stand on the axis, so that they can be compared.
	X, Width, Middle                     float64
	Top, Height, FailedTop, FailedHeight float64
}

const (
	mostTicks = 7
	// barsHeight leaves room above for the count of failures, and leastHeight lets one failure among many runs show.
	barsHeight  = 0.86
	leastHeight = 0.04
)

// chart is nil if there are no runs.
func (p *period) chart(rows ...*report.Row) *chart {
	c := &chart{Bars: make([]bar, p.bars), Step: shortLength(p.step()), From: p.Since, To: p.Until}
	for _, row := range rows {
		c.Runs += row.Runs
		c.Failures += row.Failures
		c.Cancelled += row.Cancelled
		c.PassedOnRetry += row.PassedOnRetry
		for i, tally := range row.Periods[:min(len(row.Periods), len(c.Bars))] {
			c.Bars[i].Runs += tally.Runs
			c.Bars[i].Failures += tally.Failures
			c.Most = max(c.Most, c.Bars[i].Runs)
		}
	}
	if c.Runs == 0 {
		return nil
	}
	slot := 1 / float64(len(c.Bars))
	for i := range c.Bars {
		b := &c.Bars[i]
		b.From = p.Since.Add(time.Duration(i) * p.step())
		b.Link = p.ending(b.From.Add(p.step()).UTC().Format(time.RFC3339), shortLength(max(p.step(), time.Minute)))
		b.X = (float64(i) + 0.1) * slot
		b.Width = 0.8 * slot
		b.Middle = b.X + b.Width/2
		b.Height = c.heightOf(b.Runs)
		b.Top = 1 - b.Height
		b.FailedHeight = c.heightOf(b.Failures)
		b.FailedTop = 1 - b.FailedHeight
	}
	if !p.IsPast {
		c.Ticks = p.ticks()
	}
	return c
}

// ticks count back from now, so that they are round in every zone. Each falls between two bars.
func (p *period) ticks() (ticks []string) {
	parts := mostTicks
	for p.bars%parts != 0 {
		parts--
	}
	for i := parts; i > 0; i-- {
		ticks = append(ticks, shortLength(p.length()/time.Duration(parts)*time.Duration(i))+" ago")
	}
	return append(ticks, "now")
}

// shortLength is as since takes it.
func shortLength(length time.Duration) string {
	if length%day == 0 {
		return fmt.Sprint(int(length/day), "d")
	}
	return stamp.After(length.Round(time.Second)).String()
}

func (c *chart) heightOf(runs int) float64 {
	if runs == 0 {
		return 0
	}
	return max(barsHeight*float64(runs)/float64(c.Most), leastHeight)
}
