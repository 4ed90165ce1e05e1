package cli

import (
	"net/url"
	"sync"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
)

// archiveFlags say how to reach the archiver.
type archiveFlags struct{ url, ca string }

func (f *archiveFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "archive-url", "", "The archiver's https URL, in place of a port-forward")
	cmd.Flags().StringVar(&f.ca, "archive-ca", "", "File with the CA that vouches for --archive-url; by default the system's")
}

func (f *archiveFlags) location(install *installFlags) (at client.Location, err error) {
	at = client.Location{CAFile: f.ca, InstallNamespace: install.namespace}
	if f.url == "" {
		return at, nil
	}
	at.URL, err = url.Parse(f.url)
	if err != nil || at.URL.Scheme != "https" || at.URL.Host == "" {
		return at, usagef("--archive-url: %q is not an https URL, and your credentials go to no other", f.url)
	}
	return at, nil
}

// connector connects at its first call.
func (f *archiveFlags) connector(cmd *cobra.Command, t target, install *installFlags) func() (api.Reader, error) {
	return sync.OnceValues(func() (api.Reader, error) {
		at, err := f.location(install)
		if err != nil {
			return nil, err
		}
		return client.Connect(cmd.Context(), t.client, at)
	})
}

func (f *archiveFlags) finder(cmd *cobra.Command, t target, install *installFlags) *finder.Finder {
	return &finder.Finder{Client: t.client, Archive: f.connector(cmd, t, install), Namespace: t.namespace, Stderr: cmd.ErrOrStderr()}
}
