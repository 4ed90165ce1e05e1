package main

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	archivestore "podlapse.io/podlapse/reaper/archive/store"
)

const fewExpired = 3000

// expiry times one pass that removes a whole archive, and one for ten times the pods.
func (b *bench) expiry(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		bucket, err := archivestore.Open(ctx, "file://"+a.rig.Dir)
		if err != nil {
			return err
		}
		of := func(n int) func() (float64, error) {
			return func() (float64, error) {
				if err := a.fill(ctx, filling{namespace: "old", pods: n, every: time.Hour / podsPerHour}); err != nil {
					return 0, err
				}
				begun := time.Now()
				removed, err := bucket.Expire(ctx, begun.Add(time.Minute), a)
				took := time.Since(begun).Seconds()
				if err == nil && removed < 2*n {
					err = fmt.Errorf("only %d objects of %d pods were removed", removed, n)
				}
				notef("%d pods in %.2f s", n, took)
				return took, err
			}
		}
		took, err := alternate(a.rounds, of(fewExpired), of(10*fewExpired))
		if err == nil {
			a.report.atMost("expiry: the time for each pod with 30,000 / with 3,000", medianRatio(took[1], took[0])/10, 1.25)
		}
		return err
	})
}

// HasPod makes the request that the archiver makes for each pod that expires.
func (a *archiveBench) HasPod(ctx context.Context, namespace, name string, _ types.UID) (bool, error) {
	err := a.client.Core.Get().Namespace(namespace).Resource("pods").Name(name).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// HasNamespace is asked only of a cloud's bucket whose URL has a path.
func (a *archiveBench) HasNamespace(context.Context, string, types.UID) (bool, error) {
	return false, nil
}

// HasRun is not asked, since the archive has none.
func (a *archiveBench) HasRun(context.Context, string, string, types.UID) (bool, error) {
	return false, nil
}
