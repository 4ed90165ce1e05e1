package runs

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archiver/commit"
	"podlapse.io/podlapse/reaper/archiver/retry"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

const errLeftToAnother = retry.Wait("the run falls to another replica")

var errNothingLeft = errors.New("nothing is left of the run")

// writer has the task of saving one run. Of a run itself it reads only what never changes.
type writer struct{ config *Config }

// save believes a mark only if the bucket has that finish of the run.
func (w writer) save(ctx context.Context, r *run, s state) error {
	namespace, err := w.config.Namespaces.UID(ctx, r.namespace, time.Unix(r.createdAt, 0), r.seenAt)
	if err != nil {
		return err
	}
	object := archive.Object{Namespace: r.namespace, NamespaceUID: namespace, Kind: r.kind.Value(), Name: r.name, UID: r.uid}
	copyID := ""
	if !s.isFirst {
		copyID, err = w.config.Committer.FindRun(ctx, object, s.finishTime(), s.copyID)
		if err != nil {
			return err
		}
	}
	if copyID == "" && s.mark == markPresent && !s.gone {
		if err := w.config.Cluster.SetRunMark(ctx, r.namespace, r.ref(), "", ""); err != nil {
			return err
		}
		s.mark = markMissing
	}
	switch {
	case copyID == "":
		copyID, err = w.commit(ctx, r, s, namespace)
	case s.mark == markMissing:
		err = w.config.Committer.Adopt(ctx, object, copyID)
	}
	if err != nil {
		return err
	}
	if !s.needsMark() {
		return nil
	}
	return w.config.Cluster.SetRunMark(ctx, r.namespace, r.ref(), stamp.RunMark(r.uid, s.finishTime()), copyID)
}

func (w writer) commit(ctx context.Context, r *run, s state, namespace types.UID) (copyID string, _ error) {
	switch {
	case w.config.IsAnothers(r.uid) && w.config.Clock.Since(r.seenAt) < w.config.ReplicaWait:
		return "", errLeftToAnother
	case !w.config.Committer.HasRoomFor(r.namespace, s.gone):
		return "", retry.ErrNoRoom
	}
	object, err := w.objectOf(ctx, r, s)
	if err != nil {
		return "", err
	}
	ended := diagnose.Run{Kind: r.kind.Value(), Object: object, SeenAt: r.seenAt, PodsGroupBy: s.podsGroupBy, OnlyFailures: s.onlyFailures}
	return w.config.Committer.CommitRun(ctx, commit.RunOffer{Run: ended, NamespaceUID: namespace, Rules: w.config.Rules, IsFirst: s.isFirst})
}

func (w writer) podlessStamp(ctx context.Context, r *run, s state) (*stamp.Stamp, error) {
	object, err := w.objectOf(ctx, r, s)
	if err != nil {
		return nil, err
	}
	return w.config.PodlessStamp(ctx, r.kind.Value(), object)
}

func (w writer) objectOf(ctx context.Context, r *run, s state) (*unstructured.Unstructured, error) {
	if s.packed != nil {
		return unpack(s.packed)
	}
	live, err := w.config.Cluster.Run(ctx, r.namespace, r.ref())
	hasGone := live == nil || live.GetUID() != r.uid
	switch {
	case err != nil:
		return nil, err
	case hasGone && s.gone:
		return nil, errNothingLeft
	case hasGone:
		return nil, errors.New("it has gone, and the watch has yet to bring its last state")
	case !verdict.OwnerStatus(w.config.Rules.Rule(r.kind.Value()), live).State.Finished():
		return nil, errors.New("it is running again")
	}
	return slim(r.kind.Value(), live)
}
