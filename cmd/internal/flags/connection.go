package flags

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubectl's auth providers
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
)

// requestTimeout bounds each request unless --request-timeout does. It leaves
// time for an auth plugin's login.
const requestTimeout = time.Minute

// Connection holds kubectl's connection flags.
type Connection struct {
	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	// Quiet turns off progress and warnings.
	Quiet bool
	// root has the program's version.
	root *cobra.Command
}

// NewConnection adds the flags to a root, for all the commands under it.
func NewConnection(root *cobra.Command) *Connection {
	c := &Connection{loading: clientcmd.NewDefaultClientConfigLoadingRules(), root: root}
	flags := root.PersistentFlags()
	flags.StringVar(&c.loading.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "The namespace to work in; by default the kubeconfig's"
	names.Timeout.Description = "How long to wait for one request, such as 10s; 0 is a minute, or no limit for the servers"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	Complete(root, "namespace", c.CompleteNamespaces)
	return c
}

func (c *Connection) clientConfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.loading, &c.overrides)
}

// RESTConfig drops the API server's warnings.
func (c *Connection) RESTConfig() (*rest.Config, error) {
	config, err := c.clientConfig().ClientConfig()
	if err != nil {
		return nil, explainConfig(err)
	}
	config.UserAgent = "podlapse/" + c.root.Version
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config, nil
}

func explainConfig(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	}
	return err
}

// client is for a command that a person runs. It shows progress, and each of the
// API server's warnings once, on stderr.
func (c *Connection) client(cmd *cobra.Command, rules *owners.Table) (*kube.Client, error) {
	config, err := c.RESTConfig()
	if err != nil {
		return nil, err
	}
	var progress *output.Progress
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	if !c.Quiet {
		config.WarningHandlerWithContext = &warningPrinter{w: cmd.ErrOrStderr()}
		progress = output.NewProgress(cmd.ErrOrStderr())
	}
	client, err := kube.New(config, rules)
	if err == nil {
		client.Progress = progress
	}
	return client, err
}

// namespace returns that of -n, else the kubeconfig's.
func (c *Connection) namespace() (string, error) {
	namespace, _, err := c.clientConfig().Namespace()
	return namespace, explainConfig(err)
}

// NamespaceFlag returns the value of -n, which may be empty.
func (c *Connection) NamespaceFlag() string { return c.overrides.Context.Namespace }

// ContextName is empty if there is no kubeconfig.
func (c *Connection) ContextName() string {
	config, _ := c.clientConfig().RawConfig() // A client has been made from it.
	return cmp.Or(c.overrides.CurrentContext, config.CurrentContext)
}

// ClusterFlags lead a later command to the same cluster, also once the user has switched to another context.
func (c *Connection) ClusterFlags() (flags []string) {
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	add("kubeconfig", c.loading.ExplicitPath)
	if config, _ := c.clientConfig().RawConfig(); len(config.Contexts) > 1 {
		add("context", c.ContextName())
	}
	add("cluster", c.overrides.Context.Cluster)
	add("server", c.overrides.ClusterInfo.Server)
	return flags
}

type warningPrinter struct {
	w    io.Writer
	seen sync.Map
}

func (p *warningPrinter) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if _, seen := p.seen.LoadOrStore(text, true); !seen {
		output.Linef(p.w, "warning: %s", text)
	}
}
