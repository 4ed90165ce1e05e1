package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// Compare implements api.Reader. It is the archiver that compares, since the digests of env values go to no one.
func (s *service) Compare(ctx context.Context, earlier, later *archive.Record) (*changes.Comparison, error) {
	return s.compare(ctx, queryFor(later), earlier.Name, earlier.UID)
}

// compare takes the right to get each of the pods.
func (s *service) compare(ctx context.Context, q api.Query, earlierName string, earlierUID types.UID) (*changes.Comparison, error) {
	later, laterErr := forObject(api.Query{Namespace: q.Namespace, Name: q.Name, UID: q.UID})
	earlier, earlierErr := forObject(api.Query{Namespace: q.Namespace, Name: earlierName, UID: earlierUID})
	if laterErr != nil || earlierErr != nil || q.Kind != "" {
		return nil, api.Invalid("a name")
	}
	return inTurn(ctx, s, s.limits.part.plus(partBytes), func(ctx context.Context) (*changes.Comparison, error) {
		var from, to changes.Pod
		var reads errgroup.Group
		reads.Go(func() (err error) {
			from, err = s.savedPod(ctx, earlier)
			return err
		})
		reads.Go(func() (err error) {
			to, err = s.savedOrLivePod(ctx, later)
			return err
		})
		if err := reads.Wait(); err != nil {
			return nil, err
		}
		return new(changes.OfPods(from, to)), nil
	})
}

func (s *service) savedPod(ctx context.Context, q api.Query) (changes.Pod, error) {
	saved, err := s.record(ctx, q, getPod)
	if err != nil {
		return changes.Pod{}, err
	}
	if saved.Erased != nil {
		return changes.Pod{}, refuse(http.StatusGone, "pod "+saved.Name+" was "+saved.Erased.String())
	}
	manifest, err := saved.Manifest(ctx)
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return changes.Pod{}, err
	}
	pod := changes.Pod{Pod: &corev1.Pod{}}
	// The outline of a pod that was never read has containers with no image.
	if json.Unmarshal(manifest, pod.Pod) != nil || len(pod.Spec.Containers) == 0 || pod.Spec.Containers[0].Image == "" {
		return pod, refuse(http.StatusUnprocessableEntity, "the archive has no whole manifest of pod "+saved.Name)
	}
	pod.Env, err = saved.Env(ctx)
	return pod, err
}

// savedOrLivePod asks the cluster only once savedPod has checked the caller's right.
func (s *service) savedOrLivePod(ctx context.Context, q api.Query) (changes.Pod, error) {
	pod, err := s.savedPod(ctx, q)
	if !errors.Is(err, errNotArchived) {
		return pod, err
	}
	object, err := s.config.Cluster.Object(ctx, q.Namespace, stamp.Ref{Kind: stamp.Pod, Name: q.Name})
	if err != nil {
		return pod, err
	}
	live, isPod := object.(*corev1.Pod)
	if !isPod || live.UID != q.UID {
		return pod, errNotArchived
	}
	return changes.Pod{Pod: live, Env: s.config.EnvKey.Digest(live)}, nil
}

func serveComparison(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	comparison, err := s.compare(r.Context(), q, r.PathValue("earlier"), types.UID(r.PathValue("earlierUID")))
	if err != nil {
		return err
	}
	sendJSON(w, comparison)
	return nil
}
