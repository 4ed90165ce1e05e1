package evaluate

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// randomPod has something in most fields, and a stamp under which every rule applies.
func randomPod(t *testing.T, seed int64, now time.Time) *corev1.Pod {
	pod, random := &corev1.Pod{}, rand.New(rand.NewPCG(uint64(seed), 0))
	randfill.NewWithSeed(seed).NilChance(0.4).NumElements(0, 2).Funcs(
		func(at *metav1.Time, c randfill.Continue) { at.Time = now.Add(-time.Duration(c.Intn(4)) * time.Hour) },
	).Fill(pod)
	pod.DeletionTimestamp, pod.OwnerReferences, pod.CreationTimestamp.Time, pod.Status.Reason = nil, nil, now.Add(-5*time.Hour), ""
	pod.Status.Phase = []corev1.PodPhase{corev1.PodPending, corev1.PodFailed, corev1.PodSucceeded}[random.IntN(3)]
	pod.Spec.RestartPolicy = []corev1.RestartPolicy{corev1.RestartPolicyAlways, corev1.RestartPolicyNever}[random.IntN(2)]
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: pod.CreationTimestamp,
	})
	pod.ManagedFields = append(pod.ManagedFields, metav1.ManagedFieldsEntry{Subresource: "status", Time: &metav1.Time{Time: now}})
	require.Empty(t, pod.Annotations[stamp.PolicyAnnotation])
	return pod
}

// This fails if a verdict comes to read a field that slim leaves out.
func TestASlimPodGetsTheVerdictOfTheWholePod(t *testing.T) {
	now, hour := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), stamp.After(time.Hour)
	decide := func(pod *corev1.Pod) Item {
		s := &stamp.Stamp{Namespace: pod.Namespace, Owner: stamp.Owner{Eligible: true}, Policy: stamp.Policy{
			Strategy: stamp.OnPodCompletion, Delay: stamp.Delays{Succeeded: hour, Failed: hour, Disrupted: stamp.Never()}, PendingDelay: hour, Force: true,
		}}
		require.NoError(t, s.SetOn(pod))
		result, err := (&Evaluator{Rules: owners.Builtin(), Source: &Files{}}).One(t.Context(), owners.Pod, pod, now)
		require.NoError(t, err)
		return result.Item()
	}
	seen := map[verdict.Reason]bool{}
	for seed := range int64(400) {
		whole := decide(randomPod(t, seed, now))
		require.Equal(t, whole, decide(slim(randomPod(t, seed, now))), "seed %d", seed)
		seen[whole.Reason] = true
	}
	for _, reason := range []verdict.Reason{verdict.ReasonDelay, verdict.ReasonDelayNever, verdict.ReasonStuckPending, verdict.ReasonEmptyDir, verdict.ReasonNotFinished} {
		assert.True(t, seen[reason], "no pod had the reason %s", reason)
	}
}
