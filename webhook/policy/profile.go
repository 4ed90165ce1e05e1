package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/stamp"
)

// maxNamedProfiles keeps a message that lists the profiles short.
const maxNamedProfiles = 5

// Profiles has the settings of each profile, as annotations, by its name.
type Profiles map[string]map[string]string

// ParseProfiles reads NAME:KEY=VALUE arguments, and NAME: for a profile that may have no settings. It checks the form only.
func ParseProfiles(arguments []string) (Profiles, error) {
	profiles := Profiles{}
	spellings := map[string]string{}
	for _, argument := range arguments {
		name, assignment, ok := strings.Cut(argument, ":")
		isBare := stamp.Trim(assignment) == ""
		if !ok || strings.Contains(name, "=") || !isBare && !strings.Contains(assignment, "=") {
			return nil, fmt.Errorf(`%s is not NAME:KEY=VALUE; write it as in "ci:failed-delay=2d"`, stamp.Quote(argument))
		}
		name = stamp.Trim(name)
		if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
			const fix = `write up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`
			return nil, fmt.Errorf("%s is not a name for a profile; %s", stamp.Quote(name), fix)
		}
		if _, seen := spellings[profileID(name)]; !seen {
			spellings[profileID(name)] = name
			profiles[name] = map[string]string{}
		}
		if isBare {
			continue
		}
		setting, err := ParseAssignments([]string{assignment})
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", stamp.ProfileSource(name), err)
		}
		maps.Copy(profiles[spellings[profileID(name)]], setting)
	}
	return profiles, nil
}

// profileID is the same for all spellings of a name.
func profileID(name string) string { return strings.ToLower(stamp.Trim(name)) }

// profileSet has the profiles of an install, each read once.
type profileSet struct {
	// levels goes by profileID.
	levels map[string]level
	// names is sorted.
	names []string
}

// WithProfiles returns a Resolver for an install that has these profiles and no others. It refuses bad ones.
func (r *Resolver) WithProfiles(profiles Profiles) (*Resolver, error) {
	set := &profileSet{levels: map[string]level{}, names: slices.Sorted(maps.Keys(profiles))}
	var problems []error
	for _, name := range set.names {
		read := readLevel(stamp.ProfileSource(name), onProfile, profiles[name], r.rules)
		set.levels[profileID(name)] = read
		for _, problem := range checkInstalled([]level{read, r.defaults}, r.rules) {
			problems = append(problems, fmt.Errorf("in %s, %w", read.source, problem))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	withProfiles := *r
	withProfiles.profiles = set
	return &withProfiles, nil
}

// ProfileNames lists the profiles that r knows, in order.
func (r *Resolver) ProfileNames() []string {
	if r.profiles == nil {
		return nil
	}
	return slices.Clone(r.profiles.names)
}

// CheckProfileName says why r cannot obey a value of the annotation, if that is so.
func (r *Resolver) CheckProfileName(name string) error {
	if _, bad := r.profile(name); bad != nil {
		return errors.New(bad.text)
	}
	return nil
}

// UntoldProfile returns an error if a namespace takes a profile, and r has not been told the install's.
// What r resolves there says nothing of what the install does.
func (r *Resolver) UntoldProfile(namespace *metav1.ObjectMeta) error {
	name, takesOne := namespace.Annotations[stamp.ProfileAnnotation]
	if !takesOne {
		return nil
	}
	if _, bad := r.profile(name); bad != nil && bad.inDoubt {
		return errors.New(note{source: namespaceSource(namespace.Name), text: bad.text}.String())
	}
	return nil
}

// namespaceLevels appends the levels of a namespace, of its profile if it takes one, and of the cluster.
func (r *Resolver) namespaceLevels(levels []level, namespace *metav1.ObjectMeta) []level {
	own := readLevel(namespaceSource(namespace.Name), onNamespace, namespace.Annotations, r.rules)
	own = own.withLabels(namespace.Labels, namespace.Annotations)
	name, takesOne := namespace.Annotations[stamp.ProfileAnnotation]
	if !takesOne {
		if _, isLabel := namespace.Labels[stamp.ProfileAnnotation]; isLabel {
			return append(levels, own, unknownProfile(), r.defaults)
		}
		return append(levels, own, r.defaults)
	}
	profile, bad := r.profile(name)
	if bad != nil {
		own.faults = append(own.faults, *bad)
	}
	return append(levels, own, profile, r.defaults)
}

func unknownProfile() level { return level{scope: onProfile, unknown: true} }

// profile also returns a level with a fault.
func (r *Resolver) profile(name string) (level, *fault) {
	id := profileID(name)
	bad := func(text string) *fault {
		return &fault{key: stamp.KeyProfile, value: name, text: stamp.ProfileAnnotation + ": " + stamp.Quote(name) + " " + text}
	}
	if id == "" {
		return unknownProfile(), bad("names no profile; write a name, or remove the annotation")
	}
	if r.profiles == nil {
		untold := bad("cannot be looked up without the install's profiles; pass --profile NAME:KEY=VALUE")
		untold.inDoubt = true
		return unknownProfile(), untold
	}
	if found, ok := r.profiles.levels[id]; ok {
		return found, nil
	}
	return unknownProfile(), bad("is not a known profile; " + r.profiles.suggest(id))
}

func (s *profileSet) suggest(id string) string {
	if len(s.names) == 0 {
		return "there are none, so add it to the chart's profiles"
	}
	ids := make([]string, len(s.names))
	for i, name := range s.names {
		ids[i] = profileID(name)
	}
	if near, ok := nearest(id, ids); ok {
		return "did you mean " + s.names[slices.Index(ids, near)] + "?"
	}
	return "the profiles are " + stamp.SomeOf(s.names, maxNamedProfiles)
}
