package kubelet

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/kube"
)

const (
	// idleTimeout ends a read from a node that has stopped answering.
	idleTimeout = time.Minute
	// maxErrorText is more than any text that a kubelet sends in a log's place.
	maxErrorText = 1 << 10
)

var (
	errSilentNode = errors.New("the node did not answer in time")
	errStopping   = errors.New("the archiver was stopped")
)

// transfer is one request of pods/log. It goes through open, copy and result, in that order.
type transfer struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	idle    *watchdog
	pod     string
	follows bool
	// body and text are nil if the request was refused.
	body    io.ReadCloser
	text    *scratch.Text
	err     error
	endedAt time.Time
}

func (r *reader) open(ctx context.Context, pod target, options *corev1.PodLogOptions, limit int64) *transfer {
	t := &transfer{pod: pod.Name, follows: options.Follow}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	// A container that is still running may be silent for as long as it likes.
	t.idle = newWatchdog(func() bool { return options.Follow && pod.isRunning(options.Container) }, func() { t.cancel(errSilentNode) })
	t.body, t.err = r.cluster.OpenLog(t.ctx, pod.PodRef, options)
	if t.err != nil {
		return t
	}
	t.text = r.scratch.NewText(pod.Namespace, limit)
	if options.Follow {
		t.text.PreferDisk()
	}
	return t
}

// copy writes what comes to the scratch space.
func (t *transfer) copy() {
	if t.text != nil {
		t.err = copyLog(t.text, t.body, t.follows, t.idle.feed)
	}
	t.endedAt = time.Now()
}

// result returns a reading whose end has not been checked.
func (t *transfer) result() reading {
	defer t.cancel(nil)
	t.idle.stop()
	if t.text == nil {
		return refused(t.pod, causeOr(t.ctx, t.err))
	}
	defer t.body.Close()
	if t.err != nil {
		return reading{text: t.text, end: endShort, fault: causeOr(t.ctx, t.err).Error()}
	}
	return withoutErrorText(reading{text: t.text, end: endUnchecked})
}

func causeOr(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return err
	case errors.Is(cause, errSilentNode):
		return cause
	}
	return errStopping
}

// refused sorts an answer that was no 200.
func refused(pod string, err error) reading {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case kube.BadRequest(err):
		return reading{refusal: saidNoSuchAttempt, fault: err.Error()}
	case kube.Classify(err) == kube.Absent && status.ErrStatus.Details.Name != pod:
		// The API server names the node, and calls it a pod.
		return reading{refusal: outOfReach, fault: "its node is gone"}
	}
	return reading{fault: err.Error()}
}

var (
	removedTexts = []string{"unable to retrieve container logs", "failed to try resolving symlinks"}
	// midLogTexts are the errors that a kubelet can meet after it has sent some of the log.
	midLogTexts = []string{
		"failed to read log file", "failed to open log file", "failed to create fsnotify watcher", "failed to watch directory",
	}
)

// withoutErrorText takes off the error that a kubelet sends with a 200. That has no timestamp and no newline.
func withoutErrorText(r reading) reading {
	last, err := r.text.LastLine()
	if err != nil {
		return reading{text: r.text, fault: err.Error()}
	}
	startsWith := func(text string) bool { return strings.HasPrefix(last.Start, text) }
	removed := slices.ContainsFunc(removedTexts, startsWith)
	// A virtual kubelet may give no line a timestamp.
	standsOut := !last.Terminated() && (last.Offset == 0 || !r.text.FirstAt().IsZero())
	isError := removed || standsOut || slices.ContainsFunc(midLogTexts, startsWith)
	if last.Length == 0 || last.Length > maxErrorText || !last.At.IsZero() || !isError {
		r.errorBytes = trailingError(last)
		return r
	}
	r.text.DropLast(last)
	r.errorLine = last
	r.end = endShort
	r.fault = "the node answered: " + strings.TrimSpace(last.Start)
	if removed {
		r.refusal = saidRemoved
		r.fault = "the node no longer has it: " + strings.TrimSpace(last.Start)
	}
	return r
}

// trailingError is the length of what looks like an error text after a line that had no newline yet.
// It stays in the text, since the container may have printed it.
func trailingError(last scratch.Line) int64 {
	for _, text := range midLogTexts {
		if i := strings.LastIndex(last.End, text); i >= 0 && !last.Terminated() {
			return int64(len(last.End) - i)
		}
	}
	return 0
}
