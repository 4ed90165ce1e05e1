package restamp

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Result is what became of one pod.
type Result string

// The results.
const (
	Stamped   Result = "stamp"
	Restamped Result = "restamp"
	Unstamped Result = "unstamp"
	Failed    Result = "failed"
	unchanged Result = "unchanged"
	gone      Result = "gone"
)

// Change is one pod's result.
type Change struct {
	// Kind is for a run.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Result    Result `json:"result"`
	Detail    string `json:"detail"`
}

// ObjectName implements output.Named.
func (c Change) ObjectName() (schema.GroupKind, string) {
	return schema.GroupKind{Kind: c.Kind}, c.Name
}

func (c Change) subject() string { return strings.TrimPrefix(c.Kind+"/"+c.Name, "/") }

func (c *candidate) change(after kube.Object, err error) Change {
	change := Change{Namespace: c.Namespace, Name: c.Name, Result: gone}
	if c.Kind != owners.Pod {
		change.Kind = c.Kind.GroupKind().Kind
	}
	switch {
	case err != nil:
		change.Result = Failed
		change.Detail = err.Error()
	case after != nil:
		change.Result, change.Detail = c.compare(after)
	}
	return change
}

func (c *candidate) compare(after kube.Object) (Result, string) {
	now, err := stamp.Read(c.Kind, after)
	unstamped := errors.Is(err, stamp.ErrUnstamped)
	sameLabel := kube.StampedOf(c.Kind, after).Label == c.Label
	switch {
	case unstamped && c.staleness == evaluate.OptedOut:
		return Unstamped, string(evaluate.OptedOut)
	case unstamped && c.staleness == evaluate.NoStamp && sameLabel && c.Kind == owners.Pod:
		return unchanged, ""
	case unstamped:
		return Unstamped, "the webhook gave it no stamp"
	case err != nil:
		return Restamped, "this program cannot read the new stamp: " + err.Error()
	case c.stamp == nil:
		return Stamped, string(c.staleness) + "; now " + summary(now)
	}
	details := evaluate.Differences(c.stamp, now)
	mended := c.staleness == evaluate.Adopted || c.staleness == evaluate.Outdated || c.staleness == evaluate.WrongLabel && !sameLabel
	if mended {
		details = append([]string{string(c.staleness)}, details...)
	}
	if len(details) == 0 {
		return unchanged, ""
	}
	return Restamped, strings.Join(details, "; ")
}

func summary(s *stamp.Stamp) string {
	switch {
	case !s.Owner.Eligible:
		return "not eligible"
	case s.Invalid != "":
		return "kept: " + s.Invalid
	case s.KeptByUnread():
		return "kept: podlapse may not read " + s.Unread
	case s.Kind() != owners.Pod:
		return fmt.Sprintf("run delays %s/%s", s.Delay.Succeeded, s.Delay.Failed)
	}
	text := fmt.Sprintf("%s, delays %s/%s/%s", s.Strategy, s.Delay.Succeeded, s.Delay.Failed, s.Delay.Disrupted)
	if s.DryRun {
		text += ", dry run"
	}
	return text
}
