package podstate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

// Containers names a pod's init containers, its main ones and its ephemeral ones.
func Containers(pod *corev1.Pod) (names []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		names = append(names, c.Name)
	}
	return names
}

// DefaultContainer is the one that "kubectl logs" picks.
func DefaultContainer(pod *corev1.Pod) string {
	if name := pod.Annotations["kubectl.kubernetes.io/default-container"]; slices.Contains(Containers(pod), name) ||
		len(pod.Spec.Containers) == 0 {
		return name
	}
	return pod.Spec.Containers[0].Name
}

// Owners returns a pod's owner, and those above it that its stamp names. Those in between may have no UID.
func Owners(pod *corev1.Pod) []stamp.Ref {
	owner := stamp.RefTo(stamp.OwnerOf(pod.OwnerReferences))
	s, err := stamp.Read(stamp.Pod, pod)
	if err != nil || owner.Exists() && s.Owner.UID != owner.UID {
		return slices.DeleteFunc([]stamp.Ref{owner}, func(ref stamp.Ref) bool { return !ref.Exists() })
	}
	all := s.Owners()
	for i := 1; i < len(all); i++ {
		if all[i].Kind == s.Run.Kind && all[i].Name == s.Run.Name {
			all[i].UID = s.Run.UID
		} else if i == len(all)-1 {
			all[i].UID = s.Group
		}
	}
	return all
}
