package flags

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// ParseSubjects reads pods and runs, and drops repeats.
func ParseSubjects(arguments []string, rules *owners.Table) (subjects []stamp.Ref, _ error) {
	for _, argument := range arguments {
		subject, err := ParseObject(argument, rules)
		isPodOrRun := subject.Kind == owners.Pod || rules.Rule(subject.Kind).IsRun()
		if err != nil || !isPodOrRun {
			return nil, exit.Usagef(
				"%s is not a pod's name, or a run such as job/NAME; give the namespace with -n, and your own kinds with --owner-rules",
				stamp.Quote(argument),
			)
		}
		if !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	return subjects, nil
}

// Subjects is ParseSubjects with the install's owner rules.
func (f *Install) Subjects(arguments []string) ([]stamp.Ref, error) {
	rules, err := f.Rules()
	if err != nil {
		return nil, err
	}
	return ParseSubjects(arguments, rules)
}

// ParseObject reads NAME, which is a pod's, or KIND/NAME as kubectl takes it.
func ParseObject(argument string, rules *owners.Table) (stamp.Ref, error) {
	typed, name, hasKind := strings.Cut(argument, "/")
	if !hasKind {
		typed = "pod"
		name = argument
	}
	word, _, _ := strings.Cut(strings.ToLower(typed), ".")
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsDNS1035Label(word)) > 0 {
		return stamp.Ref{}, exit.Usagef("%s is not a pod's name or KIND/NAME; give the namespace with -n", stamp.Quote(argument))
	}
	return stamp.Ref{Kind: finder.KindOf(typed, rules), Name: name}, nil
}
