package finder

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/podstate"
)

// openSameAttempt opens the attempt that options mean by the pod's status.
// A node restarts a container before the status says so, and then means the next one by them.
func (f *Finder) openSameAttempt(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions) (*liveLog, error) {
	log, err := f.openOnNode(ctx, pod, options)
	if err != nil {
		return nil, err
	}
	served := podstate.Served(podstate.StatusOf(podstate.Statuses(pod), options.Container))
	if options.Previous {
		if isPastEarlier(served, log.firstTime()) {
			return nil, errors.Join(notServed(served[0].Number()), log.Close())
		}
		return log, nil
	}
	// This is asked second, so that no restart can come between the answer and the log.
	if !f.lastIsPreviousOnNode(ctx, pod, options.Container, served) {
		return log, nil
	}
	_ = log.Close() // Nothing of it is used.
	options.Previous = true
	return f.openOnNode(ctx, pod, options)
}

// lastIsPreviousOnNode reports whether the node serves the last attempt of the status as the previous one.
func (f *Finder) lastIsPreviousOnNode(ctx context.Context, pod *corev1.Pod, container string, served []podstate.Attempt) bool {
	lastLine, err := f.openOnNode(ctx, pod, corev1.PodLogOptions{Container: container, Previous: true, TailLines: new(int64(1))})
	if err != nil {
		return false
	}
	defer lastLine.Close()
	return len(served) == 1 || isPastEarlier(served, lastLine.firstTime())
}

// isPastEarlier reports whether a line is too late for the earlier of two attempts.
func isPastEarlier(served []podstate.Attempt, line time.Time) bool {
	// A status has whole seconds, and a runtime may date the last lines after the exit.
	const slack = 2 * time.Second
	earlier, later := served[0], served[1]
	return !line.Before(later.StartedAt) && line.Sub(earlier.End.FinishedAt.Time) >= slack
}
