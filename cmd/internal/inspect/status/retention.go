package status

import (
	"context"
	"fmt"
	"slices"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
)

const retentionCheck = "archive-retention"

// checkRetentions says nothing while each namespace has the retention that it asks for.
func checkRetentions(ctx context.Context, reader api.Reader, health *api.Health) []Check {
	if health.BucketFault != "" {
		return nil
	}
	retentions, err := reader.Retentions(ctx)
	if err != nil {
		return []Check{couldNotCheck(retentionCheck, err)}
	}
	waiting := slices.DeleteFunc(slices.Clone(retentions), func(r api.Retention) bool { return r.Fault != "" })
	unreadable := slices.DeleteFunc(retentions, func(r api.Retention) bool { return r.Fault == "" })
	return slices.Concat(judgeWaiting(waiting), judgeUnreadable(unreadable))
}

func namespacesOf(retentions []api.Retention) (names []string) {
	for _, r := range retentions {
		names = append(names, r.Namespace)
	}
	return names
}

func judgeWaiting(waiting []api.Retention) []Check {
	if len(waiting) == 0 {
		return nil
	}
	var total api.Retention
	for _, r := range waiting {
		total.Copies += r.Copies
		total.Bytes += r.Bytes
		total.AtLeast = total.AtLeast || r.AtLeast
	}
	amount := fmt.Sprintf("%s (%s)", output.Copies(total.Copies), output.Bytes(total.Bytes))
	if total.AtLeast {
		amount = "at least " + amount
	}
	first := waiting[0]
	subject := fmt.Sprintf("namespace %s keeps its copies for %s, and a shorter retention of %s is waiting",
		first.Namespace, first.Applied, first.Waiting)
	scope := "-n " + first.Namespace
	if len(waiting) > 1 {
		subject = listed("namespace", namespacesOf(waiting), "where a shorter retention is waiting")
		subject += fmt.Sprintf(", as %s in place of %s in %s", first.Waiting, first.Applied, first.Namespace)
		scope = "-A"
	}
	return []Check{{
		Name: retentionCheck, State: Warning, Message: fmt.Sprintf("%s; it would remove %s", subject, amount),
		Fix: fmt.Sprintf(`if that is meant, run "podlapse archive erase --expired %s --confirm"; else put the setting back`, scope),
	}}
}

func judgeUnreadable(unreadable []api.Retention) []Check {
	if len(unreadable) == 0 {
		return nil
	}
	return []Check{{
		Name: retentionCheck, State: Warning,
		Message: listed("namespace", namespacesOf(unreadable), "where nothing expires, since the retention cannot be read"),
		Fix:     fmt.Sprintf("in %s, %.300s", unreadable[0].Namespace, unreadable[0].Fault),
	}}
}
