// Package logs prints pods' logs, from the live pod or else from the archive.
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

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// Options are those of "kubectl logs".
type Options struct {
	finder.LogRequest
	Container, Selector               string
	AllContainers, Timestamps, Prefix bool
	// AllPods takes the pods of earlier owners of a name too, and Last only the newest run or pod.
	AllPods, Last bool
	// UID is a pod's or an owner's.
	UID types.UID
}

// Printer prints the logs of one command.
type Printer struct {
	Options
	*finder.Finder
	Stdout io.Writer

	// mu guards all below, and Stdout, since logs are followed side by side.
	mu            sync.Mutex
	shown, failed bool
}

// source is one container of one pod.
type source struct {
	pod       *finder.Pod
	container string
}

func (s source) String() string { return "pod/" + s.pod.Name + "/" + s.container }

// Succeeded reports whether something was shown, and no read failed.
func (p *Printer) Succeeded() bool { return p.shown && !p.failed }

func (p *Printer) containersOf(pod *finder.Pod) ([]string, error) {
	all, usual := pod.Containers()
	switch {
	case p.AllContainers:
		return all, nil
	case p.Container == "":
		return usual, nil
	case slices.Contains(all, p.Container):
		return []string{p.Container}, nil
	}
	return nil, fmt.Errorf("pod %s has no container %q; it has %s", pod.Name, p.Container, strings.Join(all, ", "))
}

// maxFollowed bounds the streams that one command holds open.
const maxFollowed = 50

// print takes the logs in order. It follows those of running pods last, side by side.
func (p *Printer) print(ctx context.Context, pods ...*finder.Pod) error {
	var ended []source
	var followed [][]source
	for _, pod := range pods {
		containers, err := p.containersOf(pod)
		if err != nil && len(pods) == 1 {
			return err
		}
		if err != nil {
			output.Linef(p.Stderr, "warning: %v", err)
		}
		isFollowed := p.Follow && pod.Live != nil && !podstate.HasFinished(pod.Live)
		for i, container := range containers {
			next := source{pod, container}
			switch {
			case !isFollowed:
				ended = append(ended, next)
			case i > 0 && !p.AllContainers:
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
	p.Prefix = p.Prefix || p.AllPods || len(followed) > 1
	p.printEach(ctx, ended, several)
	var streams sync.WaitGroup
	for _, steps := range followed {
		streams.Go(func() { p.printEach(ctx, steps, several) })
	}
	streams.Wait()
	return ctx.Err()
}

func (p *Printer) printEach(ctx context.Context, sources []source, named bool) {
	for _, s := range sources {
		if ctx.Err() != nil {
			return
		}
		if named && !p.Prefix {
			output.Linef(p.Stderr, "==> %s <==", s)
		}
		// Streams that run side by side must not share what OpenLog notes.
		log, err := p.OpenLog(ctx, new(*s.pod), s.container, p.LogRequest)
		if err != nil {
			output.Linef(p.Stderr, "%s: no log: %s", s, strings.ReplaceAll(err.Error(), "\n", "; "))
			p.note(false, errors.Is(err, finder.ErrUnread))
			continue
		}
		err = errors.Join(p.copyLines(log, s), log.Close())
		if err != nil && ctx.Err() == nil {
			output.Linef(p.Stderr, "error: %s: %v", s, err)
		}
		p.warnOfNode(log, s)
		p.note(true, err != nil || p.mayLackSavedLines(log))
	}
}

// warnOfNode comes after a log's lines, where it is not scrolled away.
func (p *Printer) warnOfNode(log *finder.Log, s source) {
	if log.Unread != nil {
		output.Linef(p.Stderr, "warning: %s: this is the newest file on its node, since the saved log could not be read: %v", s, log.Unread)
	}
	if log.Doubt != "" {
		output.Linef(p.Stderr, "warning: %s: the log may not be whole: %s", s, log.Doubt)
	}
}

// mayLackSavedLines is true of a node's log that stands in for a saved one, unless that is shown to be whole.
func (p *Printer) mayLackSavedLines(log *finder.Log) bool {
	return log.Unread != nil && (log.Doubt != "" || !p.IsWhole())
}

func (p *Printer) note(shown, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown = p.shown || shown
	p.failed = p.failed || failed
}

// copyLines passes the bytes through, as kubectl does, with or without each line's prefix and time.
func (p *Printer) copyLines(log *finder.Log, s source) error {
	const batch = 32 << 10
	var pending []byte
	var writeErr error
	flush := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		_, err := p.Stdout.Write(pending)
		writeErr = cmp.Or(writeErr, err)
		pending = pending[:0]
	}
	err := log.EachLine(p.LogRequest, func(line []byte, idle bool) {
		if p.Prefix {
			pending = fmt.Appendf(pending, "[%s] ", s)
		}
		if !p.Timestamps {
			_, line, _ = logtext.CutTimestamp(line)
		}
		pending = append(pending, line...)
		if idle || len(pending) > batch {
			flush()
		}
	})
	flush()
	return cmp.Or(err, writeErr)
}
