package output

import (
	"io"
	"maps"
	"slices"
	"strings"
)

// Grouped holds the objects that each line of text is about.
type Grouped map[string][]string

// Add notes that a text applies to an object.
func (g Grouped) Add(text, namespace, name string) {
	g[text] = append(g[text], namespace+"/"+name)
}

// Write prints each text once, with all its objects.
func (g Grouped) Write(w io.Writer) {
	for _, text := range slices.Sorted(maps.Keys(g)) {
		Linef(w, "%s: %s", text, strings.Join(slices.Sorted(slices.Values(g[text])), ", "))
	}
}
