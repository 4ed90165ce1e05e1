package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

// Recording is a pod as a real kubelet left it, and when a test first saw it so.
type Recording struct {
	SeenAt time.Time   `json:"seenAt"`
	Pod    *corev1.Pod `json:"pod"`
	// Events are the pod's, where the recording has them.
	Events []archive.Event `json:"events,omitempty"`
}

// Write makes a golden file, without the bulk that says nothing of the pod's end.
func (r Recording) Write(dir, name string) error {
	for i := range r.Pod.ManagedFields {
		r.Pod.ManagedFields[i].FieldsV1 = nil
	}
	text, err := json.MarshalIndent(r, "", " ")
	return cmp.Or(err, os.WriteFile(filepath.Join(dir, name+".json"), append(text, '\n'), 0o644))
}

// Ending is what docs/verdicts.md promises of a pod.
type Ending struct {
	Outcome verdict.Outcome
	Finish  verdict.FinishSource
	// Stuck means that pending-delay applies, and Terminating that the reaper leaves it alone.
	Stuck, Terminating bool
}

// Endings names the golden files. "make test-node" brings each about, and "make test" replays it.
var Endings = map[string]Ending{
	"exit-0":            {Outcome: verdict.Succeeded, Finish: verdict.FinishContainers},
	"exit-1":            {Outcome: verdict.Failed, Finish: verdict.FinishContainers},
	"oom-kill":          {Outcome: verdict.Failed, Finish: verdict.FinishContainers},
	"start-error":       {Outcome: verdict.Failed, Finish: verdict.FinishContainers},
	"failed-init":       {Outcome: verdict.Failed, Finish: verdict.FinishContainers},
	"sidecar":           {Outcome: verdict.Succeeded, Finish: verdict.FinishContainers},
	"kubelet-restart":   {Outcome: verdict.Succeeded, Finish: verdict.FinishContainers},
	"deadline":          {Outcome: verdict.Failed, Finish: verdict.FinishStatusWrite},
	"emptydir-eviction": {Outcome: verdict.Disrupted, Finish: verdict.FinishStatusWrite},
	"rejected":          {Outcome: verdict.Disrupted, Finish: verdict.FinishStatusWrite},
	// The kubelet leaves no sign of the eviction but an Event.
	"emptydir-eviction-exit-0": {Outcome: verdict.Succeeded, Finish: verdict.FinishContainers},
	"max-lifetime":             {Outcome: verdict.Disrupted, Finish: verdict.FinishStatusWrite, Terminating: true},
	"deleted":                  {Outcome: verdict.Failed, Finish: verdict.FinishContainers, Terminating: true},
	"half-delete":              {Outcome: verdict.Succeeded, Finish: verdict.FinishContainers, Terminating: true},
	"unschedulable":            {Stuck: true},
	"image-pull":               {Stuck: true},
	"missing-secret":           {Stuck: true},
	"missing-secret-volume":    {},
	"running":                  {},
}

// Check also wants a finish that is after every container's end, and not after it was seen.
func (want Ending) Check(r Recording) error {
	pod := verdict.Observe(owners.Pod, r.Pod, owners.Builtin())
	finish, source := pod.FinishTime(time.Time{})
	if got := (Ending{pod.Outcome(), source, pod.Stuck(), pod.Terminating()}); got != want {
		return fmt.Errorf("pod %s is %+v, not %+v: %+v", r.Pod.Name, got, want, r.Pod.Status)
	}
	earliest := r.Pod.CreationTimestamp.Time
	for _, c := range slices.Concat(r.Pod.Status.InitContainerStatuses, r.Pod.Status.ContainerStatuses) {
		if ended := c.State.Terminated; ended != nil && ended.FinishedAt.After(earliest) {
			earliest = ended.FinishedAt.Time
		}
	}
	if pod.Finished() && (finish.Before(earliest) || finish.After(r.SeenAt)) {
		return fmt.Errorf("pod %s finished at %s, not between %s and %s", r.Pod.Name, finish, earliest, r.SeenAt)
	}
	return nil
}

// Causes has what a person would say of each of the Endings that is no success. A text is a regular expression.
var Causes = map[string]diagnose.Cause{
	"exit-1":                   {Text: `container main exited with 1`, By: archive.ByItself},
	"oom-kill":                 {Text: `container main ran out of memory; its limit is 32Mi`, By: archive.ByOOMKiller},
	"start-error":              {Text: `container main could not start: exec: "/missing": .*no such file or directory`, By: archive.ByItself},
	"failed-init":              {Text: `container init exited with 1`, By: archive.ByItself},
	"deadline":                 {Text: `it ran past its activeDeadlineSeconds of 10`, By: archive.ByDeadline},
	"emptydir-eviction":        {Text: `its node evicted it: Usage of EmptyDir volume "work" exceeds the limit "1Mi"`, By: archive.ByKubelet},
	"emptydir-eviction-exit-0": {Text: `its node evicted it: Usage of EmptyDir volume "work" exceeds the limit "1Mi"`, By: archive.ByKubelet},
	"rejected":                 {Text: `its node rejected it: Node didn't have enough resource: cpu.*`, By: archive.ByKubelet},
	"max-lifetime":             {Text: `podlapse evicted it, after its max-lifetime of 1s`, By: archive.ByPodlapse},
	"deleted":                  {Text: `someone deleted it before it finished`, By: archive.ByDelete},
	"unschedulable":            {Text: `it could not be scheduled: 0/\d+ nodes are available: .*didn't match Pod's node affinity/selector.*`},
	"image-pull":               {Text: `image "localhost:1/missing:1" could not be pulled.*`},
	"missing-secret":           {Text: `secret "missing" not found`},
	"missing-secret-volume":    {Text: `secret "missing" not found, for volume "secret"`},
}

// CheckCause compares the cause of a recording with that of its name in Causes.
func (r Recording) CheckCause(name string) error {
	want, got := Causes[name], diagnose.OfPod(diagnose.Pod{Ending: podstate.Ending{Pod: r.Pod}, Events: r.Events})
	if got.By != want.By || !regexp.MustCompile("^"+want.Text+"$").MatchString(got.Text) {
		return fmt.Errorf("the cause of %s is %+v, not %+v", name, got, want)
	}
	return nil
}
