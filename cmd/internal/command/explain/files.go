package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func (o *options) loadFiles(cmd *cobra.Command, conn *flags.Connection, argument string, at time.Time) (*request, error) {
	subject, err := o.subject(argument)
	if err != nil {
		return nil, err
	}
	stamper, err := o.install.Stamper()
	if err != nil {
		return nil, err
	}
	resolve, err := o.preview.Resolve(stamper)
	if err != nil {
		return nil, err
	}
	rules := stamper.Resolver.Rules()
	dump := finder.NewDump(rules)
	files := &evaluate.Files{Default: conn.NamespaceFlag(), Keeper: dump, Resolver: stamper.Resolver}
	stamper.Lookup = files
	evaluator := &evaluate.Evaluator{Rules: rules, Source: files, Resolve: resolve, Runs: subject.Kind != owners.Pod, NameRemovers: true}
	err = files.Load(cmd.Context(), evaluator, o.preview.Files, cmd.InOrStdin(), output.NewProgress(cmd.ErrOrStderr()))
	if err != nil {
		return nil, err
	}
	subject.Kind = kindIn(dump, subject, argument)
	namespace, err := namespaceOf(subject, dump, files.Default)
	if err != nil {
		return nil, err
	}
	warnings := files.Skipped()
	if files.Default != "" && files.Default != namespace {
		const elsewhere = "the files have nothing in namespace %s; this is the %s of namespace %s"
		warnings = append(warnings, fmt.Sprintf(elsewhere, files.Default, subject, namespace))
	}
	source := &explain.Files{Files: files, Dump: dump, Evaluator: evaluator, In: namespace, At: cmp.Or(at, time.Now())}
	explainer := &explain.Explainer{Finder: dump.Finder(namespace), Source: source, Stamper: stamper, Warnings: warnings}
	return &request{Explainer: explainer, subject: subject}, nil
}

// kindIn lets the files choose among the kinds of one name, as Spark's two operators have, unless the argument gives a group.
func kindIn(dump *finder.Dump, subject stamp.Ref, argument string) stamp.Kind {
	typed, _, _ := strings.Cut(argument, "/")
	if strings.Contains(typed, ".") || len(dump.NamespacesOf(subject)) > 0 {
		return subject.Kind
	}
	for _, kind := range dump.Rules().Kinds() {
		other := subject
		other.Kind = kind
		if kind.GroupKind().Kind == subject.Kind.GroupKind().Kind && len(dump.NamespacesOf(other)) > 0 {
			return kind
		}
	}
	return subject.Kind
}

// namespaceOf looks in every namespace, unless -n names one that the files cover.
func namespaceOf(subject stamp.Ref, dump *finder.Dump, asked string) (string, error) {
	namespaces := dump.NamespacesOf(subject)
	if dump.Covers(asked) {
		namespaces = slices.DeleteFunc(namespaces, func(namespace string) bool { return namespace != asked })
	}
	if len(namespaces) == 1 {
		return namespaces[0], nil
	}
	if len(namespaces) > 1 {
		return "", exit.Usagef("the files have %s in the namespaces %s; pick one with -n", subject, strings.Join(namespaces, ", "))
	}
	missing := "the files have no " + subject.String()
	if subject.UID != "" {
		missing += " with the UID " + stamp.Quote(string(subject.UID))
	}
	if asked != "" {
		missing += " in namespace " + asked
	}
	return "", fmt.Errorf("%s; dump it with its owners, its pods and their Events", missing)
}
