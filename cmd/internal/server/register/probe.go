package register

import (
	"context"
	"errors"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	firstProbePause = 20 * time.Millisecond
	maxProbePause   = 2 * time.Second
	// refusedProbes is how often the probe pod may be refused before any webhook
	// sees it, as by a missing service account, until validation alone counts.
	refusedProbes = 5
)

// Probe finds out when the API server has begun to call a new webhook, which
// is a moment after it has accepted the configurations.
type Probe struct {
	mutated, validated atomic.Bool
	refusals           atomic.Int32
}

// Observe notes the calls that reach next.
func (p *Probe) Observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/validate" {
			p.validated.Store(true)
		} else {
			p.mutated.Store(true)
		}
		next.ServeHTTP(w, r)
	})
}

// Ready passes once both configurations are in use.
func (p *Probe) Ready() error {
	if p.validated.Load() && (p.mutated.Load() || p.refusals.Load() >= refusedProbes) {
		return nil
	}
	return errors.New("the API server has not called the webhook yet")
}

// Run sends dry-run requests that the webhooks match, until Ready or ctx ends.
func (p *Probe) Run(ctx context.Context, core rest.Interface) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "podlapse-probe-", Labels: map[string]string{stamp.EnabledLabel: "false"},
	}}
	pauses := wait.Backoff{Duration: firstProbePause, Factor: 1.5, Cap: maxProbePause, Steps: math.MaxInt}.DelayFunc()
	_ = pauses.Until(ctx, true, true, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		// Only whether the webhook was called matters, not the answer.
		_ = core.Post().Resource("namespaces").Param("dryRun", metav1.DryRunAll).Body(namespace).Do(ctx).Error()
		err := core.Post().Namespace(metav1.NamespaceDefault).Resource("pods").Param("dryRun", metav1.DryRunAll).Body(ProbePod()).Do(ctx).Error()
		if p.validated.Load() && kube.CreateRefused(err) {
			p.refusals.Add(1)
		}
		return p.Ready() == nil, nil
	})
}

// ProbePod is for a dry-run create. The webhook sees it in any namespace that
// is not excluded, and replaces or removes its label. It passes the restricted
// Pod Security level.
func ProbePod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "podlapse-probe-", Labels: map[string]string{stamp.ReapLabel: string(stamp.ReapRefresh)}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{Name: "probe", Image: "podlapse-probe", SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				RunAsNonRoot:             new(true),
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}},
		},
	}
}
