package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
)

var (
	// ErrNoArchiver means that the cluster has none.
	ErrNoArchiver = errors.New("there is no archiver")
	// ErrNotReady means that one is installed, and does not serve.
	ErrNotReady = errors.New("the archiver is not ready")
)

const (
	archiverName  = "podlapse-archiver"
	storageAdvice = "set the chart's archive.volume.storageClassName, or archive.bucket"
	readersAdvice = "ask to be in the chart's readers or archive.readers, which name no one by default on GKE, or pass --archive-url"
)

// findArchiver returns the pods to try, in order.
func findArchiver(ctx context.Context, cluster *kube.Client, namespace string) (names []string, port int32, err error) {
	var unready string
	q := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: namespace, LabelSelector: delivery.ArchiverSelector}
	err = kube.Each(ctx, cluster, q, func(pod *corev1.Pod) error {
		switch why := whyUnready(pod); {
		case why == "":
			names = append(names, pod.Name)
			port = httpsPort(pod)
		case strings.Contains(why, "unbound immediate PersistentVolumeClaims"):
			unready = fmt.Sprintf("pod %s has no volume, as when the cluster has no default StorageClass; %s", pod.Name, storageAdvice)
		default:
			unready = fmt.Sprintf(`pod %s %s; see "kubectl describe pod -n %s %s"`, pod.Name, why, namespace, pod.Name)
		}
		return nil
	})
	switch {
	case kube.Classify(err) == kube.Forbidden:
		return findByService(ctx, cluster, namespace)
	case err != nil:
		return nil, 0, fmt.Errorf("find the archiver: %w", err)
	case len(names) > 0:
		return names, port, nil
	case unready != "":
		return nil, 0, fmt.Errorf("%w: %s", ErrNotReady, unready)
	}
	return nil, 0, whyNoPod(ctx, cluster, namespace)
}

// triedReplicas is how many of the StatefulSet's pods a reader tries, who cannot see which are ready.
const triedReplicas = 3

// findByService needs only what the chart grants to readers.
func findByService(ctx context.Context, cluster *kube.Client, namespace string) (names []string, port int32, err error) {
	service, err := readService(ctx, cluster, namespace)
	switch {
	case kube.Classify(err) == kube.Forbidden:
		// With the archive off, the Role is missing too.
		return nil, 0, fmt.Errorf("%w in namespace %s that you may reach; if the archive is on, %s",
			ErrNoArchiver, namespace, readersAdvice)
	case kube.Classify(err) == kube.Absent:
		return nil, 0, errOff(namespace)
	case err != nil:
		return nil, 0, fmt.Errorf("find the archiver: %w", err)
	}
	for _, served := range service.Spec.Ports {
		if served.Name == "https" {
			port = served.TargetPort.IntVal
		}
	}
	if port == 0 {
		return nil, 0, errors.New("the archiver's Service does not give its port's number; its chart is older than this command")
	}
	for ordinal := range triedReplicas {
		names = append(names, fmt.Sprint(archiverName, "-", ordinal))
	}
	return names, port, nil
}

func readService(ctx context.Context, cluster *kube.Client, namespace string) (*corev1.Service, error) {
	service := &corev1.Service{}
	err := cluster.Core.Get().Namespace(namespace).Resource("services").Name(archiverName).Do(ctx).Into(service)
	return service, err
}

func httpsPort(pod *corev1.Pod) int32 { return delivery.Port(pod, "https") }

// whyUnready is empty for a pod that serves.
func whyUnready(pod *corev1.Pod) string {
	condition := func(kind corev1.PodConditionType) corev1.PodCondition {
		i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		if i < 0 {
			return corev1.PodCondition{}
		}
		return pod.Status.Conditions[i]
	}
	switch scheduled := condition(corev1.PodScheduled); {
	case pod.DeletionTimestamp != nil:
		return "is terminating"
	case httpsPort(pod) == 0:
		return "has no port named https"
	case condition(corev1.PodReady).Status == corev1.ConditionTrue:
		return ""
	case scheduled.Status == corev1.ConditionFalse:
		return fmt.Sprintf("is Pending (%.200s)", strings.TrimSpace(scheduled.Message))
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			return "is in " + waiting.Reason
		}
	}
	return fmt.Sprintf("is %s, and not ready", pod.Status.Phase)
}

const elsewhere = "pass --install-namespace or --archive-url"

func errOff(namespace string) error {
	return fmt.Errorf("%w in namespace %s; set the chart's archive.enabled, or %s", ErrNoArchiver, namespace, elsewhere)
}

// whyNoPod says to turn the archive on only where it is known to be off.
func whyNoPod(ctx context.Context, cluster *kube.Client, namespace string) error {
	_, err := readService(ctx, cluster, namespace)
	switch {
	case err == nil:
		return fmt.Errorf(`%w: its StatefulSet has no pod; see "kubectl describe statefulset -n %s %s"`,
			ErrNotReady, namespace, archiverName)
	case kube.Classify(err) == kube.Absent:
		return errOff(namespace)
	}
	return fmt.Errorf(`%w pod in namespace %s; an administrator's "podlapse status" says why, or %s`, ErrNoArchiver, namespace, elsewhere)
}
