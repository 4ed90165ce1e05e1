package kubelet

import (
	"context"
	"errors"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/retry"
)

// lastStateWait is how long the watch may take to bring the last state of a pod that has gone.
const lastStateWait = 15 * time.Second

var errNothingLeft = errors.New("nothing is left of the pod")

// storer has the task of the stage storing.
type storer struct{ config *Config }

// store commits what has been read. While a log is unsettled, the record is provisional and the save goes on.
func (s *storer) store(ctx context.Context, pod target, now status) (stage, error) {
	v := pod.save
	if now.IsLeaving() && !s.config.Committer.HasRoomFor(pod.Namespace, true) {
		return storing, retry.ErrNoRoom
	}
	if err := v.findNamespace(ctx, s.config.Namespaces); err != nil {
		return storing, err
	}
	ending, err := s.endingOf(ctx, pod, &now)
	if err != nil {
		return storing, err
	}
	ending.NodeLost = s.config.NodeIsLost(now.Node)
	v.update(now)
	logs := v.work.offer(ending.Pod)
	offer := commit.Offer{Ending: ending, NamespaceUID: v.namespace}
	for _, log := range logs {
		offer.Logs = append(offer.Logs, log.log)
	}
	result, err := s.config.Committer.Commit(ctx, offer)
	if err != nil {
		return storing, err
	}
	for _, log := range logs {
		log.noteCommit(result.Record)
	}
	v.work.release()
	if !v.work.areSettled() {
		return backlog, nil
	}
	v.work.record = result.Record
	v.work.copyID = result.CopyID
	s.config.Committer.ReportSaved(result.Record)
	return stored, nil
}

// endingOf has the pod as it finished or, failing that, as it was last seen. It brings now up to date if it has had to wait.
func (s *storer) endingOf(ctx context.Context, pod target, now *status) (podstate.Ending, error) {
	w := pod.save.work
	if now.Kept == nil && w.live != nil {
		return now.Ending(w.live, now.SeenAt), nil
	}
	if now.Kept == nil {
		live, err := s.config.Cluster.Pod(ctx, pod.Namespace, pod.Name)
		if err != nil {
			return podstate.Ending{}, err
		}
		if live != nil && live.UID == pod.UID {
			return now.Ending(live, now.SeenAt), nil
		}
		*now = s.awaitLastState(ctx, pod)
	}
	switch last := now.KeptPod(); {
	case last != nil:
		return now.Ending(last, now.SeenAt), nil
	case ctx.Err() != nil:
		return podstate.Ending{}, ctx.Err()
	case !w.hasRead():
		return podstate.Ending{}, errNothingLeft
	}
	now.Leave(s.config.Clock.Now())
	return now.outline(), nil
}

// awaitLastState is for a pod that has gone. The watch brings its last state in a moment, unless that was down.
func (s *storer) awaitLastState(ctx context.Context, pod target) status {
	timeout := s.config.Clock.After(lastStateWait)
	for {
		now, changed := pod.watch()
		if now.Kept != nil || now.Presence != podstate.Present || now.cancelled {
			return now
		}
		select {
		case <-changed:
		case <-timeout:
			return now
		case <-ctx.Done():
			return now
		}
	}
}

func outcomeOf(record *archive.Record) Outcome {
	if record.Erased == nil && slices.ContainsFunc(record.Logs, mayLackLines) {
		return Lacking
	}
	return Whole
}

// mayLackLines is false of a log that was cut only for its size, as any other copy would be.
func mayLackLines(log archive.Log) bool {
	hasDoubt := log.State != archive.NeverStarted && log.Cause != ""
	return hasDoubt || log.MissingAttempts > 0
}
