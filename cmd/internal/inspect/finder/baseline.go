package finder

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/stamp"
)

// Baseline has the kinds of line that a container printed in its workload's last success. It is not safe for concurrent use.
type Baseline struct {
	// Run is that success.
	Run stamp.Ref

	seed  maphash.Seed
	kinds sets.Set[uint64]
	shape []byte
}

// Baseline reads the log of the pod that did a pod's work in the last run to succeed before it.
func (f *Finder) Baseline(ctx context.Context, pod *Pod, container string, now time.Time) (*Baseline, error) {
	record := new(*pod.Outline())
	// Only the last success is wanted, and a pod that has not failed has no signature.
	record.Signature = failing.Digest()
	precedent, err := f.Precedent(ctx, record, now)
	if err != nil {
		return nil, err
	}
	if precedent.LastSuccess == nil {
		return nil, fmt.Errorf("the archive has no earlier run of %s that passed", precedent.Workload)
	}
	passed, err := f.Counterpart(ctx, record, container, precedent.LastSuccess)
	if err != nil {
		return nil, err
	}
	b := &Baseline{Run: precedent.LastSuccess.Ref, seed: maphash.MakeSeed(), kinds: sets.New[uint64]()}
	all := LogRequest{Tail: -1}
	log, err := f.OpenLog(ctx, SavedPod(passed), container, all)
	if err != nil {
		return nil, fmt.Errorf("pod %s of %s, which passed: %w", passed.Name, b.Run, err)
	}
	var tooMany error
	err = log.EachLine(all, func(line []byte, _ bool) {
		if f.MaxKinds == 0 || len(b.kinds) < f.MaxKinds {
			b.kinds.Insert(b.kindOf(seenText(line)))
		} else if tooMany == nil {
			tooMany = fmt.Errorf("%s, which passed, printed over %d kinds of line", b.Run, f.MaxKinds)
		}
	})
	return b, errors.Join(err, tooMany, log.Close())
}

// IsNew takes a line with its time.
func (b *Baseline) IsNew(line []byte) bool { return b.IsNewText(seenText(line)) }

// IsNewText takes a line as it is seen.
func (b *Baseline) IsNewText(seen []byte) bool { return !b.kinds.Has(b.kindOf(seen)) }

func seenText(line []byte) []byte {
	_, text, _ := logtext.CutTimestamp(line)
	return logtext.SeenLine(text)
}

func (b *Baseline) kindOf(seen []byte) uint64 {
	b.shape = failing.AppendShape(b.shape[:0], seen)
	return maphash.Bytes(b.seed, b.shape)
}
