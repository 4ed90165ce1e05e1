package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// layout says which of a pod's logs to print, and how. Its flags are those of "kubectl logs".
type layout struct {
	finder.LogRequest
	container                         string
	allContainers, timestamps, prefix bool
	// newLines is podlapse's own.
	newLines bool
}

// printer prints the logs of one command.
type printer struct {
	layout
	finder         *finder.Finder
	stdout, stderr io.Writer

	// mu guards all below, and stdout, since logs are followed side by side.
	mu            sync.Mutex
	shown, failed bool
}

// source is one container of one pod.
type source struct {
	pod       *finder.Pod
	container string
}

func (s source) String() string { return "pod/" + s.pod.Name + "/" + s.container }

// succeeded reports whether something was shown, and no read failed.
func (p *printer) succeeded() bool { return p.shown && !p.failed }

func (p *printer) containersOf(pod *finder.Pod) ([]string, error) {
	all, usual := pod.Containers()
	switch {
	case p.allContainers:
		return all, nil
	case p.container == "":
		return usual, nil
	case slices.Contains(all, p.container):
		return []string{p.container}, nil
	}
	return nil, fmt.Errorf("pod %s has no container %q; it has %s", pod.Name, p.container, strings.Join(all, ", "))
}

// maxFollowed bounds the streams that one command holds open.
const maxFollowed = 50

// print takes the logs in order. It follows those of running pods last, side by side.
func (p *printer) print(ctx context.Context, pods []*finder.Pod) error {
	var ended []source
	var followed [][]source
	for _, pod := range pods {
		containers, err := p.containersOf(pod)
		if err != nil && len(pods) == 1 {
			return err
		}
		if err != nil {
			output.Linef(p.stderr, "warning: %v", err)
		}
		isFollowed := p.Follow && pod.Live != nil && !podstate.HasFinished(pod.Live)
		for i, container := range containers {
			next := source{pod, container}
			switch {
			case !isFollowed:
				ended = append(ended, next)
			case i > 0 && !p.allContainers:
				// A step starts when the one before it has ended.
				followed[len(followed)-1] = append(followed[len(followed)-1], next)
			default:
				followed = append(followed, []source{next})
			}
		}
	}
	if len(followed) > maxFollowed {
		return fmt.Errorf("that would follow %d logs at once, and %d is the most; narrow it with -l, -c or --last", len(followed), maxFollowed)
	}
	several := len(ended)+len(slices.Concat(followed...)) > 1
	p.prefix = p.prefix || len(followed) > 1
	p.printEnded(ctx, ended, several)
	var streams sync.WaitGroup
	for _, steps := range followed {
		streams.Go(func() { p.printEach(ctx, steps, several) })
	}
	streams.Wait()
	return ctx.Err()
}

// printEnded reads the next logs while it prints one, since each takes several round trips.
func (p *printer) printEnded(ctx context.Context, sources []source, named bool) {
	if len(sources) < 2 {
		p.printEach(ctx, sources, named)
		return
	}
	next := 0
	for read := range p.readAhead(ctx, sources) {
		p.printOne(ctx, sources[next], <-read, named)
		next++
	}
}

func (p *printer) printEach(ctx context.Context, sources []source, named bool) {
	for _, s := range sources {
		p.printOne(ctx, s, early{}, named)
	}
}

func (p *printer) printOne(ctx context.Context, s source, e early, named bool) {
	if ctx.Err() != nil {
		return
	}
	if named && !p.prefix {
		output.Linef(p.stderr, "==> %s <==", s)
	}
	isWanted, err := p.filterFor(ctx, s)
	if err != nil {
		output.Linef(p.stderr, "%s: no lines can be called new: %s", s, strings.ReplaceAll(err.Error(), "\n", "; "))
		p.note(false, true)
		return
	}
	log, err := p.open(ctx, s, e)
	if err != nil {
		output.Linef(p.stderr, "%s: no log: %s", s, strings.ReplaceAll(err.Error(), "\n", "; "))
		p.note(false, errors.Is(err, finder.ErrUnread))
		return
	}
	err = errors.Join(p.copyLines(log, s, isWanted), log.Close())
	if err != nil && ctx.Err() == nil {
		output.Linef(p.stderr, "error: %s: %v", s, err)
	}
	p.warnOfNode(log, s)
	p.note(true, err != nil || p.mayLackSavedLines(log))
}

// warnOfNode comes after a log's lines, where it is not scrolled away.
func (p *printer) warnOfNode(log *finder.Log, s source) {
	if log.Unread != nil {
		output.Linef(p.stderr, "warning: %s: this is the newest file on its node, since the saved log could not be read: %v", s, log.Unread)
	}
	if log.Doubt != "" {
		output.Linef(p.stderr, "warning: %s: the log may not be whole: %s", s, log.Doubt)
	}
}

// mayLackSavedLines is true of a node's log that stands in for a saved one, unless that is shown to be whole.
func (p *printer) mayLackSavedLines(log *finder.Log) bool {
	return log.Unread != nil && (log.Doubt != "" || !p.IsWhole())
}

func (p *printer) note(shown, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown = p.shown || shown
	p.failed = p.failed || failed
}

// copyLines passes the bytes through, as kubectl does, with or without each line's prefix and time.
func (p *printer) copyLines(log *finder.Log, s source, isWanted lineFilter) error {
	const batch = 32 << 10
	var pending []byte
	var writeErr error
	flush := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		_, err := p.stdout.Write(pending)
		writeErr = cmp.Or(writeErr, err)
		pending = pending[:0]
	}
	err := log.EachLine(p.LogRequest, func(line []byte, idle bool) {
		if isWanted(line) {
			pending = p.appendLine(pending, s, line)
		}
		if idle || len(pending) > batch {
			flush()
		}
	})
	flush()
	return cmp.Or(err, writeErr)
}

func (p *printer) appendLine(to []byte, s source, line []byte) []byte {
	if p.prefix {
		to = fmt.Appendf(to, "[%s] ", s)
	}
	if !p.timestamps {
		_, line, _ = logtext.CutTimestamp(line)
	}
	return append(to, line...)
}
