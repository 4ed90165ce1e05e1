package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/command/hold"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

type holdOptions struct {
	scope   scopeFlags
	install installFlags
	format  output.Format
}

func (o *holdOptions) bind(cmd *cobra.Command) {
	o.scope.bindSelector(cmd, "The pods whose labels match, such as app=ci, in place of names")
	o.install.bindNamespace(cmd)
	o.install.bindRules(cmd)
	bindListing(cmd, &o.format)
}

func (o *holdOptions) checkArgs(cmd *cobra.Command, args []string) error {
	if strings.TrimSpace(o.scope.selector) == "" {
		return cobra.MinimumNArgs(1)(cmd, args)
	}
	if len(args) > 0 {
		return errors.New("give names or a selector, and not both")
	}
	return nil
}

func newHoldCommand(conn *connection) *cobra.Command {
	var o holdOptions
	var length durationFlag
	cmd := &cobra.Command{
		Use:     "hold ((POD | KIND/NAME)... | -l SELECTOR)",
		GroupID: groupAct,
		Short:   "Keep pods or runs for debugging",
		Long: `Keep pods for debugging, until they are released or for a set time. It writes the annotation
podlapse.io/hold and nothing else, so it works while the webhook is down.
Where the install cleans up runs, a hold on a run keeps it and its pods.

A finished pod also outlives its Job's TTL and its CronJob's history limit. The command waits
a moment until the webhook has seen to that, and warns of what may still take the pod.
A pod whose name a later run could need, such as that of a TaskRun with a fixed name, goes with its run.
It goes on past a pod that is missing or already terminating, and then exits with 1.`,
		Example: `  # Keep a pod until it is released
  podlapse hold build-7x2 -n ci

  # Keep two pods over the weekend
  podlapse hold build-7x2 pod/build-9fk -n ci --for 3d

  # Keep a run, with its pods
  podlapse hold pipelinerun/release-42 -n ci`,
		Args:              o.checkArgs,
		ValidArgsFunction: conn.completePods(func(metav1.Object, []string) bool { return true }),
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted := stamp.Hold{Indefinite: true}
			if d, finite := length.Finite(); finite && d == 0 {
				return usagef(`--for: a hold of no time keeps nothing; give a length such as 2h, or run "podlapse release"`)
			} else if finite {
				// The annotation has whole seconds, and rounding up cuts no hold short.
				wanted = stamp.Hold{Until: time.Now().Add(d + time.Second - 1).Truncate(time.Second)}
			}
			return o.set(cmd, conn, args, wanted)
		},
	}
	cmd.Flags().Var(&length, "for", "End the hold after this long, such as 2h or 3d; by default it lasts until released")
	o.bind(cmd)
	return cmd
}

func newReleaseCommand(conn *connection) *cobra.Command {
	var o holdOptions
	cmd := &cobra.Command{
		Use:     "release ((POD | KIND/NAME)... | -l SELECTOR)",
		GroupID: groupAct,
		Short:   "End the hold on pods or runs",
		Long: `End the hold on pods. One that is past its deadline is then deleted at once.
On a run, it also ends the copies of that hold on the run's pods.
It goes on past a pod that fails, and then exits with 1.`,
		Example: `  # Let a pod go
  podlapse release build-7x2 -n ci`,
		Args: o.checkArgs,
		ValidArgsFunction: conn.completePods(func(pod metav1.Object, _ []string) bool {
			hold, _ := stamp.HoldOf(pod)
			return hold != stamp.Hold{}
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.set(cmd, conn, args, stamp.Hold{})
		},
	}
	o.bind(cmd)
	return cmd
}

func (o *holdOptions) set(cmd *cobra.Command, conn *connection, args []string, wanted stamp.Hold) error {
	// The webhook warns of max-delay on every hold. We know whether it matters to this one.
	conn.quiet = true
	t, err := o.scope.installedTarget(cmd, conn, &o.install)
	// The install may know more kinds, but a mistake in the arguments is reported before one in the connection.
	targets, mistake := o.install.targets(args)
	if err := cmp.Or(mistake, err); err != nil {
		return err
	}
	if len(args) == 0 {
		targets, err = hold.Select(cmd.Context(), t.client, t.namespace, t.selector)
		if err != nil {
			return err
		}
	}
	results := hold.Set(cmd.Context(), t.client, t.namespace, targets, wanted, output.NewProgress(cmd.ErrOrStderr()))
	if err := hold.Print(cmd.OutOrStdout(), cmd.ErrOrStderr(), results, o.format); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r hold.Result) bool { return r.Error != "" }) {
		return errFindings
	}
	return nil
}
