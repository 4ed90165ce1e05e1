package prune

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	scope                 flags.Scope
	install               flags.Install
	format                output.Format
	keep                  Keep
	age                   flags.Duration
	confirm, ignoreLimits bool
}

type findFunc func(*Pruner, context.Context) (*Selection, error)

const pruneRules = `

Age filters first, and then the newest of each owner stay. Objects with no living owner go only
with --orphans, and then whatever the counts. With -l, only the objects that match are counted.
It previews, and deletes only with --confirm. A delete that fails is reported, the rest go on,
and the exit status is 1. Nothing goes in a namespace that is labelled podlapse.io/paused,
or that you cannot read.`

// NewCommand returns "podlapse prune".
func NewCommand(conn *flags.Connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old pods, Jobs or deployment revisions once, with no install",
		Long: `Delete old pods, Jobs or deployment revisions once, with your own rights. It needs no install
and no opt-in.` + pruneRules,
		Example: `  # What would go, in the whole cluster
  podlapse prune pods -A --orphans`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exit.Usagef("say what to prune: pods, jobs or deployments")
		},
	}
	cmd.AddCommand(
		subcommand(conn, (*Pruner).Pods, &cobra.Command{
			Use: "pods", Aliases: []string{"pod", "po"}, Short: "Delete old finished pods",
			Long: `Delete old finished pods. Age counts from the finish, and a pod's owner is its top owner: the
CronJob, not each Job. A pod stays if it is held, its owner has not recorded it or cannot be
read, or its finish time is unknown. The flags replace the delays and counts in a pod's stamp;
its min-delay, and any setting that keeps the pod, still apply.`,
			Example: `  # Preview, then delete
  podlapse prune pods -n ci
  podlapse prune pods -n ci --confirm

  # Every pod that finished over a day ago, with or without an owner
  podlapse prune pods -A --keep-younger-than 1d --keep-complete 0 --keep-failed 0 --orphans`,
		}),
		subcommand(conn, (*Pruner).Jobs, &cobra.Command{
			Use: "jobs", Aliases: []string{"job"}, Short: "Delete old finished Jobs, with their pods",
			Long: `Delete old finished Jobs of a CronJob or of no owner, with their pods. Age counts from the
finish. A Job stays if a deployment tool would create it again, its strategy is Never, it or one of
its pods is held or kept by its settings, or a run under it is unfinished or held.`,
			Example: `  # Keep each CronJob's last success and last three failures
  podlapse prune jobs -n ci --keep-complete 1 --keep-failed 3 --confirm`,
		}),
		subcommand(conn, (*Pruner).Deployments, &cobra.Command{
			Use: "deployments", Aliases: []string{"deployment", "deploy"}, Short: "Delete old revisions that have no replicas",
			Long: `Delete old revisions that want and have no replicas: ReplicaSets, which count as complete, and
OpenShift's Complete or Failed ReplicationControllers, a failed one's deployer pods first. Age
counts from creation. The current revision always stays, and so does one with a held pod.`,
			Example: `  # Keep two revisions of each Deployment to roll back to
  podlapse prune deployments -n shop --keep-complete 2 --confirm`,
		}),
	)
	return cmd
}

func subcommand(conn *flags.Connection, find findFunc, cmd *cobra.Command) *cobra.Command {
	o := options{age: flags.Duration{Duration: stamp.After(time.Hour)}}
	cmd.Long += pruneRules
	cmd.Args = cobra.NoArgs
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn, find) }
	o.scope.Bind(cmd)
	o.install.BindNamespace(cmd)
	o.install.BindRules(cmd)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().Var(&o.age, "keep-younger-than", "Keep whatever is younger than this, such as 90m or 2d")
	cmd.Flags().Int32Var(&o.keep.Complete, "keep-complete", 5, "How many older complete ones of each owner to keep")
	cmd.Flags().Int32Var(&o.keep.Failed, "keep-failed", 1, "How many older failed ones of each owner to keep")
	cmd.Flags().BoolVar(&o.keep.PruneOrphans, "orphans", false, "Also delete those with no living owner, whatever the counts")
	cmd.Flags().BoolVar(&o.ignoreLimits, "ignore-namespace-limits", false,
		"Delete even where the namespace, and so its brake and limits, cannot be read")
	cmd.Flags().BoolVar(&o.confirm, "confirm", false, "Delete what the preview lists")
	exit.OnInterrupt(cmd, exit.FinishesWrites)
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, find findFunc) error {
	pruner, err := o.pruner(cmd, conn)
	if err != nil {
		return err
	}
	selection, err := find(pruner, cmd.Context())
	if err != nil {
		return err
	}
	if o.confirm {
		pruner.Delete(cmd.Context(), selection)
	}
	if err := selection.Print(cmd.OutOrStdout(), o.format, o.scope.AllNamespaces); err != nil {
		return err
	}
	selection.Summarize(cmd.ErrOrStderr())
	if selection.Incomplete() {
		return exit.ErrFindings
	}
	return nil
}

func (o *options) pruner(cmd *cobra.Command, conn *flags.Connection) (*Pruner, error) {
	age, finite := o.age.Finite()
	switch {
	case !finite:
		return nil, exit.Usagef("--keep-younger-than: that would keep everything; give a length such as 2d")
	case o.keep.Complete < 0:
		return nil, exit.Usagef("--keep-complete: %d is negative; give 0 or more", o.keep.Complete)
	case o.keep.Failed < 0:
		return nil, exit.Usagef("--keep-failed: %d is negative; give 0 or more", o.keep.Failed)
	}
	o.keep.YoungerThan = age
	o.install.Runs = true // prune obeys a hold on a run, whatever the install does.
	t, err := o.scope.InstalledTarget(cmd, conn, &o.install)
	if err != nil {
		return nil, err
	}
	o.format.Warnings = t.Warnings(cmd.Context(), true)
	output.Warn(cmd.ErrOrStderr(), o.format.Warnings...)
	return &Pruner{
		Client: t.Client, Resolver: t.Stamper.Resolver, Namespace: t.Namespace, Selector: t.Selector,
		Keep: o.keep, IgnoreNamespaceLimits: o.ignoreLimits, Progress: output.NewProgress(cmd.ErrOrStderr()),
	}, nil
}
