// Package plan is the command that shows what will happen to each pod or run.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/plan"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/webhook"
)

type options struct {
	scope   flags.Scope
	install flags.Install
	format  output.Format
	preview flags.Preview
}

// loaded is an evaluator that has been loaded.
type loaded struct {
	*evaluate.Evaluator
	now func() time.Time
	// warnings say what could not be loaded.
	warnings []string
}

// NewCommand returns "podlapse plan".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what will happen to each pod, when and why",
		Long: `Show what will happen to each pod, when and why. It changes nothing.
For a pod or run that is stuck, it gives the cause.
It reads the install's cluster defaults, profiles, excluded namespaces and owner rules. The flags add to those.

With -f it needs no cluster, and works on the flags and on the namespaces, owners and pods in the files.
An owner that is not in the files is unreadable, and a namespace that is not has no settings.
With --runs, the files must have all the pods, or a run that waits for one shows as due.`,
		Example: `  # What will happen in one namespace
  podlapse plan -n ci

  # Try a policy before applying it, even before installing podlapse
  podlapse plan -n ci --set succeeded-delay=5m --set keep-failed=3

  # The same for Jobs, PipelineRuns, Workflows and other runs
  podlapse plan --runs -n ci --set run-delay=7d

  # Plan a dump, as of a given time
  kubectl get namespaces,cronjobs,jobs,pods -A -o json --show-managed-fields | podlapse plan -f - --resolve --now 2030-01-31T12:00:00Z`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.scope.Bind(cmd)
	o.install.BindAll(cmd)
	o.install.BindRuns(cmd, "List the runs, such as Jobs and PipelineRuns, in place of the pods")
	flags.BindListing(cmd, &o.format)
	o.preview.Bind(cmd)
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection) error {
	at, err := o.preview.Now()
	if err != nil {
		return err
	}
	load := o.loadCluster
	if len(o.preview.Files) > 0 {
		load = o.loadFiles
	}
	source, err := load(cmd, conn)
	if err != nil {
		return err
	}
	entries, err := source.Decide(cmd.Context(), cmp.Or(at, source.now()))
	if err != nil {
		return err
	}
	o.format.Warnings = slices.Concat(source.warnings, plan.Gaps(entries, source.Resolve), plan.Unlisted(source.Evaluator, source.Runs))
	output.Warn(cmd.ErrOrStderr(), o.format.Warnings...)
	if err := printEntries(cmd.OutOrStdout(), entries, o.format, o.scope.AllNamespaces); err != nil {
		return err
	}
	if !o.format.Structured() {
		summarize(cmd.ErrOrStderr(), entries, map[bool]string{false: "pod", true: "run"}[o.install.Runs])
	}
	return nil
}

func (o *options) evaluator(stamper *webhook.Stamper) (*evaluate.Evaluator, error) {
	selector, err := o.scope.Labels()
	if err != nil {
		return nil, err
	}
	evaluator := &evaluate.Evaluator{
		Rules: stamper.Resolver.Rules(), Selector: selector, Runs: o.install.Runs, NameRemovers: true, NameStuck: true,
	}
	evaluator.Resolve, err = o.preview.Resolve(stamper)
	return evaluator, err
}

// loadFiles plans every namespace in the files unless -n names one.
func (o *options) loadFiles(cmd *cobra.Command, conn *flags.Connection) (*loaded, error) {
	stamper, err := o.install.Stamper()
	if err != nil {
		return nil, err
	}
	evaluator, err := o.evaluator(stamper)
	if err != nil {
		return nil, err
	}
	source := &evaluate.Files{Resolver: stamper.Resolver}
	if !o.scope.AllNamespaces {
		source.Only = conn.NamespaceFlag()
	}
	evaluator.Source = source
	stamper.Lookup = source
	err = source.Load(cmd.Context(), evaluator, o.preview.Files, cmd.InOrStdin(), output.NewProgress(cmd.ErrOrStderr()))
	return &loaded{Evaluator: evaluator, now: time.Now, warnings: source.Skipped()}, err
}

func (o *options) loadCluster(cmd *cobra.Command, conn *flags.Connection) (*loaded, error) {
	t, err := o.scope.InstalledTarget(cmd, conn, &o.install)
	if err != nil {
		// A mistake in the flags is reported before one in the connection.
		return nil, cmp.Or(o.preview.Check(), err)
	}
	evaluator, err := o.evaluator(t.Stamper)
	if err != nil {
		return nil, err
	}
	cluster := evaluate.NewCluster(t.Client, t.Namespace)
	cluster.StartSurvey(cmd.Context())
	evaluator.Source = cluster
	t.Stamper.Lookup = cluster
	source := &loaded{Evaluator: evaluator, now: t.Client.Now, warnings: t.Warnings(cmd.Context(), evaluator.Resolve != nil)}
	if !evaluator.Runs {
		return source, cluster.EachPod(cmd.Context(), evaluator.Add)
	}
	unread, err := cluster.EachRun(cmd.Context(), evaluator.Add)
	source.warnings = append(source.warnings, plan.MissingKinds(unread)...)
	return source, err
}
