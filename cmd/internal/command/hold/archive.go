package hold

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

// liveState is what the cluster has made of a hold or a release.
type liveState uint8

const (
	// notForArchive is for what has no copy to hold, and for a cluster that did not answer.
	notForArchive liveState = iota
	applied
	// refused is for a run that takes no hold, or what is already terminating.
	refused
	absent
)

// copiesAtOnce is how many requests the archiver gets at once.
const copiesAtOnce = 8

// copyHolder sets the holds on the archive's copies. For a live object the archiver would do that by itself, a moment later.
type copyHolder struct {
	connect func() (api.Keeper, error)
	// coversRuns reports whether the install cleans up runs. If not, a live run can take no hold of its own.
	coversRuns func() bool
	wanted     stamp.Hold
	uid        types.UID
}

func (h copyHolder) setAll(ctx context.Context, results []Result) {
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), copiesAtOnce, len(results), func(i int) {
		if results[i].live != notForArchive {
			h.set(ctx, &results[i])
		}
	})
}

func (h copyHolder) set(ctx context.Context, r *Result) {
	var held *api.Held
	keeper, err := h.connect()
	if err == nil {
		held, err = keeper.Hold(ctx, api.Query{Namespace: r.Namespace, Kind: r.Kind, Name: r.Name, UID: h.uid}, h.wanted)
	}
	switch {
	case finder.IsOff(err):
	case err != nil:
		h.noteFailure(r, err)
	case r.live == absent:
		r.Gone = true
		r.noteCopies(held)
	case r.live == refused && r.kind != stamp.Pod && held.Hold != "" && !h.coversRuns():
		r.CopiesOnly = true
		r.noteCopies(held)
		r.Warnings = append(r.Warnings, "this install does not clean up runs, so only the copies are held; to keep live pods, hold those")
	default:
		h.noteLive(r, held)
	}
}

func (h copyHolder) noteFailure(r *Result, err error) {
	code := 0
	text := err.Error()
	if refusal, isRefusal := errors.AsType[*api.RefusalError](err); isRefusal {
		code = refusal.Code
		text = refusal.Text
	}
	switch {
	case r.live == absent && code == http.StatusNotFound:
		r.Error = fmt.Sprintf("no such %s in namespace %s, live or archived; check the name and -n", r.noun(), r.Namespace)
	case r.live == absent && code >= http.StatusBadRequest && code < http.StatusInternalServerError:
		r.Error = fmt.Sprintf("the cluster has no such %s, and the archiver refuses: %s", r.noun(), text)
	case r.live == absent:
		r.Error = fmt.Sprintf("the cluster has no such %s, and the archiver could not be asked: %s", r.noun(), text)
	case r.live == refused, code == http.StatusForbidden, code == http.StatusNotFound:
	case h.wanted == stamp.Hold{}:
		r.Warnings = append(r.Warnings, "its copy in the archive may still be held: "+text)
	default:
		r.Warnings = append(r.Warnings, "its copy in the archive is held only once an archiver has seen it: "+text)
	}
}

// noteCopies makes the archive's answer the result.
func (r *Result) noteCopies(held *api.Held) {
	hold, err := stamp.ParseHold(held.Hold)
	r.Error = ""
	r.Held = err == nil
	r.Until = hold.Until.UTC()
	r.Expiry = held.Expiry
	if held.By.Exists() {
		r.heldBy = held.By.String()
	}
}

func (h copyHolder) noteLive(r *Result, held *api.Held) {
	r.Expiry = held.Expiry
	if held.CutBy != "" {
		r.Warnings = append(r.Warnings, fmt.Sprintf("its copy in the archive is held only until %s, because of %s", held.Hold, held.CutBy))
	} else if r.live == refused && held.Hold != "" {
		r.Warnings = append(r.Warnings, "what the archive has of it, or gets, is held all the same")
	}
}
