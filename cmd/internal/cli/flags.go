package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/webhook"
)

// scopeFlags are -A and -l.
type scopeFlags struct {
	allNamespaces bool
	selector      string
}

func (f *scopeFlags) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Work in all namespaces")
	f.bindSelector(cmd, "Only objects whose labels match, such as app=ci")
}

func (f *scopeFlags) bindSelector(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", usage)
}

// namespace is empty for all namespaces.
func (f *scopeFlags) namespace(conn *connection) (string, error) {
	if f.allNamespaces {
		return "", nil
	}
	return conn.namespace()
}

func (f *scopeFlags) labels() (labels.Selector, error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, usagef("--selector: %w", err)
	}
	return selector, nil
}

// target is what a command that needs a cluster works on.
type target struct {
	client  *kube.Client
	stamper *webhook.Stamper
	// namespace is empty for all namespaces.
	namespace, selector string
	// unread says why the install's published settings could not be read.
	unread *unreadSettings
}

// target reports a mistake in the flags before one in the connection.
func (f *scopeFlags) target(cmd *cobra.Command, conn *connection, install *installFlags) (t target, err error) {
	selector, err := f.labels()
	if err != nil {
		return t, err
	}
	t.selector = selector.String()
	t.stamper, err = install.stamper()
	if err != nil {
		return t, err
	}
	t.client, err = conn.client(cmd, t.stamper.Resolver.Rules())
	if err != nil {
		return t, err
	}
	t.namespace, err = f.namespace(conn)
	return t, err
}

func bindFormat(cmd *cobra.Command, format *output.Format) {
	choices := strings.ReplaceAll(strings.Join(format.Choices(), ", "), "=", "=...")
	cmd.Flags().VarP(format, "output", "o", "Output format: "+choices)
	complete(cmd, "output", cobra.FixedCompletions(format.Choices(), cobra.ShellCompDirectiveNoFileComp))
}

// bindListing is bindFormat for a command that prints items.
func bindListing(cmd *cobra.Command, format *output.Format) {
	format.OfListing = true
	bindFormat(cmd, format)
	cmd.Flags().BoolVar(&format.NoHeaders, "no-headers", false, "Leave out a table's first line")
	cmd.Flags().Var(&format.SortBy, "sort-by", "Sort by a field that -o json shows, such as .name")
}

// complete panics on a flag that does not exist, which any test would show.
func complete(cmd *cobra.Command, flag string, completion cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completion); err != nil {
		panic(err)
	}
}
