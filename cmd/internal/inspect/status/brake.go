package status

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/stamp"
)

// checkBrake lists the paused namespaces.
func (i *Inspector) checkBrake(ctx context.Context, optedIn []*Namespace) (checks []Check) {
	paused, err := evaluate.NewCluster(i.Client, i.Namespace).Paused(ctx)
	if err != nil {
		return []Check{couldNotCheck("paused", err)}
	}
	names := sets.New(paused...)
	for _, namespace := range optedIn {
		namespace.Paused = names.Has(namespace.Name)
	}
	for _, name := range paused {
		checks = append(checks, Check{
			Name: "paused", Namespace: name, State: Warning, Message: "nothing is deleted or evicted here",
			Fix:     fmt.Sprintf(`to resume, run "kubectl label namespace %s %s-"`, name, stamp.PausedLabel),
			subject: subject{what: "nothing is deleted or evicted"},
		})
	}
	return checks
}
