package archiver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archiver/eventlog"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
)

// packRun returns nil if it cannot, and the run is then read again.
func packRun(kind stamp.Kind, object kube.Object) []byte {
	run, err := slimRun(kind, object)
	if err != nil {
		return nil
	}
	var packed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // The level is valid.
	if errors.Join(json.NewEncoder(compressor).Encode(run), compressor.Close()) != nil {
		return nil
	}
	return packed.Bytes()
}

func unpackRun(packed []byte) (*unstructured.Unstructured, error) {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	run := &unstructured.Unstructured{}
	return run, json.NewDecoder(text).Decode(run)
}

// slimRun may change object.
func slimRun(kind stamp.Kind, object kube.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	run := &unstructured.Unstructured{Object: fields}
	// A built-in kind's Go type comes without these.
	if run.GetKind() == "" {
		run.SetGroupVersionKind(kind.GroupKind().WithVersion("v1"))
	}
	podstate.SlimRun(run)
	return run, nil
}

func (all *runs) start(r *run, _ time.Time) schedule.Task {
	if all.known[r.uid] != r || !r.needsWork() {
		return nil
	}
	state := r.runState
	return func(ctx context.Context) { all.finish(r, state, all.save(ctx, r, state)) }
}

var errLeftToAnother = errors.New("the run falls to another replica")

func (all *runs) finish(r *run, worked runState, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.scheduler.Finish(r, resultOf(err))
	switch {
	case err == nil && r.finishedAt == worked.finishedAt:
		r.saved = true
		r.hasMark = r.hasMark || worked.gated
	case errors.Is(err, errNothingLeft):
		all.config.Log.Warn("a run went unsaved", "namespace", r.namespace, "kind", r.kind.Value(), "run", r.name)
		all.remove(r)
	case err != nil && !isWait(err):
		all.metrics.errors.WithLabelValues(operationOf(err)).Inc()
		all.config.Log.Warn("could not save a run; will retry", "namespace", r.namespace, "kind", r.kind.Value(), "run", r.name, "error", err)
	}
	all.settle(r, time.Time{})
}

// save believes a mark only if the bucket has that finish of the run.
func (all *runs) save(ctx context.Context, r *run, state runState) error {
	namespace, err := all.namespaces.of(ctx, r.namespace, r.createdAt.time(), r.seenAt)
	if err != nil {
		return err
	}
	record := &archive.Record{
		Version: archive.Version, Kind: r.kind.Value(), Namespace: r.namespace, NamespaceUID: namespace, Name: r.name, UID: r.uid,
	}
	earlier, err := all.config.Store.Record(ctx, record.Folder())
	switch {
	case errors.Is(err, archive.ErrLaterFormat):
	case err != nil && !errors.Is(err, store.ErrUnreadable):
		return err
	case earlier == nil || state.finishedAt != 0 && !earlier.FinishedAt.Equal(state.finishedAt.time()):
		if err := all.write(ctx, r, state, record); err != nil {
			return err
		}
		state.hasMark = false
	}
	if !state.gated || state.hasMark || state.gone {
		return nil
	}
	var finishedAt time.Time
	if state.finishedAt != 0 {
		finishedAt = state.finishedAt.time()
	}
	return all.setMark(ctx, r, fmt.Sprintf("%q", stamp.RunMark(r.uid, finishedAt)))
}

func (all *runs) write(ctx context.Context, r *run, state runState, record *archive.Record) error {
	if state.hasMark && !state.gone {
		if err := all.setMark(ctx, r, "null"); err != nil {
			return err
		}
	}
	switch {
	case all.isAnothers(r.uid) && time.Since(r.seenAt) < all.config.AgentWait:
		return errLeftToAnother
	case !all.config.Store.HasRoomFor(r.namespace, state.gone):
		return errNoRoom
	}
	object, err := all.objectOf(ctx, r, state)
	if err != nil {
		return err
	}
	source := eventlog.Object{Namespace: r.namespace, UID: r.uid}
	events := all.events.Of(ctx, source)
	diagnose.DescribeRun(record, object, all.config.Client.Rules(), events, r.seenAt)
	manifest, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if err := all.config.Store.Add(ctx, record, manifest, events); err != nil {
		return err
	}
	all.setWitness(record.Folder())
	all.metrics.runs.Inc()
	all.config.Log.Info("saved run", "namespace", r.namespace, "run", record.Ref().String(), "uid", r.uid, "outcome", record.Outcome)
	return nil
}

func (all *runs) objectOf(ctx context.Context, r *run, state runState) (*unstructured.Unstructured, error) {
	if state.packed != nil {
		return unpackRun(state.packed)
	}
	live, err := get[kube.Object](ctx, all.config.Client, kube.Query{Kind: r.kind.Value(), Form: kube.Whole, Namespace: r.namespace}, r.name)
	switch {
	case err != nil:
		return nil, err
	case (live == nil || live.GetUID() != r.uid) && state.gone:
		return nil, errNothingLeft
	case live == nil || live.GetUID() != r.uid:
		return nil, errors.New("it has gone, and the watch has yet to bring its last state")
	case !verdict.OwnerStatus(all.config.Client.Rules().Rule(r.kind.Value()), live).State.Finished():
		return nil, errors.New("it is running again")
	}
	return slimRun(r.kind.Value(), live)
}

// setMark names the UID, so it cannot land on a new run of the same name.
func (all *runs) setMark(ctx context.Context, r *run, value string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ref := stamp.Ref{Kind: r.kind.Value(), Name: r.name}
	_, err := all.config.Client.PatchMetadata(ctx, r.namespace, ref, markPatch(r.uid, value))
	if err != nil && kube.Classify(err) != kube.Absent {
		return fmt.Errorf("write the run's mark: %w", err)
	}
	return nil
}
