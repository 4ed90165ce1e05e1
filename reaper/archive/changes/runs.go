package changes

import (
	"encoding/json"
)

// parameter is one of Tekton's or Argo's. Its value is a text, a list or an object.
type parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

type arguments struct {
	Parameters []parameter `json:"parameters"`
}

type run struct {
	Kind string `json:"kind"`
	Spec struct {
		Params    []parameter `json:"params"`
		Arguments arguments   `json:"arguments"`
	} `json:"spec"`
	Status struct {
		// Template has the defaults of a Workflow that was made from one.
		Template struct {
			Arguments arguments `json:"arguments"`
		} `json:"storedWorkflowTemplateSpec"`
	} `json:"status"`
}

// OfRuns compares the parameters in two manifests. It says nothing of one that has been erased.
func OfRuns(earlier, later []byte) []Change {
	from, to := decode(earlier), decode(later)
	if from.Kind == "" || to.Kind == "" {
		return nil
	}
	var changes list
	changes.addEach(func(name string) string { return "parameter " + name }, from.parameters(), to.parameters())
	return changes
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
