package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/finder"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// completionTimeout is short, since the shell is frozen meanwhile.
const completionTimeout = 5 * time.Second

// cutPodPrefix splits "pod/NAME", as kubectl prints and accepts it.
func cutPodPrefix(argument string) (prefix, name string) {
	kind, name, ok := strings.Cut(argument, "/")
	if ok && slices.Contains([]string{"pod", "pods", "po"}, strings.ToLower(kind)) {
		return kind + "/", name
	}
	return "", argument
}

// parseTargets reads pods and runs, and drops repeats.
func parseTargets(arguments []string, rules *owners.Table) (targets []stamp.Ref, _ error) {
	for _, argument := range arguments {
		target, err := parseObject(argument, rules)
		if err != nil || target.Kind != owners.Pod && !rules.Rule(target.Kind).IsRun() {
			return nil, usagef(
				"%s is not a pod's name, or a run such as job/NAME; give the namespace with -n, and your own kinds with --owner-rules",
				stamp.Quote(argument),
			)
		} else if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

func (f *installFlags) targets(arguments []string) ([]stamp.Ref, error) {
	rules, err := f.rules()
	if err != nil {
		return nil, err
	}
	return parseTargets(arguments, rules)
}

func (c *connection) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.names(cmd, kube.Query{Kind: kube.Namespace}, func(namespace metav1.Object) bool {
		return strings.HasPrefix(namespace.GetName(), typed)
	}), cobra.ShellCompDirectiveNoFileComp
}

// completePods offers the pods that suit a command and are not yet among its arguments.
func (c *connection) completePods(suits func(pod metav1.Object, given []string) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, arguments []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		namespace, _ := c.namespace() // Without one there is no client either.
		var given []string
		for _, argument := range arguments {
			_, name := cutPodPrefix(argument)
			given = append(given, name)
		}
		prefix, start := cutPodPrefix(typed)
		names := c.names(cmd, kube.Query{Kind: owners.Pod, Namespace: namespace}, func(pod metav1.Object) bool {
			return strings.HasPrefix(pod.GetName(), start) && !slices.Contains(given, pod.GetName()) && suits(pod, given)
		})
		for i := range names {
			names[i] = prefix + names[i]
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// names returns what it could read in time: a completion has nowhere to show an error.
func (c *connection) names(cmd *cobra.Command, q kube.Query, wanted func(metav1.Object) bool) []string {
	c.quiet = true
	client, err := c.client(cmd, owners.Builtin())
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
	defer cancel()
	var names []string
	_ = kube.Each(ctx, client, q, func(object metav1.Object) error {
		if wanted(object) {
			names = append(names, object.GetName())
		}
		return nil
	})
	return names
}

// parseObject reads NAME, which is a pod's, or KIND/NAME as kubectl takes it.
func parseObject(argument string, rules *owners.Table) (stamp.Ref, error) {
	typed, name, hasKind := strings.Cut(argument, "/")
	if !hasKind {
		typed = "pod"
		name = argument
	}
	word, _, _ := strings.Cut(strings.ToLower(typed), ".")
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsDNS1035Label(word)) > 0 {
		return stamp.Ref{}, usagef("%s is not a pod's name or KIND/NAME; give the namespace with -n", stamp.Quote(argument))
	}
	return stamp.Ref{Kind: finder.KindOf(typed, rules), Name: name}, nil
}
