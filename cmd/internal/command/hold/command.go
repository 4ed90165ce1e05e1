package hold

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	scope   flags.Scope
	install flags.Install
	archive flags.Archive
	format  output.Format
	uid     string
}

func (o *options) bind(cmd *cobra.Command) {
	o.scope.BindSelector(cmd, "The pods whose labels match, such as app=ci, in place of names")
	o.install.BindNamespace(cmd)
	o.install.BindRules(cmd)
	o.archive.Bind(cmd)
	flags.BindListing(cmd, &o.format)
	cmd.Flags().StringVar(&o.uid, "uid", "", "The one with this UID, of several that have had the name; by default the newest")
}

func (o *options) checkArgs(cmd *cobra.Command, args []string) error {
	if o.uid != "" && len(args) != 1 {
		return errors.New("--uid takes one name")
	}
	if strings.TrimSpace(o.scope.Selector) == "" {
		return cobra.MinimumNArgs(1)(cmd, args)
	}
	if len(args) > 0 {
		return errors.New("give names or a selector, and not both")
	}
	return nil
}

// NewCommand returns "podlapse hold".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	var length flags.Duration
	cmd := &cobra.Command{
		Use:   "hold ((POD | KIND/NAME)... | -l SELECTOR)",
		Short: "Keep pods or runs for debugging, and their copies in the archive",
		Long: `Keep pods for debugging, until they are released or for a set time. It writes the annotation
podlapse.io/hold, so it works while the webhook is down.
Where the install cleans up runs, a hold on a run keeps it and its pods.

A hold also keeps the archive's copy of a pod, or those of a run and its pods, past their retention.
You can name a pod or run that has gone.

A finished pod also outlives its Job's TTL and its CronJob's history limit. The command waits
a moment until the webhook has seen to that, and warns of what may still take the pod.
A pod whose name a later run could need, such as that of a TaskRun with a fixed name, goes with its run.
It goes on past a pod that is missing or already terminating, and then exits with 1.`,
		Example: `  # Keep a pod until it is released
  podlapse hold build-7x2 -n ci

  # Keep two pods over the weekend
  podlapse hold build-7x2 pod/build-9fk -n ci --for 3d

  # Keep a run, with its pods
  podlapse hold pipelinerun/release-42 -n ci

  # Keep the logs of a Job that has gone, for the post-mortem
  podlapse hold job/nightly-29471 -n ci --for 90d`,
		Args:              o.checkArgs,
		ValidArgsFunction: conn.CompletePods(func(metav1.Object, []string) bool { return true }),
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted := stamp.Hold{Indefinite: true}
			d, finite := length.Finite()
			if finite && d == 0 {
				return exit.Usagef(`--for: a hold of no time keeps nothing; give a length such as 2h, or run "podlapse release"`)
			}
			if finite {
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

// NewReleaseCommand returns "podlapse release".
func NewReleaseCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "release ((POD | KIND/NAME)... | -l SELECTOR)",
		Short: "End the hold on pods or runs",
		Long: `End the hold on pods. One that is past its deadline is then deleted at once.
On a run, it also ends the copies of that hold on the run's pods.
It ends the hold in the archive too, also for a pod or run that has gone.
It goes on past a pod that fails, and then exits with 1.`,
		Example: `  # Let a pod go
  podlapse release build-7x2 -n ci`,
		Args: o.checkArgs,
		ValidArgsFunction: conn.CompletePods(func(pod metav1.Object, _ []string) bool {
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

func (o *options) set(cmd *cobra.Command, conn *flags.Connection, args []string, wanted stamp.Hold) error {
	// The webhook warns of max-delay on every hold. We know whether it matters to this one.
	conn.Quiet = true
	t, err := o.scope.InstalledTarget(cmd, conn, &o.install)
	// The install may know more kinds, but a mistake in the arguments is reported before one in the connection.
	targets, mistake := o.install.Subjects(args)
	if err := cmp.Or(mistake, err); err != nil {
		return err
	}
	if len(args) == 0 {
		targets, err = selectPods(cmd.Context(), t.Client, t.Namespace, t.Selector)
		if err != nil {
			return err
		}
	}
	if _, err := o.archive.Location(&o.install); err != nil {
		return err
	}
	targets[0].UID = types.UID(o.uid)
	results := setHolds(cmd.Context(), t.Client, t.Namespace, targets, wanted, output.NewProgress(cmd.ErrOrStderr()))
	copyHolder{
		connect:    sync.OnceValues(func() (api.Keeper, error) { return o.archive.Connect(cmd, t, &o.install) }),
		coversRuns: sync.OnceValue(func() bool { return o.install.CoversRuns(cmd.Context(), t.Client) }),
		wanted:     wanted, uid: types.UID(o.uid),
	}.setAll(cmd.Context(), results)
	if err := printResults(cmd.OutOrStdout(), cmd.ErrOrStderr(), results, o.format); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r Result) bool { return r.Error != "" }) {
		return exit.ErrFindings
	}
	return nil
}
