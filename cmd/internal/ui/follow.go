package ui

import (
	"bytes"
	"cmp"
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
	follow := r.pane.Link.child("follow").With("phase", string(now))
	if find := r.pane.Find; find != nil {
		follow = find.Link.child("follow").With("phase", string(now))
	}
	r.pane.Follow = &follow
}

// followPause is how often a pod is looked at that has no log to follow.
const followPause = 2 * time.Second

// follow sends server-sent events: the lines of a running attempt from one on, and "changed" once the attempt's phase is another.
// It holds one batch of lines at a time. The script connects again if the stream just ends.
func (v *visit) follow(w http.ResponseWriter) {
	f, err := v.newFollower(w)
	if err != nil {
		v.serve(w, func(*visit) (view, error) { return nil, err })
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if f.send("ready", "") != nil {
		return
	}
	for wanted := phase(v.parameter("phase")); phaseOf(f.pod, f.attempt) == wanted; {
		if wanted == running {
			f.sendLines()
			return
		}
		select {
		case <-v.ctx.Done():
			return
		case <-time.After(followPause):
		}
		f.pod, err = v.finder.Named(v.ctx, f.pod.Name, f.pod.UID)
		if err != nil {
			break
		}
	}
	_ = f.send("changed", "") // The browser has left otherwise.
}

// follower is one stream of events.
type follower struct {
	*visit
	to      http.ResponseWriter
	pod     *finder.Pod
	attempt finder.Attempt
	// from is the last line that the page has, and number is what the page calls it. Both are zero if it has none.
	from   instant
	number int
	maker  lineMaker
	batch  []logLine
}

func (v *visit) newFollower(w http.ResponseWriter) (_ *follower, err error) {
	if !archive.ValidName(v.name) || v.checkNamespace() != nil || v.Cluster == nil {
		return nil, errNoSuchPage
	}
	f := &follower{visit: v, to: w}
	f.pod, err = v.finder.Named(v.ctx, v.name, types.UID(v.parameter("uid")))
	if err != nil {
		return nil, err
	}
	f.attempt, err = v.attemptOf(f.pod, f.pod.Outline())
	if err != nil {
		return nil, err
	}
	last, err := v.place()
	if err != nil {
		return nil, err
	}
	f.from = last.instant
	f.number = last.first
	f.maker.log = v.newReading(f.pod, f.pod.Outline(), f.attempt).pane.Link
	find, err := v.finding(f.maker.log)
	if find != nil {
		f.maker.expression = find.expression
	}
	return f, err
}

// sendLines starts with the page's last line, which may have grown since.
func (f *follower) sendLines() {
	request := finder.LogRequest{Attempt: f.attempt.Number, Follow: true, Tail: -1, Since: f.from.At.Truncate(time.Second)}
	log, err := f.logFinder().OpenLog(f.ctx, f.pod, f.attempt.Container, request)
	if err != nil {
		_ = f.send("fault", output.Safe(f.logProblemOf(err).Title)) // The script connects again.
		return
	}
	defer log.Close()
	const mostInBatch = 50
	// The script connects again after a read that fails, too.
	_ = logtext.EachLine(log, 1, func(line logtext.Line, idle bool) bool {
		f.add(line)
		if len(f.batch) == 0 || !idle && len(f.batch) < mostInBatch {
			return true
		}
		return f.flush() == nil
	})
}

// add passes over the lines that the page has, and over a kubelet's error texts, which have no time.
func (f *follower) add(line logtext.Line) {
	if line.At.IsZero() {
		return
	}
	missing := ""
	switch here := f.maker.last.next(line.At); {
	case f.from.At.IsZero():
		f.number++
	case here.At.Equal(f.from.At) && here.Nth == f.from.Nth:
		f.from = instant{}
	case !here.At.After(f.from.At):
		f.maker.last = here
		return
	default:
		missing = "Lines may be missing here, where its node has rotated the log"
		f.from = instant{}
		f.number++
	}
	line.Number = f.number
	shown := f.maker.make(line)
	shown.Missing = missing
	f.batch = append(f.batch, shown)
}

func (f *follower) flush() error {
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
