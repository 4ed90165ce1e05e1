package webhook

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"
)

const (
	// maxRequestBytes holds the API server's largest object twice, old and new.
	maxRequestBytes = 7 << 20
	// Decoding takes several times a request's size, so those above
	// smallRequestBytes share a budget. Ordinary pods never wait for it.
	smallRequestBytes  = 64 << 10
	largeRequestsBytes = 2 * maxRequestBytes
)

// guarded bounds the memory that requests can take. Its refusals are HTTP
// errors, which the API server treats as podlapse being down, not as denials.
func guarded(next http.Handler) http.Handler {
	budget := semaphore.NewWeighted(largeRequestsBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := r.ContentLength
		if size > maxRequestBytes {
			http.Error(w, "the request is larger than 7 MiB", http.StatusRequestEntityTooLarge)
			return
		} else if size < 0 {
			size = maxRequestBytes
		}
		if size > smallRequestBytes {
			ctx, cancel := context.WithTimeout(r.Context(), lookupDeadline)
			defer cancel()
			if budget.Acquire(ctx, size) != nil {
				http.Error(w, "too many large requests in flight", http.StatusServiceUnavailable)
				return
			}
			defer budget.Release(size)
		}
		if r.Method == http.MethodPost && !startsAsJSON(r) {
			http.Error(w, "the request is not a JSON object", http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// startsAsJSON keeps a body from controller-runtime's fallback, a YAML parser
// that expands aliases.
func startsAsJSON(r *http.Request) bool {
	body := bufio.NewReaderSize(r.Body, 64)
	r.Body = io.NopCloser(body)
	start, _ := body.Peek(body.Size())
	return bytes.HasPrefix(bytes.TrimSpace(start), []byte("{"))
}
