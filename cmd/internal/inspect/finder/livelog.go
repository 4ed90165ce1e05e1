package finder

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/kube"
)

// checkStarted fails only where it can say why a container has no log.
func (f *Finder) checkStarted(ctx context.Context, pod *corev1.Pod, container string) error {
	status := podstate.StatusOf(podstate.Statuses(pod), container)
	attempts := podstate.Attempts(status)
	if len(attempts) > 0 {
		if end := attempts[len(attempts)-1].End; end == nil || !podstate.CouldNotStart(end.Reason) {
			return nil
		}
	} else if pod.Status.Phase != corev1.PodPending && (status == nil || status.State.Waiting == nil) {
		return nil
	}
	record, _, _ := f.describeLivePod(ctx, pod) // Without its Events, the cause may say less.
	if record.Cause == "" {
		return nil
	}
	return neverStarted(record.Cause)
}

// liveIsPrevious says how to ask a kubelet for the attempt that is wanted.
func (r LogRequest) liveIsPrevious(pod *corev1.Pod, container string) (bool, error) {
	if r.Attempt == 0 {
		return r.Previous, nil
	}
	served := podstate.Attempts(podstate.StatusOf(podstate.Statuses(pod), container))
	i := slices.IndexFunc(served, func(a podstate.Attempt) bool { return a.Restart+1 == r.Attempt })
	if i < 0 {
		return false, notServed(r.Attempt)
	}
	return i < len(served)-1, nil
}

func notServed(attempt int32) error {
	return fmt.Errorf("its node does not serve attempt %d", attempt)
}

func (f *Finder) openLive(ctx context.Context, pod *Pod, container string, r LogRequest) (*Log, error) {
	if pod.Live.Spec.NodeName == "" {
		return nil, errors.New("the pod has no node")
	}
	previous, err := r.liveIsPrevious(pod.Live, container)
	if err != nil {
		return nil, err
	}
	options := corev1.PodLogOptions{Container: container, Previous: previous, Follow: r.Follow}
	if r.Tail >= 0 {
		options.TailLines = new(int64(r.Tail))
	}
	if !r.Since.IsZero() {
		options.SinceTime = new(metav1.NewTime(r.Since))
	}
	open := f.openOnNode
	if r.Attempt != 0 && !podstate.HasFinished(pod.Live) {
		open = f.openSameAttempt
	}
	opened, err := open(ctx, pod.Live, options)
	if err != nil {
		return nil, err
	}
	log := &Log{Reader: opened.Reader, Closer: opened.Closer}
	if r.IsWhole() {
		log.Doubt = opened.startDoubt(startOf(pod.Live, container, previous))
	}
	return log, nil
}

// liveLog is what a node has begun to send.
type liveLog struct {
	io.Reader
	io.Closer
	// start holds the first bytes, until Reader is read.
	start []byte
}

// firstTime is zero for an empty log.
func (l *liveLog) firstTime() time.Time {
	at, _ := logtext.CutTime(l.start)
	return at
}

// openOnNode asks for timestamps, by which a log is told from a kubelet's error text.
func (f *Finder) openOnNode(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions) (*liveLog, error) {
	options.Timestamps = true
	body, err := f.askNode(ctx, pod.Name, &options)
	if kube.LogNotServed(err) && !errors.Is(err, ErrNode) {
		return nil, err
	}
	if err != nil {
		return nil, unread(err)
	}
	lines := bufio.NewReader(body)
	// A kubelet's lines are longer than this, so a followed log waits for no second one. A shorter log is no fault.
	start, err := lines.Peek(len("2006-01-02T15:04:05.000000000Z"))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(unread(err), body.Close())
	}
	start, _ = lines.Peek(max(len(start), min(lines.Buffered(), 200)))
	if _, _, ok := logtext.CutTimestamp(start); !ok && len(start) > 0 {
		return nil, errors.Join(fmt.Errorf("its node says %q", start), body.Close())
	}
	return &liveLog{Reader: lines, Closer: body, start: start}, nil
}

// startDoubt goes by the first bytes of a log, since a kubelet serves only the newest file and gives no sign of the others.
func (l *liveLog) startDoubt(startedAt time.Time) string {
	if len(l.start) == 0 {
		return podstate.NoLineDoubt
	}
	return podstate.StartDoubt(l.firstTime(), startedAt)
}

// startOf is zero for an attempt that the status does not name.
func startOf(pod *corev1.Pod, container string, previous bool) time.Time {
	served := podstate.Attempts(podstate.StatusOf(podstate.Statuses(pod), container))
	switch {
	case len(served) == 0:
		return time.Time{}
	case previous:
		return served[0].StartedAt
	}
	return served[len(served)-1].StartedAt
}
