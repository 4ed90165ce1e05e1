package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

const oomKilled = "OOMKilled"

// What is said of a container, whether its pod or its run is the source.
const (
	ranOutOfMemory = "ran out of memory"
	ranPastTimeout = "was killed when its step timed out"
	wasKilled      = "was killed"
	inCrashLoop    = ", in a crash loop"
)

// subjectOf starts a sentence on a container, which may be unknown.
func subjectOf(container string) string {
	if container == "" {
		return "it"
	}
	return "container " + container
}

func (p Pod) container(name string) corev1.Container {
	all := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return corev1.Container{}
	}
	return all[i]
}

func (p Pod) attempts(container string) []podstate.Attempt {
	return podstate.Attempts(podstate.StatusOf(podstate.Statuses(p.Pod), container))
}

// workers are the containers whose end decides the pod's, which a native sidecar's does not.
func (p Pod) workers() (names []string) {
	for _, container := range p.Spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			names = append(names, container.Name)
		}
	}
	for _, container := range p.Spec.Containers {
		names = append(names, container.Name)
	}
	return names
}

// failedWorker is the last attempt of the container whose failure is the pod's.
func (p Pod) failedWorker() (archive.Log, bool) {
	failed, found := p.engine().failedContainer(lastAttempts(logsOf(p.Pod, p.workers())))
	if found {
		// A record has only the start of a long message.
		all := p.attempts(failed.Container)
		failed.Message = all[len(all)-1].End.Message
	}
	return failed, found
}

// earlierFailure is for a pod that was deleted or ran past its deadline after a container had failed, as when a proxy keeps it running.
func (p Pod) earlierFailure() Cause {
	stoppedAt := p.deletedAt()
	if limit := p.Spec.ActiveDeadlineSeconds; p.Status.Reason == "DeadlineExceeded" && limit != nil && p.Status.StartTime != nil {
		stoppedAt = p.Status.StartTime.Add(time.Duration(*limit) * time.Second)
	}
	failed, found := p.failedWorker()
	cameFirst := !failed.FinishedAt.IsZero() && failed.FinishedAt.Add(podstate.ClockSlack).Before(stoppedAt)
	// Argo sends a signal first, and a delete may follow.
	if !found || !cameFirst || wasSignalled(failed) {
		return Cause{}
	}
	return p.describeEnd(failed)
}

// lastingFailure is for a pod that is bound to fail, and that another container, such as a proxy, keeps running.
func (p Pod) lastingFailure() Cause {
	// Tekton and Argo end such a pod themselves, and may tolerate its failure.
	isLeftRunning := p.Status.Phase == corev1.PodRunning && !isTektonTask(p.Labels) && !isArgoStep(p.Labels)
	waits := func(status corev1.ContainerStatus) bool { return status.State.Waiting != nil }
	if !isLeftRunning || slices.ContainsFunc(podstate.Statuses(p.Pod), waits) {
		return Cause{}
	}
	failed, found := p.failedWorker()
	mayRestart := p.Spec.RestartPolicy != corev1.RestartPolicyNever || p.container(failed.Container).RestartPolicy != nil
	// A signal may be the start of an eviction, which the status does not show yet.
	if !found || mayRestart || wasSignalled(failed) {
		return Cause{}
	}
	return p.describeEnd(failed)
}

// failure describes the container that failed, in a pod that nothing else has ended.
func (p Pod) failure() Cause {
	if failed, found := p.failedWorker(); found {
		return p.describeEnd(failed)
	}
	attempts := lastAttempts(logsOf(p.Pod, p.workers()))
	if hasOnlyStoppedSidecars(p.Labels, attempts) {
		return Cause{Text: "its steps passed, and Tekton then stopped its sidecars", By: archive.ByItself, isBlameless: true}
	}
	isUnaccounted := func(a archive.Log) bool { return a.ExitCode == nil }
	if len(attempts) < len(p.workers()) || slices.ContainsFunc(attempts, isUnaccounted) {
		return Cause{Text: "its node lost track of its containers", By: archive.ByKubelet}
	}
	return Cause{Text: "its containers exited with 0, and its node did not start them again", By: archive.ByKubelet}
}

func (p Pod) describeEnd(end archive.Log) Cause {
	cause := Cause{By: archive.ByItself, container: end.Container, attempt: end.Attempt}
	var what string
	switch killer := p.killer(end); {
	case end.Reason == oomKilled:
		what = ranOutOfMemory
		cause.By = archive.ByOOMKiller
		if limit, limited := p.container(end.Container).Resources.Limits[corev1.ResourceMemory]; limited {
			what += "; its limit is " + limit.String()
		}
	case podstate.CouldNotStart(end.Reason):
		reason := reasonIn(end.Message)
		what = withDetail("could not start", reason[max(strings.LastIndex(reason, "exec: "), 0):])
	case hasTimedOut(end):
		what = ranPastTimeout
	case wasCancelled(end):
		what = "was stopped by Tekton"
		cause.isCancelled = true
	case killer != "":
		what = killer
	case end.Reason == "Unknown" || end.Reason == podstate.UnknownEnd:
		what = "was lost by its runtime, as when a node restarts"
		cause.By = archive.ByKubelet
	default:
		what = withDetail(fmt.Sprintf("exited with %d", *end.ExitCode), lastWords(end.Message))
	}
	cause.Text = subjectOf(end.Container) + " " + what
	return cause
}

// killer says which probe or hook made the kubelet kill an attempt. Only Events tell.
func (p Pod) killer(end archive.Log) string {
	isOnlyAttempt := end.Attempt == 1 && len(p.attempts(end.Container)) == 1
	events := slices.DeleteFunc(slices.Clone(p.Events), func(e archive.Event) bool {
		isOfAnother := !e.LastAt.After(end.StartedAt) || e.FirstAt.After(end.FinishedAt.Add(podstate.ClockSlack))
		return isOfAnother && !isOnlyAttempt && e.Reason != failedHook
	})
	for _, probe := range []string{"Liveness", "Startup"} {
		killing := fmt.Sprintf("Container %s failed %s probe", end.Container, strings.ToLower(probe))
		if slices.ContainsFunc(events, func(e archive.Event) bool { return strings.HasPrefix(e.Message, killing) }) {
			return fmt.Sprintf("%s after its %s probe failed", wasKilled, strings.ToLower(probe))
		}
	}
	hook := lastEvent(events, failedHook)
	isInItsTime := isOnlyAttempt || !hook.LastAt.Before(end.StartedAt)
	if hook.Reason != "" && isInItsTime && p.mayHavePostStart(end.Container) {
		return wasKilled + " after its postStart hook failed"
	}
	return ""
}

const failedHook = "FailedPostStartHook"

// mayHavePostStart is needed since the Event on a hook names no container.
func (p Pod) mayHavePostStart(name string) bool {
	hasHook := func(c corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PostStart != nil }
	return len(p.Spec.InitContainers)+len(p.Spec.Containers) == 1 || hasHook(p.container(name))
}
