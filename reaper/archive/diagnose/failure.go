package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// obstacle is what kept a container from starting, or is empty.
func (p Pod) obstacle() string {
	if waits := podstate.LastWaits(p.Waiting, p.Pod); len(waits) > 0 {
		return p.describeWait(waits[0])
	}
	hasRun := func(name string) bool {
		return len(podstate.Attempts(podstate.StatusOf(podstate.Statuses(p.Pod), name))) > 0
	}
	if !slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return !hasRun(c.Name) }) {
		return ""
	}
	// A volume or a sandbox that fails shows in no status. Whatever went well afterwards has overcome it.
	problems := slices.DeleteFunc(slices.Clone(p.Events), func(e archive.Event) bool {
		// These only repeat an earlier Event's error, without the reason for it.
		return e.Message == "Error: ErrImagePull" || e.Message == "Error: ImagePullBackOff"
	})
	problem := lastEvent(problems,
		"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "Failed", "ErrImageNeverPull")
	if problem.Reason == "" || problem.LastAt.Before(lastEvent(p.Events, "Started").LastAt) {
		return ""
	}
	return plain(problem.Message)
}

func (p Pod) describeWait(wait archive.Waiting) string {
	switch wait.Reason {
	case corev1.PodReasonUnschedulable:
		nodes, _, _ := strings.Cut(wait.Message, ". ")
		return withDetail("it could not be scheduled", nodes)
	case corev1.PodReasonSchedulingGated:
		return "it waited for its scheduling gates"
	case "ErrImagePull", "ImagePullBackOff":
		return withDetail(fmt.Sprintf("image %q could not be pulled", p.container(wait.Container).Image), lastReason(wait.Message))
	}
	return cmp.Or(wait.Message, wait.Reason)
}

// lastReason is the end of a chain of wrapped errors, which is the part that a person reads.
func lastReason(chain string) string {
	parts := strings.Split(strings.TrimSuffix(chain, ": unknown"), ": ")
	if len(parts) == 1 && strings.HasPrefix(chain, "Back-off") {
		return ""
	}
	return parts[len(parts)-1]
}

// plain takes off the words with which a kubelet introduces an error.
func plain(message string) string {
	if volume, reason, found := strings.Cut(strings.TrimPrefix(message, "MountVolume.SetUp failed for "), " : "); found {
		return reason + ", for " + volume
	}
	return strings.TrimPrefix(message, "Error: ")
}

func (p Pod) container(name string) corev1.Container {
	all := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return corev1.Container{}
	}
	return all[i]
}

// failure describes the container that failed first. A sidecar that was stopped at the end does not count.
func (p Pod) failure() Cause {
	var tasks []string
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if ptr.Deref(container.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			tasks = append(tasks, container.Name)
		}
	}
	failed, found := firstFailure(logsOf(p.Pod, tasks))
	if !found {
		return Cause{cmp.Or(p.obstacle(), "its node lost track of its containers"), archive.ByKubelet}
	}
	attempts := podstate.Attempts(podstate.StatusOf(podstate.Statuses(p.Pod), failed.Container))
	return p.describeEnd(failed.Container, attempts[len(attempts)-1].End)
}

func (p Pod) describeEnd(name string, end *corev1.ContainerStateTerminated) Cause {
	switch {
	case end.Reason == "OOMKilled":
		text := fmt.Sprintf("container %s ran out of memory", name)
		if limit, limited := p.container(name).Resources.Limits[corev1.ResourceMemory]; limited {
			text += "; its limit is " + limit.String()
		}
		return Cause{text, archive.ByOOMKiller}
	case podstate.CouldNotStart(end.Reason):
		reason := strings.TrimSuffix(end.Message, ": unknown")
		if i := strings.LastIndex(reason, "exec: "); i >= 0 {
			reason = reason[i:]
		}
		return Cause{withDetail(fmt.Sprintf("container %s could not start", name), reason), archive.ByItself}
	}
	return Cause{withDetail(fmt.Sprintf("container %s exited with %d", name, end.ExitCode), lastWords(end.Message)), archive.ByItself}
}

// lastWords is the last line of a termination message, unless that is data for a controller, as Tekton's is.
func lastWords(message string) string {
	message = strings.TrimSpace(message)
	if strings.HasPrefix(message, "[{") || strings.HasPrefix(message, "{") {
		return ""
	}
	return message[strings.LastIndex(message, "\n")+1:]
}

// crashLoop is for a container that was failing again and again when its pod ended, or still is.
func (p Pod) crashLoop() string {
	for _, status := range podstate.Statuses(p.Pod) {
		last := status.LastTerminationState.Terminated
		if !podstate.IsKnownEnd(last) || last.ExitCode == 0 {
			continue
		}
		end := status.State.Terminated
		// One whose last failure is long past has recovered.
		endedSoonAfter := end != nil && end.FinishedAt.Sub(last.FinishedAt.Time) < crashWindow
		if status.State.Waiting != nil || (endedSoonAfter && podstate.HasFinished(p.Pod)) {
			return fmt.Sprintf("%s, in a crash loop", p.describeEnd(status.Name, last).Text)
		}
	}
	return ""
}

// crashWindow is how long a container must run before its kubelet forgets its back-off.
const crashWindow = 10 * time.Minute
