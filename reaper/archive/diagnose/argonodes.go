package diagnose

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// workflow has the fields that say how one ended.
type workflow struct {
	Metadata metav1.ObjectMeta
	Spec     workflowSpec
	Status   struct {
		Message, CompressedNodes   string
		OffloadNodeStatusVersion   string
		StartedAt, FinishedAt      metav1.Time
		Nodes                      map[string]node
		StoredTemplates            map[string]template
		StoredWorkflowTemplateSpec workflowSpec
	}
	// byName has the nodes again, since a node's name starts with those of the nodes that it is in.
	byName map[string]node
}

type node struct {
	ID, Name, Type, Phase, Message string
	BoundaryID                     string
	TemplateName, TemplateScope    string
	TemplateRef                    struct{ Name, Template string }
	NodeFlag                       struct{ Hooked bool }
	FinishedAt                     metav1.Time
	Children                       []string
}

func (n node) hasFailed() bool { return n.Phase == "Failed" || n.Phase == "Error" }

// doesWork is false for a node that only holds others, or is part of a pod.
func (n node) doesWork() bool {
	return !slices.Contains([]string{"DAG", "Steps", "StepGroup", "TaskGroup", "Retry", "Container"}, n.Type)
}

func (n node) wasShutDown() bool {
	return strings.HasPrefix(n.Message, "workflow shutdown with strategy")
}

// neverHadAPod also counts the nodes that are compressed, or kept in a database.
func (argo) neverHadAPod(run *unstructured.Unstructured) bool {
	status := decode[workflow](run).Status
	return len(status.Nodes) == 0 && status.CompressedNodes == "" && status.OffloadNodeStatusVersion == ""
}

func (argo) read(run Run, status *runStatus) {
	w := decode[workflow](run.Object)
	w.loadNodes()
	nodes := slices.Collect(maps.Values(w.Status.Nodes))
	wasShutDown := w.Spec.Shutdown != "" && (len(nodes) == 0 || slices.ContainsFunc(nodes, node.wasShutDown))
	status.isCancelled = status.isCancelled || (status.hasEnded && wasShutDown)
	status.TimedOut = w.hasTimedOut()
	if status.TimedOut {
		status.Reason = "the Workflow's deadline passed"
	}
	if len(nodes) == 0 {
		status.Tolerated = w.toleratedTasks()
		return
	}
	status.Decisive = true
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.Name, b.Name) })
	var failures []namedFailure
	harmless := sets.New[string]()
	harmful := sets.New[string]()
	for _, n := range nodes {
		if n.Phase == "Pending" && strings.Contains(n.Message, "forbidden") {
			status.refusal = "task " + w.taskName(n) + ": " + n.Message
		}
		if !n.doesWork() || !n.hasFailed() || n.wasShutDown() {
			continue
		}
		failure := w.describe(n)
		// What was still running is why time ran out, even if its failure is tolerated.
		failure.wasCutShort = status.TimedOut && !n.FinishedAt.Add(podstate.ClockSlack).Before(w.deadline()) && !w.wasRetried(n)
		isFatal := w.reachesTop(n, &failure)
		if isFatal || failure.wasCutShort {
			failures = append(failures, failure)
		}
		_, task := w.placeInBoundary(n)
		switch {
		case failure.wasCutShort || (isFatal && !failure.mayBeTolerated):
			harmful.Insert(task)
		case !w.wasRetried(n):
			harmless.Insert(task)
		}
	}
	status.blameFirst(failures)
	// In a timeout a pod that could not start is blamed before the one that the status names, but not if the run went on without it.
	if status.TimedOut {
		status.Tolerated = listOfTasks(harmless.Difference(harmful))
	}
}

// maxNodeBytes bounds what compressed nodes may unpack to. Past it the pods must do.
const maxNodeBytes = 16 << 20

func (w *workflow) loadNodes() {
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(w.Status.CompressedNodes))
	if text, err := gzip.NewReader(packed); err == nil {
		_ = json.NewDecoder(io.LimitReader(text, maxNodeBytes)).Decode(&w.Status.Nodes) // Broken JSON gives none.
	}
	w.byName = map[string]node{}
	for _, n := range w.Status.Nodes {
		w.byName[n.Name] = n
	}
}

// hasTimedOut goes by the end of the entrypoint, since an exit handler may run past the deadline.
func (w *workflow) hasTimedOut() bool {
	end := cmp.Or(w.byName[w.Metadata.Name].FinishedAt, w.Status.FinishedAt)
	return !w.deadline().IsZero() && !end.Time.Before(w.deadline())
}

