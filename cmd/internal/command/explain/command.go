// Package explain is the command that shows what happened to a pod or run, and when it will go.
package explain

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	install flags.Install
	archive flags.Archive
	preview flags.Preview
	format  output.Format
	uid     string
}

// request is a subject, with what can explain it.
type request struct {
	*explain.Explainer
	subject stamp.Ref
}

// NewCommand returns "podlapse explain".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "explain (POD | KIND/NAME)",
		Short: "Show what happened to a pod or run, and when it will go",
		Long: `Show what happened to a pod or run: how it ended or why it is stuck, the failing line with its surroundings,
a timeline, and its pods. For one that has gone, those come from the archive. With the archive on, it also says
whether the failure is new, and what has changed since the workload last passed. It changes nothing.

Then it shows when the pod or run will go, and each setting with the object that it came from.
For a failure, only -o wide shows the settings. It also adds those that are not in use.
For a CronJob, it shows what keeps it from starting runs, its latest runs and its settings.

It also says whether the pod would get another stamp today. For that it asks the webhook, by a
server-side dry run that needs the right to patch pods. Failing that it resolves the settings
itself, with the cluster defaults that the install publishes. The right to list pods is enough for the verdict.

With -f it needs no cluster, and works on the flags and on the objects and Events in the files, as plan does.`,
		Example: `  # Why did this run fail?
  podlapse explain job/nightly-29471 -n ci

  # Why is this pod still here?
  podlapse explain build-7x2 -n ci

  # Its deadline, for a script
  podlapse explain pod/build-7x2 -n ci -o json | jq -r .deleteAt

  # An earlier run of a name
  podlapse explain job/migrate -n ci --uid 60ffd4ef-a686-4801-bd29-82ea457a45a2

  # A run in a dump
  kubectl get pipelineruns,taskruns,pods,events -n ci -o yaml | podlapse explain pipelinerun/release -f -

  # The failing line of any log, with no cluster
  make test 2>&1 | podlapse explain --log -`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: conn.CompletePods(func(_ metav1.Object, given []string) bool { return len(given) == 0 }),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.install.BindAll(cmd)
	o.archive.Bind(cmd)
	o.preview.Bind(cmd)
	cmd.Flags().StringVar(&o.uid, "uid", "", "An earlier pod or run of that name, as history -o wide shows it")
	o.bindLog(cmd)
	flags.BindFormat(cmd, &o.format)
	return cmd
}

func (o *options) subject(argument string) (stamp.Ref, error) {
	rules, err := o.install.Rules()
	if err != nil {
		return stamp.Ref{}, err
	}
	object, err := flags.ParseObject(argument, rules)
	isScheduler := err == nil && rules.Rule(object.Kind).Schedules() && !rules.Rule(object.Kind).IsRun()
	if isScheduler && o.uid != "" {
		return object, exit.Usagef("--uid picks a pod or a run, and %s is neither; name one of its runs", object)
	}
	if isScheduler {
		return object, nil
	}
	object.UID = types.UID(o.uid)
	_, err = flags.ParseSubjects([]string{argument}, rules)
	return object, err
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	at, err := o.preview.Now()
	if err != nil {
		return err
	}
	load := o.connect
	if len(o.preview.Files) > 0 {
		load = o.loadFiles
	}
	r, err := load(cmd, conn, args[0], at)
	if err != nil {
		return err
	}
	explanation, err := r.Explain(cmd.Context(), r.subject)
	if err != nil {
		return err
	}
	output.Warn(cmd.ErrOrStderr(), explanation.Warned()...)
	if o.format.Structured() {
		return output.Write(cmd.OutOrStdout(), o.format, explanation)
	}
	p := printer{w: cmd.OutOrStdout(), now: r.Source.Now(), isWide: o.format.Wide(), isPreview: r.IsPreview()}
	return p.print(explanation)
}

func (o *options) connect(cmd *cobra.Command, conn *flags.Connection, argument string, at time.Time) (*request, error) {
	t, err := new(flags.Scope).InstalledTarget(cmd, conn, &o.install)
	// The install may know more kinds, but a mistake in the argument is reported before one in the connection.
	subject, mistake := o.subject(argument)
	if err != nil {
		return nil, cmp.Or(mistake, o.preview.Check(), err)
	}
	source := explain.NewCluster(t.Client, t.Namespace)
	source.At = at
	source.Resolve, err = o.preview.Resolve(t.Stamper)
	t.Stamper.Lookup = source
	explainer := &explain.Explainer{
		Finder:           o.archive.Finder(cmd, t, &o.install),
		Source:           source,
		Stamper:          t.Stamper,
		DefaultsUnknown:  t.Warnings(cmd.Context(), len(o.install.Defaults)+len(o.install.Profiles) == 0),
		InstallNamespace: o.install.Namespace,
	}
	explainer.WithExpiry = true
	return &request{Explainer: explainer, subject: subject}, cmp.Or(mistake, err)
}
