// Package kubelet stands in for a node: it writes the pod status that a kubelet
// would, and runs nothing. Each function reads the pod afresh, so the one passed
// in needs only its namespace and name, and returns the pod as stored.
package kubelet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// Run makes the pod Running and Ready since the given time.
func Run(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, since time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setRunning(pod, metav1.NewTime(since)) })
}

// Succeed ends every container with exit code 0 at the given time.
func Succeed(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, at time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setFinished(pod, corev1.PodSucceeded, 0, metav1.NewTime(at)) })
}

// Fail ends the pod's main containers with exitCode at the given time.
func Fail(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, exitCode int32, at time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setFinished(pod, corev1.PodFailed, exitCode, metav1.NewTime(at)) })
}

// Restart ends a running pod's main containers with exitCode, and starts them again at the given time.
func Restart(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, exitCode int32, at time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setRestarted(pod, exitCode, metav1.NewTime(at)) })
}

// Evict fails the pod as a kubelet does when its storage is over the limit. It takes no
// time, because such a pod's finish is when the API server stored the status.
func Evict(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*corev1.Pod, error) {
	return write(ctx, client, pod, setEvicted)
}

// ShutDown fails a pod that a graceful node shutdown has stopped. Such a pod is not deleted, and shows no sign before.
func ShutDown(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*corev1.Pod, error) {
	return write(ctx, client, pod, setShutDown)
}

// StopSidecar ends a running pod as Tekton does. Its last container is restarted with an image that lacks its command.
func StopSidecar(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*corev1.Pod, error) {
	return write(ctx, client, pod, setSidecarStopped)
}

// Unschedulable leaves the pod Pending, with no node that fits since the given time.
func Unschedulable(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, since time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setUnschedulable(pod, metav1.NewTime(since)) })
}

// ImagePullBackOff leaves the pod Pending, scheduled at the given time, with
// main containers whose images cannot be pulled.
func ImagePullBackOff(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, since time.Time) (*corev1.Pod, error) {
	return write(ctx, client, pod, func(pod *corev1.Pod) { setImagePullBackOff(pod, metav1.NewTime(since)) })
}

// conflictBackoff outlasts a controller that is busy with the same pod.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

func write(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, change func(*corev1.Pod)) (*corev1.Pod, error) {
	pods := client.CoreV1().Pods(pod.Namespace)
	var stored *corev1.Pod
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		change(current)
		stored, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{FieldManager: "kubelet"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("writing the status of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return stored, nil
}
