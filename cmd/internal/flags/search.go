package flags

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Search chooses among what the archive holds.
type Search struct {
	Scope        Scope
	install      Install
	archive      Archive
	Since, Until Time
	outcomes     []string
	Query        api.Query
}

var outcomes = []string{"succeeded", "failed", "disrupted", "ended"}

// Bind adds the scope, the time and the way to the archiver.
func (f *Search) Bind(cmd *cobra.Command) {
	f.Scope.Bind(cmd)
	f.install.BindNamespace(cmd)
	f.archive.Bind(cmd)
	cmd.Flags().Var(&f.Since, "since", "Only what finished since this time, or this long ago, such as 1h or 7d")
	cmd.Flags().Var(&f.Until, "until", "Only what finished before this time, or this long ago")
}

// BindFilters is Bind with --outcome and --uid.
func (f *Search) BindFilters(cmd *cobra.Command) {
	f.Bind(cmd)
	cmd.Flags().StringSliceVar(&f.outcomes, "outcome", nil, "Only what ended so: succeeded, failed or disrupted; several with commas")
	cmd.Flags().StringVar((*string)(&f.Query.UID), "uid", "", "Only the one with this UID")
	Complete(cmd, "outcome", cobra.FixedCompletions(outcomes, cobra.ShellCompDirectiveNoFileComp))
}

// Parse reads the flags, and an argument that names a pod or an owner. Among runs, a run's name stands for itself.
func (f *Search) Parse(args []string, amongRuns bool) error {
	q := &f.Query
	for _, argument := range args {
		object, err := ParseObject(argument, owners.Builtin())
		rule := owners.Builtin().Rule(object.Kind)
		mayBeRun := rule == nil || rule.IsRun()
		switch {
		case err != nil:
			return err
		case amongRuns && object.Kind == owners.Pod:
			return exit.Usagef("%s is not KIND/NAME, such as job/NAME or cronjob/NAME", stamp.Quote(argument))
		case object.Kind == owners.Pod:
			q.Name = object.Name
		case amongRuns && mayBeRun:
			q.Kind = object.Kind.GroupKind().Kind
			q.Name = object.Name
		default:
			q.Owner = object.String()
		}
	}
	for _, typed := range f.outcomes {
		outcome := plain(typed)
		if !slices.Contains(outcomes, outcome) {
			return exit.Usagef("--outcome: %q is not an outcome; use succeeded, failed or disrupted", outcome)
		}
		q.Outcomes = append(q.Outcomes, outcome)
	}
	q.Since = f.Since.Time
	q.Until = f.Until.Time
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return exit.Usagef("--until %s is not after --since, which is %s",
			q.Until.UTC().Format(time.RFC3339), q.Since.UTC().Format(time.RFC3339))
	}
	return nil
}

// Connect completes the query.
func (f *Search) Connect(cmd *cobra.Command, conn *Connection) (*client.Client, error) {
	t, err := f.target(cmd, conn)
	if err != nil {
		return nil, err
	}
	return f.archive.Connect(cmd, t, &f.install)
}

// Finder is Connect for a command that also looks at what is live.
func (f *Search) Finder(cmd *cobra.Command, conn *Connection) (*finder.Finder, error) {
	t, err := f.target(cmd, conn)
	if err != nil {
		return nil, err
	}
	return f.archive.Finder(cmd, t, &f.install), nil
}

func (f *Search) target(cmd *cobra.Command, conn *Connection) (Target, error) {
	t, err := f.Scope.Target(cmd, conn, &f.install)
	f.Query.Namespace = t.Namespace
	f.Query.Selector = t.Selector
	return t, err
}

// WarnOfUnreadable says how many records a search had to pass over, if any.
func WarnOfUnreadable(cmd *cobra.Command, count int) {
	if count > 0 {
		output.Linef(cmd.ErrOrStderr(), "warning: %s", api.Unreadable(count))
	}
}
