package importer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// distant adds a cloud's delay to each request.
func distant(b bucket.Bucket) bucket.Bucket {
	return hooked{b, func(method, _ string) error {
		if method != "answer" && method != "prune" {
			time.Sleep(30 * time.Millisecond)
		}
		return nil
	}}
}

// BenchmarkImport reports its speed as a part of that of a bare copy of the same objects, with as many workers.
func BenchmarkImport(b *testing.B) {
	old := oldPods(512)
	var bare, copied, moved time.Duration
	timed := func(total *time.Duration, work func() error) {
		start := time.Now()
		require.NoError(b, work())
		*total += time.Since(start)
	}
	for b.Loop() {
		from, to := onCloud(b), onCloud(b)
		old.putIn(b, from.place)
		timed(&bare, func() error { return copyBare(b, distant(from.place), distant(open(b, "mem://"))) })
		timed(&copied, func() error {
			return to.once(to.start(distant(to.place), Source{Name: "from", Bucket: distant(from.place)}))
		})
		timed(&moved, func() error { return from.once(from.start(distant(from.place))) })
		to.requireHas(old)
		from.requireNoFormat1()
	}
	b.ReportMetric(float64(bare)/float64(copied), "copy/bare")
	b.ReportMetric(float64(bare)/float64(moved), "move/bare")
}

func copyBare(b *testing.B, from, to bucket.Bucket) error {
	var copies errgroup.Group
	copies.SetLimit(workers)
	err := from.Walk(b.Context(), "", func(object bucket.Listed) {
		copies.Go(func() error {
			data, _, err := bucket.ReadBytes(b.Context(), from, object.Key, 0, object.Size)
			if err != nil {
				return err
			}
			return bucket.PutBytes(b.Context(), to, object.Key, data)
		})
	})
	require.NoError(b, err)
	return copies.Wait()
}
