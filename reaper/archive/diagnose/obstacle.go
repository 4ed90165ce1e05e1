package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// obstacle is what kept a container from starting, or the zero Cause.
func (p Pod) obstacle() Cause {
	if waits := podstate.LastWaits(p.Waiting, p.Pod); len(waits) > 0 {
		return Cause{Text: p.describeWait(waits[0]), stuck: archive.StuckWaiting, container: waits[0].Container}
	}
	isWaiting := func(c corev1.Container) bool { return len(p.attempts(c.Name)) == 0 }
	if !slices.ContainsFunc(p.Spec.Containers, isWaiting) {
		return Cause{}
	}
	// A volume or a sandbox that fails shows in no status. Whatever went well afterwards has overcome it.
	startedAt := lastEvent(p.Events, "Started").LastAt
	// A kubelet turns to the images once it has the volumes and the sandbox.
	preparedAt := lastEvent(p.Events, "Pulling", "Pulled").LastAt
	problems := slices.DeleteFunc(slices.Clone(p.Events), func(e archive.Event) bool {
		isProblem := slices.Contains(startProblems, e.Reason)
		wasPrepared := slices.Contains(setupProblems, e.Reason) && e.LastAt.Before(preparedAt)
		return !isProblem || e.LastAt.Before(startedAt) || wasPrepared
	})
	telling := slices.DeleteFunc(slices.Clone(problems), isAftermath)
	problem := cmp.Or(lastEvent(telling, startProblems...), lastEvent(problems, startProblems...))
	if problem.Reason == "" {
		return Cause{}
	}
	containers := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	waiting := containers[slices.IndexFunc(containers, isWaiting)]
	return Cause{Text: plain(problem.Message), stuck: archive.StuckWaiting, container: waiting.Name}
}

var (
	setupProblems = []string{"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"}
	startProblems = slices.Concat(setupProblems, []string{"Failed", "ErrImageNeverPull"})
)

// isAftermath is true of an Event that follows from an earlier one, and lacks its reason.
func isAftermath(e archive.Event) bool {
	endings := []string{"Error: ErrImagePull", "Error: ImagePullBackOff", " not registered", "timed out waiting for the condition"}
	isSummary := strings.HasPrefix(e.Message, "Unable to attach or mount volumes") && strings.HasSuffix(e.Message, "deadline exceeded")
	return isSummary || slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(e.Message, ending) })
}

func (p Pod) describeWait(wait archive.Waiting) string {
	switch wait.Reason {
	case corev1.PodReasonUnschedulable:
		nodes, _, _ := strings.Cut(wait.Message, ". ")
		return withDetail("it could not be scheduled", nodes)
	case corev1.PodReasonSchedulingGated:
		return "it waited for its scheduling gates"
	case "ErrImagePull", "ImagePullBackOff":
		image := p.container(wait.Container).Image
		return describePull(image, cmp.Or(reasonIn(p.wholeMessage(wait)), p.pullError(image)))
	}
	return cmp.Or(p.wholeMessage(wait), wait.Reason)
}

// wholeMessage is needed since a record has only the start of a long one, and a signed URL may push the reason past that.
func (p Pod) wholeMessage(wait archive.Waiting) string {
	for _, status := range podstate.Statuses(p.Pod) {
		if now := status.State.Waiting; now != nil && status.Name == wait.Container && now.Reason == wait.Reason {
			return now.Message
		}
	}
	return wait.Message
}

func describePull(image, reason string) string {
	return withDetail(fmt.Sprintf("image %q could not be pulled", image), reason)
}

const failedPull = "Failed to pull image "

// pullError is for a kubelet whose message on a back-off leaves out the error.
func (p Pod) pullError(image string) string {
	for _, event := range slices.Backward(p.Events) {
		if strings.HasPrefix(event.Message, failedPull+strconv.Quote(image)) {
			return reasonIn(event.Message)
		}
	}
	return ""
}

// plain takes off the words with which a kubelet introduces an error.
func plain(message string) string {
	if rest, isPull := strings.CutPrefix(message, failedPull); isPull {
		image, _, _ := strings.Cut(rest, ": ")
		return describePull(strings.Trim(image, `"`), reasonIn(message))
	}
	if match := volumeFailure.FindStringSubmatch(message); match != nil {
		return strings.TrimSpace(match[2]) + ", for " + match[1]
	}
	return strings.TrimPrefix(message, "Error: ")
}

var volumeFailure = regexp.MustCompile(`(?s)^\S+ failed for (volume "[^"]*") : (.*)`)
