package changes

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// scriptPlacer is the init container that writes the scripts of a Tekton task's steps.
const scriptPlacer = "place-scripts"

// scriptFile matches the random end of the name that Tekton gives a script.
var scriptFile = regexp.MustCompile(`(/tekton/scripts/(?:sidecar-)?script-\d+)-[a-z0-9]+`)

// enginesVariables start the names of those that an engine sets anew for each pod.
var enginesVariables = []string{"ARGO_", "SPARK_APPLICATION_ID", "SPARK_LOCAL_DIRS", "SPARK_DRIVER_URL", "SPARK_EXECUTOR_ID"}

// unwrap returns a container as its user wrote it, or false for one that is an engine's own.
func unwrap(pod *corev1.Pod, c corev1.Container) (_ corev1.Container, isUsers bool) {
	steps := diagnose.Steps(pod.Labels, podstate.Containers(pod))
	if len(steps) > 0 && !slices.Contains(steps, c.Name) {
		return c, false
	}
	c.Env = slices.DeleteFunc(slices.Clone(c.Env), func(variable corev1.EnvVar) bool {
		return slices.ContainsFunc(enginesVariables, func(prefix string) bool { return strings.HasPrefix(variable.Name, prefix) })
	})
	if len(c.Command) == 0 {
		return c, true
	}
	switch {
	case c.Command[0] == "/tekton/bin/entrypoint":
		// Its own flags come first, and end with: -entrypoint COMMAND -- ARGUMENTS
		flags, arguments := cutAt(c.Args, "--")
		_, command := cutAt(flags, "-entrypoint")
		c.Command = withoutRandomEnds(command[:min(len(command), 1)])
		c.Args = withoutRandomEnds(arguments)
	case path.Base(c.Command[0]) == "argoexec":
		_, c.Command = cutAt(c.Command, "--")
	}
	return c, true
}

func cutAt(words []string, separator string) (before, after []string) {
	i := slices.Index(words, separator)
	if i < 0 {
		return words, nil
	}
	return words[:i], words[i+1:]
}

func withoutRandomEnds(words []string) (plain []string) {
	for _, word := range words {
		plain = append(plain, scriptFile.ReplaceAllString(word, "$1"))
	}
	return plain
}

// scriptsOf is empty for a pod that is not a Tekton task's.
func scriptsOf(pod *corev1.Pod) string {
	for _, c := range pod.Spec.InitContainers {
		if c.Name == scriptPlacer {
			return strings.Join(withoutRandomEnds(c.Args), "\n")
		}
	}
	return ""
}

// ownNamesOf replaces the generated names of a pod and its owners, which an engine may put in its arguments.
func ownNamesOf(pod *corev1.Pod) *strings.Replacer {
	names := []string{pod.Name}
	for _, owner := range diagnose.OwnersOf(pod) {
		names = append(names, owner.Name, string(owner.UID))
	}
	// A name with no digit may be a word of the command, unless it has a generated end.
	names = slices.DeleteFunc(names, func(name string) bool {
		return diagnose.Stem(name) == name && !strings.ContainsAny(name, "0123456789")
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, name := range names {
		pairs = append(pairs, name, "NAME")
	}
	return strings.NewReplacer(pairs...)
}
