package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Gone is the report on a pod or run that only the archive still has.
type Gone struct {
	*archive.Record
	Gone bool `json:"gone"`
	// Culprit is in both the Record and the Story, and JSON would drop the two.
	Culprit *archive.Culprit `json:"culprit,omitempty"`
	Story
	gaps
}

// explainGone is for what is not live.
func (e *Explainer) explainGone(ctx context.Context, ref stamp.Ref) (Explanation, error) {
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
	gone.Culprit = gone.Story.Culprit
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
