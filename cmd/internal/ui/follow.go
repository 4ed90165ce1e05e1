package ui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// phase is where an attempt stands, as far as a page has to wait for it.
type phase string

const (
	// starting is for a container that has had no attempt, and restarting for a last one that has ended in a pod that goes on.
	starting   phase = "starting"
	running    phase = "running"
	restarting phase = "restarting"
	over       phase = "over"
)

func phaseOf(pod *finder.Pod, shown finder.Attempt) phase {
	if pod.Live == nil || podstate.HasFinished(pod.Live) || podstate.IsOnLostNode(pod.Live) || shown.Previous {
		return over
	}
	attempts := podstate.Attempts(podstate.StatusOf(podstate.Statuses(pod.Live), shown.Container))
	if len(attempts) == 0 {
		return starting
	}
	switch last := attempts[len(attempts)-1]; {
	case cmp.Or(shown.Number, last.Number()) != last.Number():
		return over
	case last.End == nil:
		return running
	}
	return restarting
}

// addFollow is for a pane that shows all lines of an attempt that is not over.
func (r *logReading) addFollow(now phase, readErr error) {
	if now == over || r.pane.Only != "" || now == running && readErr != nil {
		return
	}
	shown := r.pane.Link
	if r.pane.Find != nil {
		shown = r.pane.Find.Link
	}
	r.pane.Follow = new(shown.child("follow").With("phase", string(now)))
}

// followPause is how often a followed pod is looked at.
const followPause = 2 * time.Second

// follow sends server-sent events: the lines of a running attempt from one on, "changed" once the attempt's phase is another,
// and "gone" if nothing is left of the pod. It holds one batch of lines at a time. The script connects again if the stream just ends.
func (v *visit) follow(w http.ResponseWriter) {
	f := &follower{visit: v, to: w}
	err := f.begin()
	if err != nil && (f.pod != nil || !errors.Is(err, finder.ErrNotFound) || errors.Is(err, errNoSuchPage)) {
		v.serve(w, func(*visit) (view, error) { return nil, err })
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if f.send("ready", "") != nil {
		return
	}
	wanted := phase(v.parameter("phase"))
	for err == nil && wanted != running && phaseOf(f.pod, f.attempt) == wanted {
		if !outlasts(v.ctx, followPause) {
			return
		}
		f.pod, err = v.finder.Named(v.ctx, f.pod.Name, f.pod.UID)
	}
	// An event cannot be sent only if the browser has left.
	switch {
	case errors.Is(err, finder.ErrNotFound):
		_ = f.send("gone", "")
	case err != nil:
	case wanted != running:
		_ = f.send("changed", "")
	case phaseOf(f.pod, f.attempt) == running:
		f.sendLines(true)
	default:
		f.sendLines(false)
		_ = f.send("changed", "")
	}
}

// follower is one stream of events.
type follower struct {
	*visit
	to      http.ResponseWriter
	pod     *finder.Pod
	attempt finder.Attempt
	seam    seam
	maker   lineMaker
	batch   []logLine
}

func (f *follower) begin() (err error) {
	if !archive.ValidName(f.name) || f.checkNamespace() != nil || f.Cluster == nil {
		return errNoSuchPage
	}
	f.pod, err = f.finder.Named(f.ctx, f.name, types.UID(f.parameter("uid")))
	if err != nil {
		return err
	}
	f.attempt, err = f.attemptOf(f.pod, f.pod.Outline())
	if err != nil {
		return err
	}
	last, err := f.place()
	if err != nil {
		return err
	}
	f.seam = seam{last: last.instant, number: last.first}
	f.maker.log = f.newReading(f.pod, f.pod.Outline(), f.attempt).pane.Link
	find, err := f.finding(f.maker.log)
	if find != nil {
		f.maker.expression = find.expression
	}
	return err
}

// sendLines starts with the page's last line, which may have grown since.
func (f *follower) sendLines(goesOn bool) {
	request := finder.LogRequest{Attempt: f.attempt.Number, Follow: goesOn, Tail: -1, Since: f.seam.since()}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	if goesOn {
		go f.watchAttempt(ctx, cancel)
	}
	log, err := f.logFinder().OpenLog(ctx, f.pod, f.attempt.Container, request)
	if err != nil {
		_ = f.send("fault", output.Safe(f.logProblemOf(err).Title)) // The script connects again.
		return
	}
	defer log.Close()
	const mostInBatch = 50
	// The script connects again after a read that fails, too.
	_ = logtext.EachLine(log, 1, func(line logtext.Line, idle bool) bool {
		f.add(f.seam.pass(line))
		return !idle && len(f.batch) < mostInBatch || f.flush() == nil
	})
	if ctx.Err() == nil {
		f.add(f.seam.release())
	}
	_ = f.flush() // As above.
}

// watchAttempt ends a stream whose attempt has stopped, which a node that is lost does not do.
func (f *follower) watchAttempt(ctx context.Context, endStream func()) {
	for outlasts(ctx, followPause) {
		pod, err := f.finder.Named(ctx, f.pod.Name, f.pod.UID)
		if err == nil && phaseOf(pod, f.attempt) != running {
			endStream()
		}
	}
}

// outlasts waits, and reports whether ctx has not ended meanwhile.
func outlasts(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (f *follower) add(lines []logtext.Line, afterGap bool) {
	for i, line := range lines {
		if f.maker.last.At.IsZero() {
			f.maker.last = f.seam.before
		}
		shown := f.maker.make(line)
		if afterGap && i == 0 {
			shown.Missing = "Lines may be missing here, where its node has rotated the log"
		}
		f.batch = append(f.batch, shown)
	}
}

func (f *follower) flush() error {
	if len(f.batch) == 0 {
		return nil
	}
	var lines bytes.Buffer
	err := f.templates.ExecuteTemplate(&lines, "lines", f.batch)
	clear(f.batch)
	f.batch = f.batch[:0]
	if err != nil {
		return err
	}
	return f.send("lines", output.SafeText(lines.String()))
}

// send takes data that has no carriage return.
func (f *follower) send(event, data string) error {
	connection := http.NewResponseController(f.to)
	_ = connection.SetWriteDeadline(time.Now().Add(sendTime)) // Without it, a browser that has stopped reading is waited for.
	_, err := fmt.Fprintf(f.to, "event: %s\ndata: %s\n\n", event, strings.ReplaceAll(data, "\n", "\ndata: "))
	return cmp.Or(err, connection.Flush())
}
