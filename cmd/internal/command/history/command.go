// Package history is the command that lists what the archive holds.
package history

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
)

type options struct {
	flags.Search
	traits         flags.Traits
	format         output.Format
	runs, manifest bool
}

// NewCommand returns "podlapse history".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "history [POD | KIND/NAME]",
		Short: "List the pods or runs in the archive, newest first",
		Long: `List the pods or runs in the archive, newest first.

With --runs, --signature goes by the run's culprit. --node and --ended-by select the runs that have such a pod.`,
		Example: `  # What failed today, and why
  podlapse history -n ci --outcome failed,disrupted --since 24h

  # The runs of a CronJob
  podlapse history --runs cronjob/nightly -n ci

  # What one node has evicted or killed
  podlapse history -A --node worker-7 --ended-by kubelet,oom-killer

  # A pod as it was when it ended
  podlapse history build-7x2 -n ci --manifest`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.BindFilters(cmd)
	o.traits.Bind(cmd)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().BoolVar(&o.runs, "runs", false, "List the runs, such as Jobs and PipelineRuns, in place of the pods")
	cmd.Flags().IntVar(&o.Query.Limit, "limit", 500, "The most to list, up to 5000")
	cmd.Flags().BoolVar(&o.manifest, "manifest", false, "Print the manifest of the newest pod or run of that name")
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	if err := o.Parse(args, o.runs); err != nil {
		return err
	}
	traits, err := o.traits.Parse(cmd)
	if err != nil {
		return err
	}
	o.Query.Traits = traits
	switch {
	case o.manifest && o.Query.Name == "":
		return exit.Usagef("--manifest needs a pod's name, or --runs and a run's")
	case o.Query.Limit < 1:
		return exit.Usagef("--limit: %d would list nothing; give 1 or more", o.Query.Limit)
	}
	client, err := o.Connect(cmd, conn)
	if err != nil {
		return err
	}
	search := client.Search
	noun := "pod"
	if o.runs {
		search = client.SearchRuns
		noun = "run"
	}
	o.Query.WithExpiry = !o.manifest
	found, err := search(cmd.Context(), o.Query)
	if err != nil {
		return err
	}
	flags.WarnOfUnreadable(cmd, found.Unreadable)
	if found.HasFormer {
		const note = `a deleted namespace %s has copies of its own, which "podlapse history -A" lists`
		defer output.Linef(cmd.ErrOrStderr(), note, o.Query.Namespace)
	}
	switch {
	case o.manifest && len(found.Items) == 0:
		return errors.New("the archive has no such " + noun)
	case o.manifest:
		return printManifest(cmd.Context(), cmd.OutOrStdout(), client, found.Items[0], o.format)
	case found.More:
		defer output.Linef(cmd.ErrOrStderr(), "warning: there may be more; narrow the search, or raise --limit")
	case len(found.Items) == 0 && !o.format.Structured():
		output.Linef(cmd.ErrOrStderr(), "the archive has no such %s", noun)
	}
	return printRecords(cmd.OutOrStdout(), found.Items, o.format, o.Scope.AllNamespaces, time.Now())
}
