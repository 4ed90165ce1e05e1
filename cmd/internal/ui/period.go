package ui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/report"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	day        = 24 * time.Hour
	usualSince = "7d"
	maxBars    = 31
)

// steps are the lengths that a chart's bars have, if the period is a multiple of them.
var steps = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, day, 7 * day, 30 * day}

// period is the time that a page covers. It is that of a command with the same --since and --until.
type period struct {
	Since, Until time.Time
	bars         int
	here         link
	// IsPast says that the address has given the end.
	IsPast  bool
	Choices []choice
}

func (v *visit) period() (*period, error) {
	typed := cmp.Or(v.parameter("since"), usualSince)
	since, err := stamp.ParseDuration(typed)
	if err != nil {
		return nil, mistakef("since: %w", err)
	}
	length, finite := since.Finite()
	i := slices.IndexFunc(steps, func(step time.Duration) bool { return length <= maxBars*step })
	if !finite || length < time.Minute || i < 0 {
		return nil, mistakef("since: give a length from 1m to %dd", maxBars*steps[len(steps)-1]/day)
	}
	p := &period{bars: int((length + steps[i] - 1) / steps[i]), here: v.here, IsPast: v.parameter("until") != ""}
	// The archive has whole seconds.
	p.Until = v.now.Truncate(time.Second).Add(time.Second)
	if p.IsPast {
		// An unescaped plus sign arrives as a space.
		p.Until, err = time.Parse(time.RFC3339, strings.ReplaceAll(v.parameter("until"), " ", "+"))
		if err != nil {
			return nil, mistakef("until: write a time with its zone, such as 2030-01-31T12:00:00Z")
		}
	}
	p.Since = p.Until.Add(-length)
	for _, since := range []string{"24h", usualSince, "30d"} {
		p.Choices = append(p.Choices, choice{Text: since, Link: p.ending("", since), Current: since == typed && !p.IsPast})
	}
	return p, nil
}

func (p *period) ending(until, since string) link {
	return p.here.With("since", since).With("until", until).With("page", "")
}

func (p *period) length() time.Duration { return p.Until.Sub(p.Since) }

func (p *period) step() time.Duration { return p.length() / time.Duration(p.bars) }

// flags give a command the same period.
func (p *period) flags() []string {
	if p.IsPast {
		return []string{"--since=" + p.Since.UTC().Format(time.RFC3339), "--until=" + p.Until.UTC().Format(time.RFC3339)}
	}
	return []string{"--since=" + cmp.Or(p.here.Get("since"), usualSince)}
}

// report is empty, and not nil, after an error.
func (v *visit) report(p *period, q api.Query) (*report.Report, error) {
	client, err := v.finder.Archive()
	if err != nil {
		return &report.Report{}, err
	}
	q.Namespace = v.namespace
	q.Since = p.Since
	q.Until = p.Until
	q.Periods = p.bars
	found, err := client.Report(v.ctx, q)
	if err != nil {
		return &report.Report{}, err
	}
	v.warnings.add(found.StoppedShort, api.Unreadable(found.Unreadable))
	return found, nil
}
