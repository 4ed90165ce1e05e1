package diagnose

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

// workflowSpec has the fields that say which failures a Workflow expects. Its nodes do not.
type workflowSpec struct {
	Shutdown              string
	ActiveDeadlineSeconds int64
	Templates             []template
}

type template struct {
	Name  string
	DAG   struct{ Tasks []templateTask }
	Steps [][]templateTask
}

type templateTask struct {
	Name, Depends string
	ContinueOn    struct{ Failed, Error bool }
}

func (t template) tasks() []templateTask {
	return slices.Concat(t.DAG.Tasks, slices.Concat(t.Steps...))
}

func (t template) continuesAfter(name, phase string) bool {
	return slices.ContainsFunc(t.tasks(), func(task templateTask) bool {
		continues := task.ContinueOn.Failed
		if phase == "Error" {
			continues = task.ContinueOn.Error
		}
		return task.Name == name && continues
	})
}

// expectsFailureOf reports whether another task is to run after this one has failed.
func (t template) expectsFailureOf(name string) bool {
	isOperator := func(r rune) bool { return strings.ContainsRune(" ()&|", r) }
	results := []string{name + ".Failed", name + ".Errored", name + ".AllFailed", name + ".AnySucceeded"}
	return slices.ContainsFunc(t.DAG.Tasks, func(task templateTask) bool {
		return slices.ContainsFunc(strings.FieldsFunc(task.Depends, isOperator), func(term string) bool { return slices.Contains(results, term) })
	})
}

func (w *workflow) ownTemplates() []template {
	return slices.Concat(w.Spec.Templates, w.Status.StoredWorkflowTemplateSpec.Templates)
}

// templateOf returns the zero template for one that is inline.
func (w *workflow) templateOf(n node) template {
	referred := n.TemplateRef.Name + "/" + n.TemplateRef.Template
	for _, key := range []string{"namespaced/" + referred, "cluster/" + referred, n.TemplateScope + "/" + n.TemplateName} {
		if stored, isStored := w.Status.StoredTemplates[key]; isStored {
			return stored
		}
	}
	for _, own := range w.ownTemplates() {
		if own.Name == n.TemplateName {
			return own
		}
	}
	return template{}
}

// toleratedTasks is for a Workflow whose nodes are in a database.
func (w *workflow) toleratedTasks() string {
	names := sets.New[string]()
	for _, t := range slices.AppendSeq(w.ownTemplates(), maps.Values(w.Status.StoredTemplates)) {
		for _, task := range t.tasks() {
			if task.ContinueOn.Failed {
				names.Insert(task.Name)
			}
		}
	}
	return listOfTasks(names)
}

func listOfTasks(names sets.Set[string]) string {
	return archive.Clip(strings.Join(sets.List(names), " "))
}
