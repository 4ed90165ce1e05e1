package commit

import (
	"context"
	"errors"
	"sync"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
)

// Health is what the writes have shown of the bucket.
type Health struct {
	store *store.Store

	mu    sync.Mutex
	fault error
	// canary is a pod or run that the bucket is known to have. If that goes, the bucket may be a new one.
	canary canary
}

// canary is zero if there is none.
type canary struct {
	object archive.Object
	copyID string
}

// Fault is how the bucket failed the latest pod, or nil.
func (h *Health) Fault() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault
}

// noteWrite passes over an error that says nothing of the bucket.
func (h *Health) noteWrite(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil || errors.Is(err, store.ErrBucket) {
		h.fault = err
	}
}

func (h *Health) noteCopy(object archive.Object, copyID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.canary.copyID == "" && copyID != "" {
		h.canary = canary{object, copyID}
	}
}

// WasEmptied is true once after the bucket has lost a record that it was known to have.
func (h *Health) WasEmptied(ctx context.Context) bool {
	h.mu.Lock()
	known := h.canary
	h.mu.Unlock()
	if known.copyID == "" {
		return false
	}
	copyID, err := findCopy(ctx, h.store, known.object, time.Time{}, known.copyID)
	// A bucket that fails has not been shown to be empty.
	if err != nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.canary.copyID = copyID
	return copyID == ""
}
