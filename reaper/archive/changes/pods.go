package changes

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// Pod is one side of a comparison.
type Pod struct {
	*corev1.Pod
	// Env is nil if its values are not known.
	Env *archive.EnvDigests
}

// Comparison has the changes that are likeliest to matter first.
type Comparison struct {
	Changes []Change `json:"changes,omitempty"`
	// EnvUnknown says that the two share a literal env variable whose values could not be compared.
	EnvUnknown bool `json:"envUnknown,omitempty"`
}

// pair is a container of one name in both pods. One that a pod lacks is zero.
type pair struct {
	name     string
	from, to container
}

// OfPods passes over what an engine makes anew for each pod.
func OfPods(earlier, later Pod) Comparison {
	pairs := pairsOf(containersOf(earlier.Pod), containersOf(later.Pod))
	var changes list
	for _, p := range pairs {
		changes.addImage(p)
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return !p.from.isUsers || !p.to.isUsers })
	for _, p := range pairs {
		changes.add("command of "+p.name, p.from.command, p.to.command)
		changes.add("arguments of "+p.name, p.from.arguments, p.to.arguments)
	}
	if scriptsOf(earlier.Pod) != scriptsOf(later.Pod) {
		changes = append(changes, Change{What: "a step's script"})
	}
	env := envComparison{earlier: earlier.Env, later: later.Env}
	changes = append(changes, env.compare(pairs)...)
	for _, p := range pairs {
		changes.addEach(func(key string) string { return key + " of " + p.name }, p.from.resources, p.to.resources)
	}
	ofPod := func(key string) string { return key + " of the pod" }
	changes.addEach(ofPod, resourcesOf(earlier.Spec.Resources), resourcesOf(later.Spec.Resources))
	if earlier.Spec.NodeName != "" && later.Spec.NodeName != "" {
		changes.add("node", earlier.Spec.NodeName, later.Spec.NodeName)
	}
	return Comparison{Changes: changes, EnvUnknown: env.isUnknown}
}

// addImage names a digest only where the image's own name does not show the change.
func (l *list) addImage(p pair) {
	l.add("image of "+p.name, p.from.image, p.to.image)
	if p.from.image == p.to.image && p.from.digest != "" && p.to.digest != "" {
		l.add("image digest of "+p.name, p.from.digest, p.to.digest)
	}
}

// pairsOf follows the order of the later pod.
func pairsOf(earlier, later []container) (pairs []pair) {
	find := func(all []container, name string) (found container) {
		if i := slices.IndexFunc(all, func(c container) bool { return c.name == name }); i >= 0 {
			found = all[i]
		}
		return found
	}
	for _, c := range slices.Concat(later, earlier) {
		if !slices.ContainsFunc(pairs, func(p pair) bool { return p.name == c.name }) {
			pairs = append(pairs, pair{name: c.name, from: find(earlier, c.name), to: find(later, c.name)})
		}
	}
	return pairs
}

// container is what is compared of one.
type container struct {
	name, image, digest string
	// isUsers is false for one that an engine has added. The rest is then empty.
	isUsers            bool
	command, arguments string
	env                map[string]corev1.EnvVar
	envFrom            string
	resources          map[string]string
}

func containersOf(pod *corev1.Pod) (all []container) {
	statuses := podstate.Statuses(pod)
	ownNames := ownNamesOf(pod)
	for _, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		c := container{name: spec.Name, image: spec.Image}
		if status := podstate.StatusOf(statuses, spec.Name); status != nil {
			// An ID with no repository is that of the image's configuration, which differs by the node's platform.
			_, c.digest, _ = strings.Cut(status.ImageID, "@")
		}
		spec, c.isUsers = unwrap(pod, spec)
		if c.isUsers {
			c.command = ownNames.Replace(joined(spec.Command))
			c.arguments = ownNames.Replace(joined(spec.Args))
			c.env = byName(spec.Env)
			c.envFrom = sourcesOf(spec.EnvFrom)
			c.resources = resourcesOf(&spec.Resources)
		}
		all = append(all, c)
	}
	return all
}

// joined quotes a word where the line would otherwise be ambiguous.
func joined(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range quoted {
		if word == "" || strings.ContainsAny(word, " \t\n\"") {
			quoted[i] = strconv.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// byName keeps the last of a name, as a kubelet does.
func byName(env []corev1.EnvVar) map[string]corev1.EnvVar {
	variables := map[string]corev1.EnvVar{}
	for _, variable := range env {
		variables[variable.Name] = variable
	}
	return variables
}

func resourcesOf(r *corev1.ResourceRequirements) map[string]string {
	if r == nil {
		return nil
	}
	amounts := map[string]string{}
	for name, amount := range r.Requests {
		amounts[string(name)+" request"] = amount.String()
	}
	for name, amount := range r.Limits {
		amounts[string(name)+" limit"] = amount.String()
	}
	return amounts
}
