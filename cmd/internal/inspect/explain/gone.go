package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Gone is the report on a pod or run that only the archive still has.
type Gone struct {
	*archive.Record
	Gone bool `json:"gone"`
	// These are in both the Record and the Story, and JSON would take the wrong one, or neither.
	Culprit     *archive.Culprit     `json:"culprit,omitempty"`
	FailingLine *archive.FailingLine `json:"failingLine,omitempty"`
	Signature   string               `json:"signature,omitempty"`
	Story
	gaps
}

// explainGone is for what is not live. successor is the UID of what has its name now, if anything.
func (e *Explainer) explainGone(ctx context.Context, ref stamp.Ref, successor types.UID) (Explanation, error) {
	record, err := e.Saved(ctx, ref)
	if record == nil && ref.UID != "" {
		return nil, e.uidNotFound(ref, successor, err)
	}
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
	e.addAnswer(ctx, &gone.Story, record, nil)
	gone.Culprit = gone.Story.Culprit
	gone.FailingLine = gone.Story.FailingLine
	gone.Signature = gone.Story.Signature
	return gone, ctx.Err()
}

func (e *Explainer) uidNotFound(ref stamp.Ref, successor types.UID, archiveErr error) error {
	missing := fmt.Sprintf("no %s in namespace %s has the UID %s", nameOf(ref), e.Namespace, stamp.Quote(string(ref.UID)))
	if successor != "" {
		missing += fmt.Sprintf(" (the live one has %s)", successor)
	}
	switch {
	case finder.IsOff(archiveErr):
		return errors.New(missing + ", and the cluster has no archive of earlier ones")
	case archiveErr != nil:
		return fmt.Errorf("%s, unless it is in the archive, which cannot be read: %w", missing, archiveErr)
	case ref.Kind == owners.Pod:
		return fmt.Errorf(`%s; "podlapse history %s -o wide" shows the archived ones`, missing, ref.Name)
	}
	return fmt.Errorf(`%s; "podlapse history --runs %s -o wide" shows the archived ones`, missing, strings.ToLower(ref.String()))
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
