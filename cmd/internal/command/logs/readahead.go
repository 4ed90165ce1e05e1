package logs

import (
	"bytes"
	"context"
	"io"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
)

const (
	// logsAhead is how many logs are read before their turn. The archiver lets one user download 16 at once.
	logsAhead = 15
	// smallLog is the most that is read of each. A stream that waited for its turn could be cut off, so a longer log is opened again then.
	smallLog = 1 << 20
)

// early is a log that was read before its turn.
type early struct {
	// log is nil after an error, and for one that is not small.
	log *finder.Log
	err error
	// notices wait for the log's turn too.
	notices []finder.Notice
}

// readAhead returns, for each source in order, a channel that brings its log. It stops when ctx ends.
func (p *printer) readAhead(ctx context.Context, sources []source) <-chan chan early {
	turns := make(chan chan early, logsAhead-1)
	go func() {
		defer close(turns)
		for _, s := range sources {
			read := make(chan early, 1)
			select {
			case turns <- read:
				go func() { read <- p.readEarly(ctx, s) }()
			case <-ctx.Done():
				return
			}
		}
	}()
	return turns
}

func (p *printer) readEarly(ctx context.Context, s source) (e early) {
	if s.isKnownToBeLarge() {
		return early{}
	}
	f := p.finder.Telling(func(notice finder.Notice) { e.notices = append(e.notices, notice) })
	log, err := f.OpenLog(ctx, new(*s.pod), s.container, p.LogRequest)
	if err != nil {
		e.err = err
		return e
	}
	text, err := io.ReadAll(io.LimitReader(log, smallLog))
	_ = log.Close() // It was only read.
	if err != nil || len(text) == smallLog {
		return early{}
	}
	e.log = log
	e.log.Reader = bytes.NewReader(text)
	e.log.Closer = io.NopCloser(nil)
	return e
}

func (s source) isKnownToBeLarge() bool {
	if s.pod.Record == nil {
		return false
	}
	last, _ := s.pod.Record.Log(s.container, false)
	return last.Size >= smallLog
}

// open gives the log that was read early, or else opens it now.
func (p *printer) open(ctx context.Context, s source, e early) (*finder.Log, error) {
	if e.log == nil && e.err == nil {
		// Streams that run side by side must not share what OpenLog notes.
		return p.finder.OpenLog(ctx, new(*s.pod), s.container, p.LogRequest)
	}
	for _, notice := range e.notices {
		if p.finder.Tell != nil {
			p.finder.Tell(notice)
		}
	}
	return e.log, e.err
}
