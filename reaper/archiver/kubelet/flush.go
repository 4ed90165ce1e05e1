package kubelet

import (
	"context"
	"slices"

	"k8s.io/client-go/util/workqueue"
)

// Flush stores what has been read, once Run has returned. The next archiver could not read these logs again, or write these records.
func (s *Saver) Flush(ctx context.Context) {
	saves := s.savesToFlush()
	// Once ctx has ended, each that is left still reports its loss.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), Workers, len(saves), func(i int) { s.flush(ctx, saves[i]) })
}

func (s *Saver) flush(ctx context.Context, v *save) {
	pod := targetOf(v, s.config.Lock)
	now, _ := pod.watch()
	next, err := s.storer.store(ctx, pod, now)
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	switch {
	case v.cancelled:
	case err != nil && now.IsGone():
		s.config.Committer.ReportLost(pod.PodRef, err)
	case err != nil:
		s.config.Log.Warn("could not store what was read of a pod", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
	case next == stored:
		s.end(v, outcomeOf(v.work.record))
	}
}

// savesToFlush returns the pods that are leaving first.
func (s *Saver) savesToFlush() []*save {
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	var leaving, staying []*save
	for _, v := range s.saves {
		if v.work == nil {
			v.work = &work{}
		}
		switch {
		case !v.pod.IsGone() && !v.work.hasRead():
		case v.pod.IsLeaving():
			leaving = append(leaving, v)
		default:
			staying = append(staying, v)
		}
	}
	return slices.Concat(leaving, staying)
}
