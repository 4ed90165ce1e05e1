package commit

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
)

// Health is what the writes have shown of the bucket.
type Health struct {
	bucket Bucket

	mu    sync.Mutex
	fault error
	// canary is a pod or run that the bucket is known to have. If that goes, the bucket may be a new one.
	canary archive.Folder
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

func (h *Health) noteCopy(object archive.Folder) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.canary = cmp.Or(h.canary, object)
}

// WasEmptied is true once after the bucket has lost a record that it was known to have.
func (h *Health) WasEmptied(ctx context.Context) bool {
	h.mu.Lock()
	canary := h.canary
	h.mu.Unlock()
	if canary == "" {
		return false
	}
	found, err := hasRecord(ctx, h.bucket, canary)
	// A bucket that fails has not been shown to be empty.
	if found || err != nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.canary = ""
	return true
}
