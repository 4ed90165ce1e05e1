package changes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// envComparison names variables, and never gives a literal value.
type envComparison struct {
	earlier, later *archive.EnvDigests
	isUnknown      bool
}

// literal stands for a value that the manifest has.
const literal = "(a value)"

// compare names a container only if the change is not the same in all of them, as it is in the steps of a task.
func (e *envComparison) compare(pairs []pair) (all list) {
	own := make([]list, len(pairs))
	for i, p := range pairs {
		own[i] = e.compareOne(p)
	}
	for i, changes := range own {
		for _, change := range changes {
			lacksIt := func(other list) bool { return !slices.Contains(other, change) }
			if slices.ContainsFunc(own, lacksIt) {
				change.What += " of " + pairs[i].name
			}
			if !slices.Contains(all, change) {
				all = append(all, change)
			}
		}
	}
	return all
}

func (e *envComparison) compareOne(p pair) (changes list) {
	for _, name := range keysOf(p.from.env, p.to.env) {
		from := sourceOf(p.from.env[name])
		to := sourceOf(p.to.env[name])
		changes.add("env "+name, from, to)
		if from == literal && to == literal && e.differs(p.name+"/"+name) {
			changes = append(changes, Change{What: "env " + name})
		}
	}
	changes.add("envFrom", p.from.envFrom, p.to.envFrom)
	return changes
}

func (e *envComparison) differs(variable string) bool {
	if e.earlier == nil || e.later == nil || e.earlier.Key != e.later.Key {
		e.isUnknown = true
		return false
	}
	return e.earlier.Values[variable] != e.later.Values[variable]
}

// sourceOf is empty for the zero variable.
func sourceOf(variable corev1.EnvVar) string {
	from := variable.ValueFrom
	switch {
	case variable.Name == "":
		return ""
	case from == nil:
		return literal
	case from.SecretKeyRef != nil:
		return "key " + from.SecretKeyRef.Key + " of Secret/" + from.SecretKeyRef.Name
	case from.ConfigMapKeyRef != nil:
		return "key " + from.ConfigMapKeyRef.Key + " of ConfigMap/" + from.ConfigMapKeyRef.Name
	case from.FieldRef != nil:
		return from.FieldRef.FieldPath
	case from.ResourceFieldRef != nil:
		return from.ResourceFieldRef.Resource
	case from.FileKeyRef != nil:
		return "key " + from.FileKeyRef.Key + " of the file " + from.FileKeyRef.Path
	}
	return "(a reference)"
}

func sourcesOf(sources []corev1.EnvFromSource) string {
	var names []string
	for _, source := range sources {
		if source.ConfigMapRef != nil {
			names = append(names, "ConfigMap/"+source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			names = append(names, "Secret/"+source.SecretRef.Name)
		}
	}
	return strings.Join(names, ", ")
}
