package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/finder"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Gone is the report on a pod or run that only the archive still has.
type Gone struct {
	*archive.Record
	Gone bool `json:"gone"`
	Story
	gaps
}

// explainGone is for what is not live.
func (e *Explainer) explainGone(ctx context.Context, ref stamp.Ref) (Printer, error) {
	record, err := e.Saved(ctx, ref)
	if finder.IsOff(err) {
		err = nil
	}
	if record == nil {
		return nil, errors.Join(e.notFound(ctx, ref), err)
	}
	gone := &Gone{Record: record, Gone: true}
	if record.IsRun() {
		events, err := e.SavedEvents(ctx, record)
		gone.Story = e.storyOfRun(ctx, record, events, err)
	} else {
		_, gone.Story = e.storyOfPod(ctx, finder.SavedPod(record))
	}
	return gone, ctx.Err()
}

func (e *Explainer) notFound(ctx context.Context, ref stamp.Ref) error {
	if ref.Kind != owners.Pod {
		where := fmt.Sprintf(`; if podlapse removed it, the reaper's log says why, and "podlapse history %s" lists its archived pods`, ref)
		return fmt.Errorf("no %s in namespace %s%s", ref, e.Namespace, cmp.Or(e.Suggest(ctx, ref), where))
	}
	return fmt.Errorf(`there is no pod %[1]s in namespace %[2]s; if podlapse removed it, the reaper's log and the owner's Events say why:
  kubectl logs -n %[3]s -l app.kubernetes.io/component=reaper --tail=-1 | grep '"pod":"%[1]s"'
  kubectl events -n %[2]s --for KIND/OWNER`, ref.Name, e.Namespace, e.InstallNamespace)
}

// Print writes how it ended, the cause first.
func (g *Gone) Print(w io.Writer, format output.Format, now time.Time) error {
	if format.Structured() {
		return output.Write(w, format, g)
	}
	line := lineWriter(w)
	line(g.Ref().Kind.GroupKind().Kind, fmt.Sprintf("%s/%s has gone; this is from the archive", g.Namespace, g.Name))
	line("Outcome", g.Outcome)
	line("Cause", g.Why())
	line("Ended by", string(g.EndedBy))
	line("Reason", strings.Trim(g.Reason+": "+g.Message, ": "))
	line("Finished", output.Moment(g.FinishedAt, now))
	for _, owner := range g.Owners {
		line("Owner", owner.String())
	}
	line("Node", g.Node)
	line("Logs", fmt.Sprintf("podlapse logs %s -n %s", strings.TrimPrefix(strings.ToLower(g.Ref().String()), "pod/"), g.Namespace))
	for _, unread := range g.Unread {
		line("Note", unread)
	}
	if err := g.printLogs(w); err != nil {
		return err
	}
	return g.print(w, format.Wide(), now)
}

func (g *Gone) printLogs(w io.Writer) error {
	if len(g.Logs) > 0 {
		fmt.Fprintln(w)
	}
	table := output.NewTable("CONTAINER", "EXIT", "REASON", "LOG", "BYTES", "CAUSE")
	for _, log := range g.AllLogs() {
		name, exit := log.Container, ""
		if log.Previous {
			name += " (previous)"
		} else if log.Earlier {
			name += fmt.Sprintf(" (attempt %d)", log.Attempt)
		}
		if log.ExitCode != nil {
			exit = fmt.Sprint(*log.ExitCode)
		}
		cause := log.Cause
		if log.Stored() {
			cause = strings.Join(log.Caveats(), "; ")
		}
		table.Row(name, exit, log.Reason, string(log.State), fmt.Sprint(log.Size), cause)
	}
	return table.Write(w)
}
