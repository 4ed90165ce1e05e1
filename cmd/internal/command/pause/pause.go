// Package pause puts a namespace's brake on, and takes it off.
package pause

import (
	"context"
	"errors"
	"fmt"
	"io"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// setPaused goes on past a namespace that fails.
func setPaused(ctx context.Context, client *kube.Client, namespaces []string, paused bool, stdout, stderr io.Writer) (failures error) {
	value := "null"
	state := "resumed"
	if paused {
		value = `"true"`
		state = "paused"
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, stamp.PausedLabel, value)
	for _, name := range namespaces {
		namespace, err := client.PatchMetadata(ctx, "", stamp.Ref{Kind: kube.Namespace, Name: name}, patch)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("namespace %s is not %s: %w", name, state, err))
			continue
		}
		output.Linef(stdout, "namespace/%s %s", name, state)
		if namespace.GetLabels()[stamp.EnabledLabel] == "" {
			output.Linef(stderr, "warning: namespace %s has not opted in; if you meant another, name it", name)
		}
	}
	return failures
}
