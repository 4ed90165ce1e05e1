package flags

import (
	"net/url"
	"sync"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
)

// Archive says how to reach the archiver.
type Archive struct{ url, ca string }

// Bind adds --archive-url and --archive-ca.
func (f *Archive) Bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "archive-url", "", "The archiver's https URL, in place of a port-forward")
	cmd.Flags().StringVar(&f.ca, "archive-ca", "", "File with the CA that vouches for --archive-url; by default the system's")
}

// Location checks the flags, and makes no request.
func (f *Archive) Location(install *Install) (at client.Location, err error) {
	at = client.Location{CAFile: f.ca, InstallNamespace: install.Namespace}
	if f.url == "" {
		return at, nil
	}
	at.URL, err = url.Parse(f.url)
	if err != nil || at.URL.Scheme != "https" || at.URL.Host == "" {
		return at, exit.Usagef("--archive-url: %q is not an https URL, and your credentials go to no other", f.url)
	}
	return at, nil
}

// Connect makes a connection that lasts for as long as the command.
func (f *Archive) Connect(cmd *cobra.Command, t Target, install *Install) (*client.Client, error) {
	at, err := f.Location(install)
	if err != nil {
		return nil, err
	}
	at.Warn = func(text string) { output.Warn(cmd.ErrOrStderr(), text) }
	return client.Connect(cmd.Context(), t.Client, at)
}

// Connector connects at its first call.
func (f *Archive) Connector(cmd *cobra.Command, t Target, install *Install) func() (api.Reader, error) {
	return sync.OnceValues(func() (api.Reader, error) { return f.Connect(cmd, t, install) })
}

// Finder prints its notices on stderr.
func (f *Archive) Finder(cmd *cobra.Command, t Target, install *Install) *finder.Finder {
	tell := func(notice finder.Notice) {
		if notice.IsWarning {
			output.Warn(cmd.ErrOrStderr(), notice.Text)
		} else {
			output.Linef(cmd.ErrOrStderr(), "%s", notice.Text)
		}
	}
	return &finder.Finder{Client: finder.Cluster{Client: t.Client}, Archive: f.Connector(cmd, t, install), Namespace: t.Namespace, Tell: tell}
}
