package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
)

// judgeDeliveries says nothing unless the archiver has waited in vain for an agent that was ready.
func judgeDeliveries(health *api.Health) []Check {
	if len(health.OverdueNodes) == 0 {
		return nil
	}
	return []Check{{
		Name: "deliveries", State: Failed, Fix: seeAgentsLog(health.AgentNamespace, health.OverdueNodes[0]),
		Message: listed("node", health.OverdueNodes, "whose agent was ready, and did not send a pod in time"),
	}}
}

func seeAgentsLog(namespace, node string) string {
	const find = `see the log of the agent that "kubectl get pods -n %s -l %s --field-selector spec.nodeName=%s" names`
	return fmt.Sprintf(find, namespace, delivery.AgentSelector, node)
}

// isUp reports whether an agent's container has run for so long that it should be ready.
func isUp(agent *corev1.Pod, now time.Time) bool {
	const startTime = time.Minute
	return agent.DeletionTimestamp == nil && slices.ContainsFunc(agent.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Running != nil && now.Sub(s.State.Running.StartedAt.Time) > startTime
	})
}

// checkAgents names the nodes whose logs the archiver has to read from their kubelets.
func (i *Inspector) checkAgents(ctx context.Context, namespace string) Check {
	served, up := sets.New[string](), sets.New[string]()
	agents := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: namespace, LabelSelector: delivery.AgentSelector}
	err := kube.Each(ctx, i.Client, agents, func(agent *corev1.Pod) error {
		if delivery.IsServing(agent) {
			served.Insert(agent.Spec.NodeName)
		}
		if isUp(agent, time.Now()) {
			up.Insert(agent.Spec.NodeName)
		}
		return nil
	})
	if err != nil {
		return couldNotCheck("agents", err)
	}
	var nodes int
	var without []string
	err = kube.Each(ctx, i.Client, kube.Query{Kind: kube.Node, Form: kube.Whole}, func(node *corev1.Node) error {
		nodes++
		if !served.Has(node.Name) || strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "docker://") {
			without = append(without, node.Name)
		}
		return nil
	})
	unready := sets.List(up.Difference(served))
	switch {
	case err != nil:
		return couldNotCheck("agents", err)
	case len(unready) > 0:
		return Check{
			Name: "agents", State: Warning, Fix: seeAgentsLog(namespace, unready[0]) + "; a mesh or a network policy may shut it out",
			Message: listed("node", unready, "whose agent runs and is not ready, as when it cannot deliver to the archiver"),
		}
	case len(without) == 0:
		return Check{Name: "agents", State: OK, Message: "an agent is ready on each of " + output.Count(nodes, "node")}
	}
	return Check{
		Name: "agents", State: Warning,
		Message: listed("node", without, "with no working agent, where rotated files and early attempts are not saved"),
		Fix:     fmt.Sprintf(`see "kubectl describe daemonset -n %s podlapse-agent"; its namespace must allow privileged pods`, namespace),
	}
}
