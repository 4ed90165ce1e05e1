package explain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/verdict"
)

func (s *subject) podNotes(ctx context.Context, pod *corev1.Pod, result *evaluate.Result) (notes []string) {
	if hold := result.Object.Hold(); hold.Active(result.Now) {
		notes = s.Source.PodHoldWarnings(ctx, pod, hold, result.Now)
	}
	for _, finding := range verdict.Findings(result.Object, result.Facts(), result.Now) {
		notes = append(notes, finding.Text)
	}
	if s.stamp != nil && s.stamp.Invalid != "" {
		notes = append(notes, "a setting is invalid: "+s.stamp.Invalid)
	}
	if s.stamp != nil && s.stamp.UnreadAllowed {
		notes = append(notes, "podlapse may not read "+s.stamp.Unread+", so the stamp lacks any settings on or above it")
	}
	return notes
}

// blockerNotes names what is under a run whose verdict does not rest on that yet.
func (s *subject) blockerNotes(ctx context.Context, result *evaluate.Result) []string {
	blocker, err := s.Source.Blocker(ctx, result.Object, result.Now)
	if err != nil || result.Facts().Blocker.Exists() && result.Verdict.Action == verdict.Wait {
		return nil
	}
	switch {
	case blocker.IsPod():
		return []string{"it cannot go before " + blocker.Subject()}
	case blocker.Exists():
		return []string{fmt.Sprintf("%s, under it, %s", blocker.Subject(), blocker.Cause)}
	}
	return nil
}