// deadline is zero if there is none.
func (w *workflow) deadline() time.Time {
	seconds := cmp.Or(w.Spec.ActiveDeadlineSeconds, w.Status.StoredWorkflowTemplateSpec.ActiveDeadlineSeconds)
	if seconds <= 0 || w.Status.StartedAt.IsZero() {
		return time.Time{}
	}
	return w.Status.StartedAt.Add(time.Duration(seconds) * time.Second)
}

// reachesTop reports whether nothing around a node has made up for its failure. It notes in failure what it passes on the way.
func (w *workflow) reachesTop(n node, failure *namedFailure) bool {
	// The bound is for a status whose nodes are in each other.
	for range len(w.Status.Nodes) {
		failure.isHandler = failure.isHandler || n.NodeFlag.Hooked || isHookName(strings.TrimPrefix(n.Name, w.Metadata.Name))
		if w.wasRetried(n) {
			return false
		}
		boundary, isInside := w.Status.Nodes[n.BoundaryID]
		if !isInside {
			break
		}
		group, name := w.placeInBoundary(n)
		around := w.templateOf(boundary)
		hasPassed := boundary.Phase == "Succeeded" || w.byName[boundary.Name+group].Phase == "Succeeded"
		// A task's hook fails the Workflow whatever becomes of the task. Inside a handler, steps are tolerated as anywhere.
		isHook := isHookName(strings.TrimPrefix(n.Name, boundary.Name))
		if !isHook && (hasPassed || around.continuesAfter(name, n.Phase)) {
			return false
		}
		failure.mayBeTolerated = failure.mayBeTolerated || (around.expectsFailureOf(name) && !w.omitsOthers(n))
		n = boundary
	}
	return true
}

// placeInBoundary returns a node's step group, as in "[0]", and the name that its template gives its task.
func (w *workflow) placeInBoundary(n node) (group, task string) {
	boundary, isInside := w.Status.Nodes[n.BoundaryID]
	if !isInside {
		return "", ""
	}
	group, task, _ = strings.Cut(strings.TrimPrefix(n.Name, boundary.Name), ".")
	task, _, _ = strings.Cut(task, "(")
	return group, task
}

// wasRetried is true of every attempt but the last, and of that one while another may follow.
func (w *workflow) wasRetried(n node) bool {
	i := strings.LastIndex(n.Name, "(")
	if i < 0 || retryNumber.FindString(n.Name[i:]) != n.Name[i:] {
		return false
	}
	retry, isAttempt := w.byName[n.Name[:i]]
	number := numberAfter(strings.TrimSuffix(n.Name, ")"), "(")
	_, hasNext := w.byName[fmt.Sprintf("%s(%d)", retry.Name, number+1)]
	return isAttempt && (hasNext || !retry.hasFailed())
}

func (w *workflow) omitsOthers(n node) bool {
	return slices.ContainsFunc(n.Children, func(id string) bool { return w.Status.Nodes[id].Phase == "Omitted" })
}

func (w *workflow) taskName(n node) string {
	return cmp.Or(taskPath(n.Name, w.Metadata.Name), n.TemplateName, n.TemplateRef.Template)
}

// containerEnd is a node's message for a container that failed. Earlier releases of Argo leave out the container.
var containerEnd = regexp.MustCompile(`(?s)^(?:(\S+): )?(Error|OOMKilled) \(exit code (\d+)\)(?:: (.*))?`)

func (w *workflow) describe(n node) namedFailure {
	failure := namedFailure{at: n.FinishedAt.Time, culprit: archive.Culprit{Task: w.taskName(n)}, text: cmp.Or(n.Message, "it failed")}
	if n.Type != "Pod" {
		return failure
	}
	failure.culprit.Pod = w.podName(n)
	match := containerEnd.FindStringSubmatch(n.Message)
	if match == nil {
		return failure
	}
	container := cmp.Or(match[1], "main")
	failure.culprit.Container = container
	failure.culprit.Step = argo{}.stepOf(container)
	failure.text = withDetail(subjectOf(container)+" exited with "+match[3], lastWords(match[4]))
	if match[2] == oomKilled {
		failure.text = subjectOf(container) + " " + ranOutOfMemory
	}
	return failure
}

// podName is made as Argo makes it, since a node does not have it.
func (w *workflow) podName(n node) string {
	const maxPrefix = 242
	template := cmp.Or(n.TemplateName, n.TemplateRef.Template)
	isOldFormat := w.Metadata.Annotations["workflows.argoproj.io/pod-name-format"] == "v1"
	if isOldFormat || n.Name == w.Metadata.Name || template == "" {
		return n.ID
	}
	return fmt.Sprintf("%.*s-%s", maxPrefix, w.Metadata.Name+"-"+template, argo{}.podKey(n.ID))
}
