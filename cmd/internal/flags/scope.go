package flags

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/webhook"
)

// Scope is -A and -l.
type Scope struct {
	AllNamespaces bool
	Selector      string
}

// Bind adds both.
func (f *Scope) Bind(cmd *cobra.Command) {
	f.BindAllNamespaces(cmd)
	f.BindSelector(cmd, "Only objects whose labels match, such as app=ci")
}

// BindAllNamespaces adds -A alone.
func (f *Scope) BindAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "Work in all namespaces")
}

// BindSelector adds -l alone.
func (f *Scope) BindSelector(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVarP(&f.Selector, "selector", "l", "", usage)
}

// namespace is empty for all namespaces.
func (f *Scope) namespace(conn *Connection) (string, error) {
	if f.AllNamespaces {
		return "", nil
	}
	return conn.namespace()
}

// Labels parses the selector.
func (f *Scope) Labels() (labels.Selector, error) {
	selector, err := labels.Parse(f.Selector)
	if err != nil {
		return nil, exit.Usagef("--selector: %w", err)
	}
	return selector, nil
}

// Target is what a command that needs a cluster works on.
type Target struct {
	Client  *kube.Client
	Stamper *webhook.Stamper
	// Namespace is empty for all namespaces.
	Namespace, Selector string
	// unread says why the install's published settings could not be read.
	unread *unreadSettings
}

// Target reports a mistake in the flags before one in the connection.
func (f *Scope) Target(cmd *cobra.Command, conn *Connection, install *Install) (t Target, err error) {
	selector, err := f.Labels()
	if err != nil {
		return t, err
	}
	t.Selector = selector.String()
	t.Stamper, err = install.Stamper()
	if err != nil {
		return t, err
	}
	t.Client, err = conn.client(cmd, t.Stamper.Resolver.Rules())
	if err != nil {
		return t, err
	}
	t.Namespace, err = f.namespace(conn)
	return t, err
}
