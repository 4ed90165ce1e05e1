package restamp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
)

var reportedAt = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func owing(namespace string, number int, dueIn time.Duration) *record {
	rec := &record{}
	rec.Namespace = namespace
	rec.Ref = stamp.Ref{Kind: stamp.Pod, UID: types.UID(fmt.Sprintf("%036d", number))}
	rec.earliest = reportedAt.Add(dueIn).Unix()
	return rec
}

func TestNoReportCoversAnObjectThatLagsOnceItCanBeDue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []struct{ namespaces, objects int }{{1, 5}, {3, 100}, {100, 400}, {3000, 20000}} {
		found := newLags(reportedAt, 0)
		var records []*record
		for number := range size.objects {
			namespace := fmt.Sprint(strings.Repeat("n", 58), random.IntN(size.namespaces))
			records = append(records, owing(namespace, number, time.Duration(random.IntN(40)-20)*time.Second))
			found.addObject(records[number], time.Time{})
		}
		progress := found.progress()
		for _, rec := range records {
			require.False(t, progress.Covers(rec.Namespace, rec.Ref, time.Unix(rec.earliest, 0)))
		}
		encoded, err := progress.Encode()
		require.NoError(t, err)
		assert.Less(t, len(encoded), 128<<10, "half of what an object's annotations may have")
	}
}

func TestWhatLagsHoldsUpAsLittleAsItCan(t *testing.T) {
	found := newLags(reportedAt.Add(time.Minute), time.Minute)
	for number := range 1000 {
		found.addObject(owing("due", number, 0), time.Time{})
		found.addObject(owing("not-due", number, time.Hour), time.Time{})
	}
	found.addObject(owing("one-is-due", 1, 0), time.Time{})
	progress := found.progress()
	other := stamp.Ref{Kind: stamp.Pod, UID: "other"}
	assert.False(t, progress.Covers("due", other, reportedAt))
	for _, namespace := range []string{"not-due", "one-is-due", "unedited"} {
		assert.True(t, progress.Covers(namespace, other, reportedAt), namespace)
	}
	assert.False(t, progress.Covers("unedited", other, reportedAt.Add(time.Minute)), "a clock that is ahead promises no more")
}
