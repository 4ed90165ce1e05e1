package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
)

// ApplyChart applies one of the chart's templates, with one value set.
func (c *Cluster) ApplyChart(ctx context.Context, template, value string) error {
	helm, errHelm := controlplane.Tool("helm")
	kubectl, errKubectl := controlplane.Tool("kubectl")
	if err := errors.Join(errHelm, errKubectl); err != nil {
		return err
	}
	apply := exec.CommandContext(ctx, "sh", "-c", `"$0" template "$1/manifests/chart" -n podlapse-system -s "templates/$3" --set "$4" | "$2" apply -f -`,
		helm, controlplane.ModuleRoot(), kubectl, template, value)
	apply.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig)
	if out, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("apply %s: %w: %s", template, err, out)
	}
	return nil
}

// Publish gives the install's ConfigMap the content that these values, as for --set, would.
func (c *Cluster) Publish(ctx context.Context, values string) error {
	return c.ApplyChart(ctx, "settings.yaml", values)
}

// EnableRuns does as the chart's runs.enabled, for the parts that are started from now on.
func (c *Cluster) EnableRuns(ctx context.Context) error {
	c.runs = true
	if err := c.Publish(ctx, "runs.enabled=true"); err != nil {
		return err
	}
	return c.ApplyChart(ctx, "runs-rbac.yaml", "runs.enabled=true")
}

func (c *Cluster) withRuns(args ...string) []string {
	if c.runs {
		return append(args, "--runs")
	}
	return args
}
