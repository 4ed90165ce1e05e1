package changes

import (
	"encoding/json"
	"maps"
	"slices"
)

// parameter is one of Tekton's or Argo's. Its value is a text, a list or an object.
type parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

type arguments struct {
	Parameters []parameter `json:"parameters"`
}

// template is one of a Workflow's.
type template struct {
	Name   string `json:"name"`
	Script struct {
		Source string `json:"source"`
	} `json:"script"`
}

type run struct {
	Kind string `json:"kind"`
	Spec struct {
		Params    []parameter `json:"params"`
		Arguments arguments   `json:"arguments"`
		Templates []template  `json:"templates"`
	} `json:"spec"`
	Status struct {
		// Template has the defaults of a Workflow that was made from one.
		Template struct {
			Arguments arguments  `json:"arguments"`
			Templates []template `json:"templates"`
		} `json:"storedWorkflowTemplateSpec"`
		// Stored has those that the Workflow has taken from others, by where they came from.
		Stored map[string]template `json:"storedTemplates"`
	} `json:"status"`
}

// OfRuns compares the parameters and scripts in two manifests. It says nothing of one that has been erased.
func OfRuns(earlier, later []byte) []Change {
	from, to := decode(earlier), decode(later)
	if from.Kind == "" || to.Kind == "" {
		return nil
	}
	var changes list
	changes.addEach(func(name string) string { return "parameter " + name }, from.parameters(), to.parameters())
	changes.addScripts(from.templates(), to.templates())
	return changes
}

// addScripts passes over a template that one side lacks, since a Workflow stores only those that it has needed.
func (l *list) addScripts(from, to map[string]template) {
	for _, key := range keysOf(from, to) {
		earlier, wasThere := from[key]
		later, isThere := to[key]
		change := Change{What: "script of " + later.Name}
		if wasThere && isThere && earlier.Script != later.Script && !slices.Contains(*l, change) {
			*l = append(*l, change)
		}
	}
}

func (r run) templates() map[string]template {
	all := map[string]template{}
	maps.Copy(all, r.Status.Stored)
	for _, t := range slices.Concat(r.Status.Template.Templates, r.Spec.Templates) {
		all[t.Name] = t
	}
	return all
}

func decode(manifest []byte) (r run) {
	_ = json.Unmarshal(manifest, &r) // A field that another kind gives another shape stays empty.
	return r
}

func (r run) parameters() map[string]string {
	values := map[string]string{}
	for _, parameters := range [][]parameter{r.Status.Template.Arguments.Parameters, r.Spec.Arguments.Parameters, r.Spec.Params} {
		for _, p := range parameters {
			values[p.Name] = textOf(p.Value)
		}
	}
	return values
}

// textOf leaves JSON as it is, unless that is a text.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil || text == "" {
		return string(value)
	}
	return text
}
