// Package explain is the command that shows what happened to a pod or run, and when it will go.
package explain

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	install flags.Install
	archive flags.Archive
	format  output.Format
}

// NewCommand returns "podlapse explain".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "explain (POD | KIND/NAME)",
		Short: "Show what happened to a pod or run, and when it will go",
		Long: `Show why a pod is still here, and when it will go: the verdict, the pod's finish and owner,
and each setting with the object that it came from. It changes nothing.

It also says whether the pod would get another stamp today. For that it asks the webhook, by a
server-side dry run that needs the right to patch pods. Failing that it resolves the settings
itself, with the cluster defaults that the install publishes.

It adds the cause of a failure, a timeline, and the last lines of the container that failed.
For a pod or run that has gone, those come from the archive. For a CronJob, it shows its settings and latest runs.

The right to list pods is enough for the verdict. -o wide adds the settings that are not in use.`,
		Example: `  # Why is this pod still here?
  podlapse explain build-7x2 -n ci

  # And this run?
  podlapse explain job/nightly-29471 -n ci

  # Its deadline, for a script
  podlapse explain pod/build-7x2 -n ci -o json | jq -r .deleteAt`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: conn.CompletePods(func(_ metav1.Object, given []string) bool { return len(given) == 0 }),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.install.BindAll(cmd)
	o.archive.Bind(cmd)
	flags.BindFormat(cmd, &o.format)
	return cmd
}

func (o *options) subject(argument string) (stamp.Ref, error) {
	rules, err := o.install.Rules()
	if err != nil {
		return stamp.Ref{}, err
	}
	object, err := flags.ParseObject(argument, rules)
	if err == nil && rules.Rule(object.Kind).Schedules() {
		return object, nil
	}
	_, err = flags.ParseSubjects([]string{argument}, rules)
	return object, err
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	t, err := new(flags.Scope).InstalledTarget(cmd, conn, &o.install)
	// The install may know more kinds, but a mistake in the argument is reported before one in the connection.
	subject, mistake := o.subject(args[0])
	if err := cmp.Or(mistake, err); err != nil {
		return err
	}
	explainer := explain.Explainer{
		Finder:           o.archive.Finder(cmd, t, &o.install),
		Stamper:          t.Stamper,
		DefaultsUnknown:  t.Warnings(cmd.Context(), len(o.install.Defaults) == 0),
		InstallNamespace: o.install.Namespace,
	}
	explanation, err := explainer.Explain(cmd.Context(), subject)
	if err != nil {
		return err
	}
	output.Warn(cmd.ErrOrStderr(), explanation.Warned()...)
	return printExplanation(cmd.OutOrStdout(), explanation, o.format, t.Client.Now())
}

func printExplanation(w io.Writer, explanation explain.Explanation, format output.Format, now time.Time) error {
	if format.Structured() {
		return output.Write(w, format, explanation)
	}
	switch e := explanation.(type) {
	case *explain.Report:
		return printReport(w, e, format.Wide(), now)
	case *explain.Gone:
		return printGone(w, e, format.Wide(), now)
	case *explain.Scheduler:
		return printScheduler(w, e, format.Wide(), now)
	}
	return fmt.Errorf("a %T cannot be shown as text; use -o json", explanation)
}
