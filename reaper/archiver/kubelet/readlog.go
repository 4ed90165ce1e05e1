package kubelet

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archiver/scratch"
)

const (
	podDeleted = "the pod was deleted before its log was read"
	// maxTailBytes bounds a read that only checks a log's end.
	maxTailBytes = 64 << 20
)

// maxFollows is how many running containers are followed, of which one namespace gets half. Any more are read again and again.
const maxFollows = 6400

// reader makes the requests of pods/log, and checks what they bring.
type reader struct {
	cluster     Cluster
	scratch     *scratch.Space
	follows     *scratch.Budget
	maxLogBytes int64
}

// logRead is a read of one attempt to the scratch space. It stores nothing.
type logRead struct {
	*transfer
	source source
	follow bool
	// lastRecord reads the log's last record, once.
	lastRecord func() tail
}

// readLog is for an attempt that has ended. It also returns the pod, if it is still there.
func (r *reader) readLog(ctx context.Context, pod target, s source) (reading, *corev1.Pod) {
	read := r.beginRead(ctx, pod, s)
	read.copy()
	return r.endRead(ctx, pod, read)
}

func (r *reader) beginRead(ctx context.Context, pod target, s source) *logRead {
	read := &logRead{source: s, follow: s.running && r.follows.TryTake(pod.Namespace, 1)}
	// A kubelet that stops gives a clean end and half a log. A second read shows where the
	// end is, and of an attempt that has ended it starts at once, since the pod may be going.
	read.lastRecord = func() tail { return r.readTail(ctx, pod, read.source, 1) }
	if !s.running {
		read.lastRecord = sync.OnceValue(read.lastRecord)
		go read.lastRecord()
	}
	options := &corev1.PodLogOptions{Container: s.container, Previous: s.previous, Timestamps: true, Follow: read.follow}
	read.transfer = r.open(ctx, pod, options, r.maxLogBytes)
	return read
}

// endRead checks that what was read is whole, and this pod's.
func (r *reader) endRead(ctx context.Context, pod target, read *logRead) (reading, *corev1.Pod) {
	s := read.source
	got := read.result()
	if read.follow {
		r.follows.Release(pod.Namespace, 1)
	}
	if s.running {
		got.liveUntil = read.endedAt
	}
	if got.text != nil && got.end == endUnchecked {
		got.end, got.fault = r.checkEnd(ctx, pod, s, got.text, read.lastRecord())
	}
	// The route names the pod, not its UID.
	now, err := r.cluster.Pod(ctx, pod.Namespace, pod.Name)
	switch {
	case err != nil && s.running && !pod.hasGone():
		// The pod was there when the read began, and nothing says that it has gone.
		return got, nil
	case err != nil:
		return unlessLaterThan(got, s.ownUntil(pod), reading{fault: err.Error()}), nil
	case now == nil:
		got.refusal = outOfReach
		if got.text == nil || got.text.Size() == 0 {
			got.fault = podDeleted
		}
		return got, nil
	case now.UID != pod.UID:
		got.refusal = outOfReach
		return unlessLaterThan(got, now.CreationTimestamp.Time, reading{refusal: outOfReach, fault: "another pod had taken its name"}), nil
	}
	return got, now
}

// ownUntil is a time before which no later pod of the same name can have printed a line.
func (s source) ownUntil(pod target) time.Time {
	if s.running {
		return pod.seenAt
	}
	return s.finishedAt.time().Add(time.Second)
}

// unlessLaterThan keeps a reading whose first line shows that it is not a later pod's.
func unlessLaterThan(r reading, limit time.Time, otherwise reading) reading {
	if r.text == nil {
		return otherwise
	}
	if first := r.text.FirstAt(); !first.IsZero() && first.Before(limit) {
		return r
	}
	r.text.Close()
	return otherwise
}

// tail is the last line that a read with tailLines gave.
type tail struct {
	scratch.Line
	served bool
	fault  string
}

func (r *reader) readTail(ctx context.Context, pod target, s source, records int64) tail {
	options := &corev1.PodLogOptions{Container: s.container, Previous: s.previous, Timestamps: true, TailLines: &records}
	t := r.open(ctx, pod, options, maxTailBytes)
	t.copy()
	got := t.result()
	if got.text != nil {
		defer got.text.Close()
	}
	if got.text == nil || got.end == endShort {
		return tail{Line: got.errorLine, fault: got.fault}
	}
	line, err := got.text.LastLine()
	if err != nil {
		return tail{fault: err.Error()}
	}
	return tail{Line: line, served: true}
}

// checkEnd compares a read that ended cleanly with the log's last record.
func (r *reader) checkEnd(ctx context.Context, pod target, s source, text *scratch.Text, lastRecord tail) (endCheck, string) {
	const short = "the read ended before the log did"
	last, err := text.LastLine()
	switch {
	case err != nil:
		return endUnchecked, err.Error()
	case lastRecord.Same(last) && (lastRecord.served || last.Length > 0):
		// By itself, a last line with no timestamp and no newline looks like an error text.
		return endConfirmed, ""
	case trailingError(last) > 0 && (!lastRecord.served || !strings.HasSuffix(last.End, lastRecord.End)):
		return endShort, "the node sent an error in the middle of a line"
	case !lastRecord.served:
		return endUnchecked, lastRecord.fault
	case lastRecord.Length == 0:
		return endUnchecked, "the log was rotated just after the read"
	case !strings.HasSuffix(last.End, lastRecord.End):
		return endShort, short
	case text.IsCut() && last.At.IsZero():
		// The start of the last line is in the part that was cut out.
		return endConfirmed, ""
	}
	// A runtime can write a line as several records, each with its own time, and tailLines counts
	// records. The last may be a bare newline, which ends any line, so the whole line must be seen.
	for _, records := range []int64{16, 1 << 10, 1 << 16} {
		longer := r.readTail(ctx, pod, s, records)
		switch {
		case !longer.served:
			return endUnchecked, longer.fault
		case longer.Same(last):
			return endConfirmed, ""
		case longer.Offset > 0:
			return endShort, short
		}
	}
	return endShort, short
}
