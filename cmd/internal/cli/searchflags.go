package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// searchFlags choose among what the archive holds.
type searchFlags struct {
	scope        scopeFlags
	install      installFlags
	archive      archiveFlags
	since, until timeFlag
	outcomes     []string
	query        api.Query
}

var outcomes = []string{"succeeded", "failed", "disrupted", "ended"}

func (f *searchFlags) bind(cmd *cobra.Command) {
	f.scope.bind(cmd)
	f.install.bindNamespace(cmd)
	f.archive.bind(cmd)
	cmd.Flags().Var(&f.since, "since", "Only what finished since this time, or this long ago, such as 1h or 7d")
	cmd.Flags().Var(&f.until, "until", "Only what finished before this time, or this long ago")
}

func (f *searchFlags) bindFilters(cmd *cobra.Command) {
	f.bind(cmd)
	cmd.Flags().StringSliceVar(&f.outcomes, "outcome", nil, "Only what ended so: succeeded, failed or disrupted; several with commas")
	cmd.Flags().StringVar((*string)(&f.query.UID), "uid", "", "Only the one with this UID")
	complete(cmd, "outcome", cobra.FixedCompletions(outcomes, cobra.ShellCompDirectiveNoFileComp))
}

// parse reads the flags, and an argument that names a pod or an owner. Among runs, a run's name stands for itself.
func (f *searchFlags) parse(args []string, amongRuns bool) error {
	q := &f.query
	for _, argument := range args {
		object, err := parseObject(argument, owners.Builtin())
		switch rule := owners.Builtin().Rule(object.Kind); {
		case err != nil:
			return err
		case amongRuns && object.Kind == owners.Pod:
			return usagef("%s is not KIND/NAME, such as job/NAME or cronjob/NAME", stamp.Quote(argument))
		case object.Kind == owners.Pod:
			q.Name = object.Name
		case amongRuns && (rule == nil || rule.IsRun()):
			q.Kind = object.Kind.GroupKind().Kind
			q.Name = object.Name
		default:
			q.Owner = object.String()
		}
	}
	for _, typed := range f.outcomes {
		outcome := strings.ToLower(strings.TrimSpace(typed))
		if !slices.Contains(outcomes, outcome) {
			return usagef("--outcome: %q is not an outcome; use succeeded, failed or disrupted", outcome)
		}
		q.Outcomes = append(q.Outcomes, outcome)
	}
	q.Since = f.since.Time
	q.Until = f.until.Time
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return usagef("--until %s is not after --since, which is %s", q.Until.UTC().Format(time.RFC3339), q.Since.UTC().Format(time.RFC3339))
	}
	return nil
}

// connect completes the query.
func (f *searchFlags) connect(cmd *cobra.Command, conn *connection) (api.Reader, error) {
	t, err := f.scope.target(cmd, conn, &f.install)
	if err != nil {
		return nil, err
	}
	f.query.Namespace = t.namespace
	f.query.Selector = t.selector
	return f.archive.connector(cmd, t, &f.install)()
}

func warnOfUnreadable(cmd *cobra.Command, count int) {
	if count > 0 {
		output.Linef(cmd.ErrOrStderr(), "warning: %s", api.Unreadable(count))
	}
}
