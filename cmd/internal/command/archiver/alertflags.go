package archiver

import (
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/reaper/archiver/alert"
	"podlapse.io/podlapse/reaper/owners"
)

// alertFlags are those of the alerts on failed runs.
type alertFlags struct {
	urls, labels, namespaceLabels []string
	tokenFile, caFile, pageURL    string
	quoteLogs                     bool
}

func (f *alertFlags) bind(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringSliceVar(&f.urls, "alertmanager-url", nil, "An Alertmanager to tell of failed runs; repeatable, and each gets every alert")
	set.StringVar(&f.tokenFile, "alertmanager-token-file", "", "File with a bearer token for Alertmanager")
	set.StringVar(&f.caFile, "alertmanager-ca-file", "", "File with the CA that vouches for Alertmanager; by default the system's")
	set.StringArrayVar(&f.labels, "alertmanager-label", nil, "A label for every alert, as NAME=VALUE; repeatable")
	set.StringSliceVar(&f.namespaceLabels, "alertmanager-namespace-label", nil, "Key of a namespace's label that its alerts get; repeatable")
	set.BoolVar(&f.quoteLogs, "alertmanager-quote-logs", false, "Put the failing line in alerts, for all who can read those")
	set.StringVar(&f.pageURL, "page-url", "", "Where people reach the archiver's page, for the link in an alert")
}

// options returns nil if there is no Alertmanager.
func (f *alertFlags) options(rules *owners.Table, log *slog.Logger) (*alert.Options, error) {
	words, err := f.describer(rules, log)
	if err != nil {
		return nil, err
	}
	options := &alert.Options{TokenFile: f.tokenFile, CAFile: f.caFile, Describe: words.describe}
	for i, address := range f.urls {
		if err := options.AddAlertmanager(address); err != nil {
			return nil, exit.Usagef("--alertmanager-url, address %d: %v", i+1, err)
		}
	}
	for _, assignment := range f.labels {
		if err := options.Labels.AddFixed(assignment); err != nil {
			return nil, exit.Usagef("--alertmanager-label: %v", err)
		}
	}
	for _, key := range f.namespaceLabels {
		if err := options.Labels.AddOfNamespace(key); err != nil {
			return nil, exit.Usagef("--alertmanager-namespace-label: %v", err)
		}
	}
	if len(options.Alertmanagers) == 0 {
		return nil, nil
	}
	return options, nil
}

func (f *alertFlags) describer(rules *owners.Table, log *slog.Logger) (describer, error) {
	words := describer{rules: rules, quoteLogs: f.quoteLogs, log: log}
	if strings.TrimSpace(f.pageURL) == "" {
		return words, nil
	}
	page, err := alert.ParseURL(f.pageURL)
	if err != nil {
		return words, exit.Usagef("--page-url: %v", err)
	}
	if page.User != nil {
		return words, exit.Usagef("--page-url: it has a user or a password, which every alert would show")
	}
	words.pageURL = page.String()
	return words, nil
}
