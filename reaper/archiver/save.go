package archiver

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

const (
	// lastStateWait is how long the watch may take to bring the last state of a pod that has gone.
	lastStateWait = 15 * time.Second
	// flushTime fits in the 30 s that a pod has to stop, after the schedulers have drained.
	flushTime = 20 * time.Second
)

// store is the task of the stage storing. It writes the logs, then the record, and only then marks
// the pod. While a log is unsettled the record is provisional, and the pod gets no mark.
func (a *Archiver) store(ctx context.Context, j *job, v view) (stage, error) {
	w := j.work
	if !w.recorded {
		if v.leaving() && !a.config.Store.HasRoomFor(j.namespace, true) {
			return storing, errNoRoom
		}
		if err := a.writeRecord(ctx, j, v); err != nil {
			return storing, err
		}
		w.release()
		if len(w.unsettled()) > 0 {
			return backlog, nil
		}
		w.recorded = true
	}
	awaitsAgent := v.awaitsAgent || v.agentMayMend && !w.isWhole
	if awaitsAgent && !v.leaving() && v.delivery == undelivered && !v.marked {
		return storing, errAwaitsAgent
	}
	if !v.gone {
		if err := a.cluster.mark(ctx, j.podRef); err != nil {
			return storing, err
		}
	}
	a.setWitness(j.folder())
	return done, nil
}

func (a *Archiver) writeRecord(ctx context.Context, j *job, v view) error {
	w := j.work
	if err := a.findNamespace(ctx, j); err != nil {
		return err
	}
	pod, v, err := a.lastState(ctx, j, v)
	if err != nil {
		return err
	}
	w.update(v.sources, v.gone)
	release, err := a.claim(j.uid)
	if err != nil {
		return err
	}
	defer release()
	// An agent, another archiver or an earlier try may have been in time for what we were not.
	earlier, err := a.readEarlier(ctx, j.folder())
	if err != nil {
		return err
	}
	own := ending{pod: pod, waiting: v.waiting, interrupted: v.interrupted}
	best, err := a.bestEnding(ctx, own, earlier)
	if err != nil {
		return err
	}
	record := recordOf(best, w.namespace, v.outcome, j.seenAt)
	if earlier == nil {
		earlier = &archive.Record{}
	}
	logs, err := a.storeLogs(ctx, destinationOf(record), entriesOf(w.captures, pod), earlier)
	if err != nil {
		return err
	}
	record.Logs = logsOf(logs, pod)
	record.EarlierLogs = earlier.EarlierLogs
	record.CountMissingAttempts()
	record.KeepEnds(earlier)
	if err := a.addRecord(ctx, record, earlier, best); err != nil {
		return err
	}
	w.isWhole = !slices.ContainsFunc(record.Logs, mayLackLines)
	if len(w.unsettled()) == 0 {
		a.report(record)
	}
	return nil
}

// mayLackLines is false of a log that was cut only for its size, as any other copy would be.
func mayLackLines(log archive.Log) bool {
	hasDoubt := log.State != archive.NeverStarted && log.Cause != ""
	return hasDoubt || log.MissingAttempts > 0
}

// lastState returns the pod as it finished or, failing that, as it was last seen.
func (a *Archiver) lastState(ctx context.Context, j *job, v view) (*corev1.Pod, view, error) {
	if v.last == nil && j.work.pod != nil {
		return j.work.pod, v, nil
	}
	if v.last == nil {
		pod, err := a.cluster.pod(ctx, j.namespace, j.name)
		if err != nil || pod != nil && pod.UID == j.uid {
			return pod, v, err
		}
		v = a.awaitLastState(ctx, j)
	}
	switch {
	case v.last != nil:
		pod := &corev1.Pod{}
		return pod, v, pod.Unmarshal(v.last)
	case ctx.Err() != nil:
		return nil, v, ctx.Err()
	case !j.work.hasRead():
		return nil, v, errNothingLeft
	}
	v.gone = true
	return outlineOf(j, v.sources), v, nil
}

// awaitLastState is for a pod that has gone. The watch brings its last state in a moment, unless that was down.
func (a *Archiver) awaitLastState(ctx context.Context, j *job) view {
	ctx, cancel := context.WithTimeout(ctx, lastStateWait)
	defer cancel()
	for {
		v, changed := a.watch(j)
		if v.last != nil || v.unlisted || v.dropped || ctx.Err() != nil {
			return v
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// storeLogs uploads what the captures hold, and returns their entries with the result.
func (a *Archiver) storeLogs(ctx context.Context, to destination, entries []entry, earlier *archive.Record) ([]entry, error) {
	entries = withEarlier(entries, earlier.Logs)
	for i := range entries {
		e := &entries[i]
		log, err := a.storeLog(ctx, to, e, earlier)
		if err != nil {
			return nil, err
		}
		e.log = log
		if e.capture.settled {
			e.capture.stored = &log
			e.capture.release()
		}
	}
	return entries, nil
}

func (a *Archiver) storeLog(ctx context.Context, to destination, e *entry, earlier *archive.Record) (archive.Log, error) {
	c, log := e.capture, e.log
	old, _ := earlier.Log(log.Container, log.Previous)
	switch {
	case old.Stored() && (old.State == archive.Saved || c.best.text == nil):
		return old, nil
	case c.stored != nil:
		return *c.stored, nil
	case old.Stored():
		if err := a.mergeStored(ctx, to, c, old); err != nil {
			return log, err
		}
	}
	log.State, log.Cause = c.judge()
	switch {
	case c.best.text == nil:
		return log, nil
	case old.Stored() && c.best.end != endConfirmed && c.best.text.Size() == old.Size+old.Omitted:
		// The read has added nothing, and the record knows better what is missing.
		return old, nil
	}
	return a.upload(ctx, to, log, c.best.text)
}

func (a *Archiver) report(record *archive.Record) {
	log := a.config.Log.With("namespace", record.Namespace, "pod", record.Name, "uid", record.UID)
	var size int64
	for _, l := range record.AllLogs() {
		a.metrics.logs.WithLabelValues(string(l.State)).Inc()
		size += l.Size
		if l.State == archive.Unavailable || l.State == archive.Partial {
			log.Warn("a log is "+string(l.State), "container", l.Container, "cause", l.Cause)
		}
	}
	a.metrics.pods.Inc()
	a.metrics.bytes.Add(float64(size))
	log.Info("saved pod", "outcome", record.Outcome, "bytes", size)
}

// flush runs once all tasks have ended. The next archiver could not read these logs again, or write these records.
func (a *Archiver) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(Workers)
	for _, j := range a.jobsToFlush() {
		writes.Go(func() error {
			v := a.view(j)
			if _, err := a.store(ctx, j, v); err != nil && v.gone {
				a.reportLost(j.podRef, err)
			} else if err != nil {
				a.config.Log.Warn("could not store what was read of a pod", "namespace", j.namespace, "pod", j.name, "error", err)
			}
			return nil
		})
	}
	_ = writes.Wait() // Each has logged its own failure.
}

// jobsToFlush returns the pods that are leaving first.
func (a *Archiver) jobsToFlush() []*job {
	a.mu.Lock()
	defer a.mu.Unlock()
	var leaving, staying []*job
	for _, j := range a.jobs {
		if j.stage == delegated {
			continue
		}
		if j.gone && j.work == nil {
			j.work = &work{}
		}
		switch {
		case j.work == nil || j.marked || !j.gone && !j.work.hasRead():
		case j.leaving():
			leaving = append(leaving, j)
		default:
			staying = append(staying, j)
		}
	}
	return slices.Concat(leaving, staying)
}
