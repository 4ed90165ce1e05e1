package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func setRunning(pod *corev1.Pod, since metav1.Time) {
	setAdmitted(pod, corev1.PodRunning, since)
	setReady(pod, corev1.ConditionTrue, "", since)
	setSandbox(pod, corev1.ConditionTrue, since)
	setContainers(pod, running(since), running(since))
}

func setFinished(pod *corev1.Pod, phase corev1.PodPhase, exitCode int32, at metav1.Time) {
	setAdmitted(pod, phase, earlier(pod.CreationTimestamp, at))
	reason := "PodCompleted"
	if phase == corev1.PodFailed {
		reason = "PodFailed"
	}
	setReady(pod, corev1.ConditionFalse, reason, at)
	setSandbox(pod, corev1.ConditionFalse, at)
	if phase == corev1.PodSucceeded {
		setCondition(pod, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, Reason: reason})
	}
	started := *pod.Status.StartTime
	setContainers(pod, terminated(exitCode, started, at), terminated(0, started, at))
}

func setRestarted(pod *corev1.Pod, exitCode int32, at metav1.Time) {
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.LastTerminationState = terminated(exitCode, status.State.Running.StartedAt, at)
		status.State = running(at)
		status.RestartCount++
	}
}

const terminatedBySignal = 143

func setEvicted(pod *corev1.Pod) {
	setFinished(pod, corev1.PodFailed, terminatedBySignal, metav1.Now())
	pod.Status.Reason, pod.Status.Message = "Evicted", "Usage of an EmptyDir volume exceeds its limit."
}

func setShutDown(pod *corev1.Pod) {
	now := metav1.Now()
	setFinished(pod, corev1.PodFailed, terminatedBySignal, now)
	pod.Status.Reason = "Terminated"
	pod.Status.Message = "Pod was terminated in response to imminent node shutdown."
	setCondition(pod, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet,
		Message: pod.Status.Message, LastTransitionTime: now,
	})
}

func setSidecarStopped(pod *corev1.Pod) {
	now := metav1.Now()
	setFinished(pod, corev1.PodFailed, 0, now)
	sidecar := &pod.Status.ContainerStatuses[len(pod.Status.ContainerStatuses)-1]
	sidecar.RestartCount = 1
	sidecar.LastTerminationState = terminated(terminatedBySignal, *pod.Status.StartTime, now)
	sidecar.State = terminated(128, metav1.Unix(0, 0), now)
	sidecar.State.Terminated.Reason = "StartError"
}

func setUnschedulable(pod *corev1.Pod, since metav1.Time) {
	pod.Status.Phase = corev1.PodPending
	setCondition(pod, corev1.PodCondition{
		Type:               corev1.PodScheduled,
		Status:             corev1.ConditionFalse,
		Reason:             corev1.PodReasonUnschedulable,
		Message:            "0/1 nodes are available: 1 Insufficient cpu.",
		LastTransitionTime: since,
	})
}

func setImagePullBackOff(pod *corev1.Pod, since metav1.Time) {
	setAdmitted(pod, corev1.PodPending, since)
	setReady(pod, corev1.ConditionFalse, "ContainersNotReady", since)
	setSandbox(pod, corev1.ConditionTrue, since)
	waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image"}
	setContainers(pod, corev1.ContainerState{Waiting: waiting}, running(since))
}

// setAdmitted records that a node took the pod at the given time, unless one already had.
func setAdmitted(pod *corev1.Pod, phase corev1.PodPhase, at metav1.Time) {
	pod.Status.Phase = phase
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &at
	}
	for _, conditionType := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized} {
		setCondition(pod, corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, LastTransitionTime: at})
	}
}

func setReady(pod *corev1.Pod, status corev1.ConditionStatus, reason string, at metav1.Time) {
	for _, conditionType := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		setCondition(pod, corev1.PodCondition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: at})
	}
}

func setSandbox(pod *corev1.Pod, status corev1.ConditionStatus, at metav1.Time) {
	setCondition(pod, corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: status, LastTransitionTime: at})
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	for i, old := range pod.Status.Conditions {
		if old.Type != condition.Type {
			continue
		}
		if old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		pod.Status.Conditions[i] = condition
		return
	}
	pod.Status.Conditions = append(pod.Status.Conditions, condition)
}

// setContainers gives main containers and sidecars their states. Other init
// containers completed as the pod started.
func setContainers(pod *corev1.Pod, main, sidecar corev1.ContainerState) {
	before := pod.Status.ContainerStatuses
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		state := terminated(0, *pod.Status.StartTime, *pod.Status.StartTime)
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			state = sidecar
		}
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, containerStatus(container, state))
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, containerStatus(container, main))
	}
	for i, status := range before {
		pod.Status.ContainerStatuses[i].RestartCount = status.RestartCount
		pod.Status.ContainerStatuses[i].LastTerminationState = status.LastTerminationState
	}
}

func containerStatus(container corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
	up := state.Running != nil
	return corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: up, Started: &up}
}

func running(since metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}}
}

func terminated(exitCode int32, started, finished metav1.Time) corev1.ContainerState {
	reason := "Completed"
	if exitCode != 0 {
		reason = "Error"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: exitCode, Reason: reason, StartedAt: earlier(started, finished), FinishedAt: finished,
	}}
}

func earlier(a, b metav1.Time) metav1.Time {
	if a.Before(&b) {
		return a
	}
	return b
}
