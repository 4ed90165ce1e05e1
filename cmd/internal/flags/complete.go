package flags

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// completionTimeout is short, since the shell is frozen meanwhile.
const completionTimeout = 5 * time.Second

// Complete gives a flag its completions. It panics on a flag that does not exist, which any test would show.
func Complete(cmd *cobra.Command, flag string, completion cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completion); err != nil {
		panic(err)
	}
}

// CompleteKeys offers the settings, each as KEY=.
func CompleteKeys(*cobra.Command, []string, string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, key := range policy.AllKeys() {
		keys = append(keys, string(key)+"=")
	}
	return keys, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

// completeNamespaceKeys is CompleteKeys with the profile, which only a namespace takes.
func completeNamespaceKeys(cmd *cobra.Command, arguments []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	keys, directive := CompleteKeys(cmd, arguments, typed)
	return append(keys, string(stamp.KeyProfile)+"="), directive
}

// CompleteNamespaces offers those that the caller may list.
func (c *Connection) CompleteNamespaces(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.names(cmd, kube.Query{Kind: kube.Namespace}, func(namespace metav1.Object) bool {
		return strings.HasPrefix(namespace.GetName(), typed)
	}), cobra.ShellCompDirectiveNoFileComp
}

// CompletePods offers the pods that suit a command and are not yet among its arguments.
func (c *Connection) CompletePods(suits func(pod metav1.Object, given []string) bool) cobra.CompletionFunc {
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
func (c *Connection) names(cmd *cobra.Command, q kube.Query, wanted func(metav1.Object) bool) []string {
	c.Quiet = true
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

// cutPodPrefix splits "pod/NAME", as kubectl prints and accepts it.
func cutPodPrefix(argument string) (prefix, name string) {
	kind, name, ok := strings.Cut(argument, "/")
	if ok && slices.Contains([]string{"pod", "pods", "po"}, strings.ToLower(kind)) {
		return kind + "/", name
	}
	return "", argument
}
