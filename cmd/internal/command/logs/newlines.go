package logs

import (
	"context"
	"time"

	"podlapse.io/podlapse/cmd/internal/output"
)

// lineFilter takes a line with its time.
type lineFilter func(line []byte) bool

// filterFor says on stderr what a log is compared with.
func (p *printer) filterFor(ctx context.Context, s source) (lineFilter, error) {
	if !p.newLines {
		return func([]byte) bool { return true }, nil
	}
	baseline, err := p.finder.Baseline(ctx, s.pod, s.container, time.Now())
	if err != nil {
		return nil, err
	}
	output.Linef(p.stderr, "%s: only the lines of a kind that %s, which passed, did not print", s, baseline.Run)
	return baseline.IsNew, nil
}
