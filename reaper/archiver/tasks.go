package archiver

import (
	"context"
	"errors"
	"log/slog"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/kubelet"
	"podlapse.io/podlapse/reaper/archiver/retry"
)

// errAwaitsAgent keeps a pod, and so its files, for an agent that has yet to send them.
const errAwaitsAgent = retry.Wait("its node's agent may have more of it")

// marker is the part of a cluster.Cluster that writes pods' marks.
type marker interface {
	Mark(ctx context.Context, pod cluster.PodRef, copyID string) error
	Unmark(ctx context.Context, pod cluster.PodRef) error
}

// tasks has the work of the stages that make requests. Each runs without the lock, and names the pod's next stage.
type tasks struct {
	marker     marker
	namespaces *cluster.Namespaces
	committer  *commit.Committer
	log        *slog.Logger
}

// turn is what a task knows of its pod. It may fill in namespaceUID.
type turn struct {
	kubelet.Pod
	stage                   stage
	namespaceUID            types.UID
	hasMark, hasInterimCopy bool
	copyID                  string
	// isLeft says that someone else is expected to save the pod, and agentMayAdd that its mark is to wait for that.
	isLeft, agentMayAdd bool
}

func (ts *tasks) run(ctx context.Context, t *turn) (stage, error) {
	switch t.stage {
	case checking:
		return ts.checkMark(ctx, t)
	case delegated:
		return ts.takeOver(ctx, t)
	}
	return ts.mark(ctx, t)
}

// checkMark removes a mark for which this archive has no copy, as after a new volume or bucket.
func (ts *tasks) checkMark(ctx context.Context, t *turn) (stage, error) {
	if !t.hasMark {
		return delegated, nil
	}
	hasCopy, err := ts.hasCopy(ctx, t)
	switch {
	case errors.Is(err, cluster.ErrNamespaceGone), hasCopy:
		return forgotten, nil
	case err != nil:
		return checking, err
	}
	if err := ts.marker.Unmark(ctx, t.PodRef); err != nil {
		return checking, err
	}
	ts.log.Warn("the archive lacks a pod that was marked as saved; saving it again", "namespace", t.Namespace, "pod", t.Name)
	return delegated, nil
}

func (ts *tasks) takeOver(ctx context.Context, t *turn) (stage, error) {
	if !t.isLeft && !t.HasEnded() {
		return reading, nil
	}
	hasCopy := false
	err := ts.findNamespace(ctx, t)
	if err == nil && t.IsGone() && !t.hasInterimCopy {
		// No mark can show that another replica has taken the pod.
		hasCopy, err = ts.adoptCopy(ctx, t)
	}
	switch namespaceIsGone := errors.Is(err, cluster.ErrNamespaceGone); {
	case namespaceIsGone && t.isLeft:
		// An agent knows the namespace that its pod was in.
		return done, nil
	case namespaceIsGone:
		ts.committer.ReportLost(t.PodRef, err)
		return forgotten, nil
	case hasCopy:
		return forgotten, nil
	case err != nil, t.isLeft:
		return delegated, err
	}
	return reading, nil
}

func (ts *tasks) mark(ctx context.Context, t *turn) (stage, error) {
	if t.agentMayAdd {
		return marking, errAwaitsAgent
	}
	if err := ts.marker.Mark(ctx, t.PodRef, t.copyID); err != nil {
		return marking, err
	}
	return done, nil
}

func (ts *tasks) hasCopy(ctx context.Context, t *turn) (bool, error) {
	if err := ts.findNamespace(ctx, t); err != nil {
		return false, err
	}
	copyID, err := ts.committer.FindCopy(ctx, t.Object(t.namespaceUID), t.copyID)
	return copyID != "", err
}

// adoptCopy is true once the pod has a copy, and the index has that.
func (ts *tasks) adoptCopy(ctx context.Context, t *turn) (bool, error) {
	object := t.Object(t.namespaceUID)
	copyID, err := ts.committer.FindCopy(ctx, object, t.copyID)
	if copyID == "" {
		return false, err
	}
	err = ts.committer.Adopt(ctx, object, copyID)
	return err == nil, err
}

func (ts *tasks) findNamespace(ctx context.Context, t *turn) (err error) {
	if t.namespaceUID == "" {
		t.namespaceUID, err = ts.namespaces.UID(ctx, t.Namespace, t.CreatedAt, t.SeenAt)
	}
	return err
}
