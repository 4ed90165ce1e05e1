package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	workflowKind stamp.Kind = "Workflow.argoproj.io"

	workflowLabel      = "workflows.argoproj.io/workflow"
	nodeNameAnnotation = "workflows.argoproj.io/node-name"

	// skippedInSet is the exit code of a container whose dependency has failed.
	skippedInSet = 64
)

// argo reads a Workflow's pod here, and the Workflow in argonodes.go.
type argo struct{}

func isArgoStep(labels map[string]string) bool { return labels[workflowLabel] != "" }

func isArgosOwn(container string) bool { return container == "init" || container == "wait" }

var (
	// retryNumber follows the name of each attempt. An item of a loop has a colon after its number.
	retryNumber = regexp.MustCompile(`\(\d+\)`)
	groupNumber = regexp.MustCompile(`\[\d+\]`)
)

func (argo) taskOf(pod *archive.Record) task {
	isHandler := pod.Labels["workflows.argoproj.io/on-exit"] == "true" || isHookName(pod.Task)
	if pod.Task == "" {
		// Earlier releases kept no node's name. The pod's has that of its template.
		return task{key: Stem(pod.Name), isHandler: isHandler}
	}
	t := task{key: pod.Task, try: numberAfter(strings.TrimSuffix(pod.Task, ")"), "("), isExact: true, isHandler: isHandler}
	if strings.Contains(pod.Task, "(") {
		t.key = retryNumber.ReplaceAllString(pod.Task, "")
	}
	if pod.Outcome != archive.Succeeded {
		t.name = taskPath(pod.Task, pod.Labels[workflowLabel])
	}
	return t
}

func isHookName(node string) bool {
	return strings.Contains(node, ".onExit") || strings.Contains(node, ".hooks.")
}

// taskPath is a node's name without what differs from run to run.
func taskPath(node, workflow string) string {
	path := strings.TrimPrefix(node, workflow)
	path = retryNumber.ReplaceAllString(path, "")
	path = groupNumber.ReplaceAllString(path, "")
	return archive.Shorten(strings.TrimPrefix(path, "."), maxName)
}

// ownName is the last part of a task's path, without a loop's item.
func ownName(path string) string {
	if i := strings.LastIndex(path, "("); i >= 0 && strings.HasSuffix(path, ")") {
		path = path[:i]
	}
	return path[strings.LastIndex(path, ".")+1:]
}

func (argo) stepOf(container string) string {
	if container == "main" || isArgosOwn(container) {
		return ""
	}
	return container
}

// failedContainer takes a skipped container only for want of another. Of those that end together,
// Argo's own and the ones that it stopped come last.
func (argo) failedContainer(attempts []archive.Log) (archive.Log, bool) {
	follows := func(a archive.Log) int { return rankIf(a.Container == "wait" || wasSignalled(a), 1) }
	ran := slices.DeleteFunc(slices.Clone(attempts), func(a archive.Log) bool {
		return exitedBadly(a) && *a.ExitCode == skippedInSet && strings.HasPrefix(cmp.Or(a.Message, "dependency"), "dependency")
	})
	slices.SortStableFunc(ran, func(a, b archive.Log) int { return follows(a) - follows(b) })
	failed, found := firstFailure(ran)
	if found && failed.Container != "wait" && !wasSignalled(failed) {
		return failed, true
	}
	// A program's own exit code may be 64 too.
	main := slices.IndexFunc(attempts, func(a archive.Log) bool { return a.Container == "main" && HasFailed(a) && a.Message == "" })
	if main >= 0 && (!found || !failed.FinishedAt.Before(attempts[main].FinishedAt)) {
		return attempts[main], true
	}
	if found {
		return failed, true
	}
	return firstFailure(attempts)
}

// deletion is for a pod that was pending, since Argo stops a running one with a signal.
func (argo) deletion(p Pod) Cause {
	if decode[workflow](p.Owner.Object).Spec.Shutdown == "" {
		return Cause{}
	}
	return Cause{Text: "its Workflow was stopped", By: archive.ByOwner, isCancelled: true}
}

// podKey is the hash that ends a pod's name, in either of Argo's formats.
func (argo) podKey(name string) string { return name[strings.LastIndex(name, "-")+1:] }
