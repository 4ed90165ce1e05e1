package restamp

import (
	"context"
	"maps"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// editMemory outlasts any review that began before the edit.
	editMemory = 2 * requestTimeout
	// scanPause lets a burst of edits share one pass over the records.
	scanPause = 200 * time.Millisecond
)

// namespaceVersion is all that a namespace's objects depend on.
type namespaceVersion struct {
	mode     stamp.Mode
	settings string
}

// Times are in Unix nanoseconds.
type namespaceEdit struct {
	at      int64
	version unique.Handle[namespaceVersion]
}

type ownerEdit struct {
	// at is the latest edit, and settingsAt the latest that was more than a hold.
	at, settingsAt int64
}

func (t *term) versionOf(namespace *metav1.ObjectMeta) namespaceVersion {
	mode := t.config.Stamper.Mode(namespace)
	if mode == stamp.ModeOff {
		return namespaceVersion{}
	}
	return namespaceVersion{mode: mode, settings: stamp.NamespaceDigest(namespace)}
}

// NamespaceChanged implements lookup.Observer.
func (t *term) NamespaceChanged(namespace *metav1.ObjectMeta) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.namespaceEdits[namespace.Name] = namespaceEdit{at: time.Now().UnixNano(), version: unique.Make(t.versionOf(namespace))}
	t.askForScan()
}

// OwnerChanged implements lookup.Observer.
func (t *term) OwnerChanged(uid types.UID, onlyHold bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noteOwnerEdit(uid, onlyHold)
}

func (t *term) noteOwnerEdit(uid types.UID, onlyHold bool) {
	edit := t.ownerEdits[uid]
	edit.at = time.Now().UnixNano()
	if !onlyHold {
		edit.settingsAt = edit.at
	}
	t.ownerEdits[uid] = edit
	t.askForScan()
}

func (t *term) askForScan() {
	select {
	case t.edited <- struct{}{}:
	default:
	}
}

func (t *term) followEdits(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-t.edited:
			t.scan()
			sleep(ctx, scanPause)
		}
	}
}

func (t *term) scan() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for rec := range t.records {
		if t.catchUpWithEdits(rec, now) {
			t.schedule(rec, false)
		}
	}
	forgetBefore := now.Add(-editMemory).UnixNano()
	maps.DeleteFunc(t.ownerEdits, func(_ types.UID, edit ownerEdit) bool { return edit.at < forgetBefore })
	maps.DeleteFunc(t.namespaceEdits, func(_ string, edit namespaceEdit) bool { return edit.at < forgetBefore })
}

// catchUpWithEdits adds the work for the edits that a record has not seen, and reports whether there is any.
func (t *term) catchUpWithEdits(rec *record, now time.Time) (missed bool) {
	work := t.missedEdits(rec)
	rec.todo.add(work)
	if edit := t.namespaceEdits[rec.Namespace]; edit.at >= rec.seenUntil && rec.reviewed() {
		rec.namespace = edit.version
	}
	rec.seenUntil = now.UnixNano()
	return work.any()
}

// missedEdits asks for a refresh without looking first, so that an edit costs an object one request at most.
func (t *term) missedEdits(rec *record) (work todo) {
	if !rec.reviewed() {
		return work
	}
	if edit := t.namespaceEdits[rec.Namespace]; edit.at >= rec.seenUntil && edit.version != rec.namespace {
		had, has := rec.namespace.Value(), edit.version.Value()
		switch {
		case has.mode == stamp.ModeOff:
			work.read = rec.marked && t.backfills()
		case t.backfills(), rec.live && has.mode == had.mode:
			work.refresh = true
		default:
			work.read = true
		}
	}
	for _, owner := range rec.owners {
		switch edit := t.ownerEdits[owner]; {
		case edit.settingsAt >= rec.seenUntil && rec.live:
			work.refresh = true
		case edit.at >= rec.seenUntil && rec.Kind == stamp.Pod:
			work.read = true
		}
	}
	return work
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
