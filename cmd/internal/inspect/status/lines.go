package status

import (
	"fmt"
	"slices"

	"podlapse.io/podlapse/cmd/internal/output"
)

// subject is what a check finds, without the namespace and the objects in which it finds it.
type subject struct {
	// noun is empty for a check that counts nothing.
	noun, what string
	// fixForAll is set where one command mends every namespace.
	fixForAll string
}

// Line is a check on the install or on one namespace, or the sum of one check on several.
type Line struct {
	Check
	// Parts has the checks that were summed up, if any.
	Parts []Check
}

// Lines returns the checks so that their number does not depend on that of the namespaces.
func (r *Report) Lines() []Line {
	type key struct {
		name  string
		state State
		subject
	}
	keyOf := func(c Check) key { return key{c.Name, c.State, c.subject} }
	alike := map[key][]Check{}
	amiss := map[string]bool{}
	for _, c := range r.Checks {
		if c.Namespace != "" {
			alike[keyOf(c)] = append(alike[keyOf(c)], c)
			amiss[c.Name] = amiss[c.Name] || c.State != OK
		}
	}
	var lines []Line
	for _, c := range r.Checks {
		parts := alike[keyOf(c)]
		switch {
		case c.Namespace == "":
			lines = append(lines, Line{Check: c})
		case c.State == OK && amiss[c.Name]:
			// A check is only as good as its worst namespace.
		case len(parts) == 1:
			lines = append(lines, Line{Check: c})
		case len(parts) > 1:
			lines = append(lines, Line{Check: sumOf(parts), Parts: parts})
			delete(alike, keyOf(c))
		}
	}
	return lines
}

// sumOf takes one check on several namespaces.
func sumOf(parts []Check) Check {
	first := parts[0]
	var namespaces []string
	var total int
	for _, part := range parts {
		namespaces = append(namespaces, part.Namespace)
		total += part.count
	}
	where := "in " + output.Count(len(namespaces), "namespace")
	sum := Check{Name: first.Name, State: first.State, Fix: fixOf(parts)}
	switch {
	case first.subject.noun != "":
		sum.Message = fmt.Sprintf("%s %s, %s: %s", output.Count(total, first.subject.noun), first.subject.what, where, someOf(namespaces))
	case first.subject.what != "":
		sum.Message = fmt.Sprintf("%s %s: %s", first.subject.what, where, someOf(namespaces))
	default:
		sum.Message = fmt.Sprintf("%s: %s; in %s, %s", where, someOf(namespaces), first.Namespace, first.Message)
	}
	return sum
}

func fixOf(parts []Check) string {
	first := parts[0]
	differs := func(part Check) bool { return part.Fix != first.Fix }
	switch {
	case first.subject.fixForAll != "":
		return first.subject.fixForAll
	case slices.ContainsFunc(parts, differs):
		return first.Fix + "; and likewise in the other namespaces"
	}
	return first.Fix
}

// Needs names the checks that are not ok, for each namespace that has any. It need not have opted in.
func (r *Report) Needs() map[string][]string {
	needs := map[string][]string{}
	for _, c := range r.Checks {
		if c.Namespace != "" && c.State != OK && !slices.Contains(needs[c.Namespace], c.Name) {
			needs[c.Namespace] = append(needs[c.Namespace], c.Name)
		}
	}
	return needs
}
