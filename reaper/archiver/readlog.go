package archiver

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

// logRead is a read of one attempt to the spool. It stores nothing.
type logRead struct {
	*transfer
	source source
	follow bool
	// lastRecord reads the log's last record, once.
	lastRecord func() tail
}

// readLog is for an attempt that has ended. It also returns the pod, if it is still there.
func (a *Archiver) readLog(ctx context.Context, j *job, s source) (reading, *corev1.Pod) {
	read := a.beginRead(ctx, j, s)
	read.copy()
	return a.endRead(ctx, j, read)
}

func (a *Archiver) beginRead(ctx context.Context, j *job, s source) *logRead {
	read := &logRead{source: s, follow: s.running && a.follows.TryTake(j.namespace, 1)}
	// A kubelet that stops gives a clean end and half a log. A second read shows where the
	// end is, and of an attempt that has ended it starts at once, since the pod may be going.
	read.lastRecord = func() tail { return a.readTail(ctx, j, read.source, 1) }
	if !s.running {
		read.lastRecord = sync.OnceValue(read.lastRecord)
		go read.lastRecord()
	}
	options := &corev1.PodLogOptions{Container: s.container, Previous: s.previous, Timestamps: true, Follow: read.follow}
	read.transfer = a.open(ctx, j, options, a.config.MaxLogBytes)
	return read
}

// endRead checks that what was read is whole, and this pod's.
func (a *Archiver) endRead(ctx context.Context, j *job, read *logRead) (reading, *corev1.Pod) {
	s, r := read.source, read.result()
	if read.follow {
		a.follows.Release(j.namespace, 1)
	}
	if s.running {
		r.liveUntil = read.endedAt
	}
	if r.text != nil && r.end == endUnchecked {
		r.end, r.fault = a.checkEnd(ctx, j, s, r.text, read.lastRecord())
	}
	// The route names the pod, not its UID.
	now, err := a.cluster.pod(ctx, j.namespace, j.name)
	switch {
	case err != nil && s.running && !a.view(j).gone:
		// The pod was there when the read began, and nothing says that it has gone.
		return r, nil
	case err != nil:
		return unlessLaterThan(r, s.ownUntil(j), reading{fault: err.Error()}), nil
	case now == nil:
		r.refusal = outOfReach
		if r.text == nil || r.text.Size() == 0 {
			r.fault = podDeleted
		}
		return r, nil
	case now.UID != j.uid:
		r.refusal = outOfReach
		return unlessLaterThan(r, now.CreationTimestamp.Time, reading{refusal: outOfReach, fault: "another pod had taken its name"}), nil
	}
	return r, now
}

// ownUntil is a time before which no later pod of the same name can have printed a line.
func (s source) ownUntil(j *job) time.Time {
	if s.running {
		return j.seenAt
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

func (a *Archiver) readTail(ctx context.Context, j *job, s source, records int64) tail {
	options := &corev1.PodLogOptions{Container: s.container, Previous: s.previous, Timestamps: true, TailLines: &records}
	t := a.open(ctx, j, options, maxTailBytes)
	t.copy()
	r := t.result()
	if r.text != nil {
		defer r.text.Close()
	}
	if r.text == nil || r.end == endShort {
		return tail{Line: r.errorLine, fault: r.fault}
	}
	line, err := r.text.LastLine()
	if err != nil {
		return tail{fault: err.Error()}
	}
	return tail{Line: line, served: true}
}

// checkEnd compares a read that ended cleanly with the log's last record.
func (a *Archiver) checkEnd(ctx context.Context, j *job, s source, text *scratch.Text, lastRecord tail) (endCheck, string) {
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
		longer := a.readTail(ctx, j, s, records)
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
