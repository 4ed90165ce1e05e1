// Package logs is the command that prints pods' logs, from the live pod or else from the archive.
package logs

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	layout
	choice           finder.Choice
	scope            flags.Scope
	install          flags.Install
	archive          flags.Archive
	since, sinceTime flags.Time
}

// NewCommand returns "podlapse logs".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "logs (POD | KIND/NAME | -l SELECTOR)",
		Short: "Print a pod's log, also after it has gone",
		Long: `Print a log as kubectl does: from the live pod, or else from the archive. A name gives the newest pod
or owner of that name, and an owner all of its pods, oldest first. A pod whose containers are steps
gives them all, in order. Where several logs follow each other, stderr names each.

An archived log that may not be whole says so on stderr. With nothing to show, it says why, and exits with 1.
After several logs of a run that failed, stderr names the culprit and the cause.`,
		Example: `  # The Job and its pods went yesterday
  podlapse logs job/nightly-29471 -n ci

  # The latest run of a CronJob
  podlapse logs cronjob/nightly -n ci --last

  # What it printed that the last run to pass did not
  podlapse logs job/nightly-29471 -n ci --new-lines

  # The end of every container's log
  podlapse logs build-7x2 -n ci --all-containers --prefix --tail 20`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: conn.CompletePods(func(_ metav1.Object, given []string) bool { return len(given) == 0 }),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd, conn, args) },
	}
	o.scope.BindSelector(cmd, "The pods whose labels match, such as app=ci")
	o.install.BindNamespace(cmd)
	o.install.BindRules(cmd)
	o.archive.Bind(cmd)
	cmd.Flags().StringVarP(&o.container, "container", "c", "", "The container; by default the steps, or the one that kubectl would pick")
	cmd.Flags().BoolVar(&o.allContainers, "all-containers", false, "Every container, init containers first")
	cmd.Flags().BoolVar(&o.choice.AllPods, "all-pods", false, "Also the pods of earlier owners of that name; implies --prefix")
	cmd.Flags().BoolVar(&o.choice.Last, "last", false, "Only the latest run of a CronJob or the like, or else only the latest pod")
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "Go on printing the logs of the pods that are running")
	cmd.Flags().BoolVarP(&o.Previous, "previous", "p", false, "The attempt before the last")
	cmd.Flags().Int32Var(&o.Attempt, "attempt", 0, "An attempt by its number, from 1; the archive has the first and the latest nine")
	cmd.Flags().Var(&o.since, "since", "Only the lines of this last while, such as 5m or 2d")
	cmd.Flags().Var(&o.sinceTime, "since-time", "Only the lines from this RFC 3339 time on")
	cmd.Flags().IntVar(&o.Tail, "tail", -1, "How many of the last lines to print; -1 is all")
	cmd.Flags().BoolVar(&o.timestamps, "timestamps", false, "Start each line with its time")
	cmd.Flags().BoolVar(&o.prefix, "prefix", false, "Start each line with its pod and container")
	cmd.Flags().BoolVar(&o.newLines, "new-lines", false, "Only the lines of a kind that its workload's last success did not print")
	cmd.Flags().StringVar((*string)(&o.choice.UID), "uid", "", "An earlier pod or run of that name, as history -o wide shows it")
	cmd.MarkFlagsMutuallyExclusive("container", "all-containers")
	cmd.MarkFlagsMutuallyExclusive("previous", "attempt")
	cmd.MarkFlagsMutuallyExclusive("since", "since-time")
	cmd.MarkFlagsMutuallyExclusive("all-pods", "last")
	return cmd
}

func (o *options) run(cmd *cobra.Command, conn *flags.Connection, args []string) error {
	switch {
	case cmd.Flags().Changed("attempt") && o.Attempt < 1:
		return exit.Usagef("--attempt: the first attempt is 1, so there is no attempt %d", o.Attempt)
	case len(args) == 0 && strings.TrimSpace(o.scope.Selector) == "":
		return exit.Usagef("give a pod's name, KIND/NAME or -l")
	}
	t, err := o.scope.Target(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	var object stamp.Ref
	if len(args) > 0 {
		object, err = flags.ParseObject(args[0], t.Client.Rules())
		if err != nil {
			return err
		}
	}
	o.Since = cmp.Or(o.since.Time, o.sinceTime.Time)
	o.choice.Since = o.Since
	o.choice.Selector = t.Selector
	o.prefix = o.prefix || o.choice.AllPods
	f := o.archive.Finder(cmd, t, &o.install)
	pods, err := o.choose(cmd.Context(), f, object)
	if err != nil {
		return o.withCause(cmd.Context(), f, object, err)
	}
	p := &printer{layout: o.layout, finder: f, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	if err := p.print(cmd.Context(), pods); err != nil {
		return err
	}
	p.nameCulprit(cmd.Context(), object, pods)
	if !p.succeeded() {
		return exit.ErrFindings
	}
	return nil
}

// choose takes the zero Ref for a command line that has only a selector.
func (o *options) choose(ctx context.Context, f *finder.Finder, object stamp.Ref) ([]*finder.Pod, error) {
	switch {
	case !object.Exists():
		return f.ChooseSelected(ctx, o.choice)
	case object.Kind != owners.Pod:
		return f.ChooseOwned(ctx, object, o.choice)
	case o.choice.Selector != "":
		return nil, exit.Usagef("give a pod's name or a selector, and not both")
	}
	pod, err := f.Named(ctx, object.Name, o.choice.UID)
	if err != nil {
		return nil, err
	}
	return []*finder.Pod{pod}, nil
}
