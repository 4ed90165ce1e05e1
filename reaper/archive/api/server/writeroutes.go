package server

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/http"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

const maxBodyBytes = 16 << 10

// readBody refuses a browser, which a proxy in front of the page may have signed in, and which another site can make send a request.
func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return refuse(http.StatusForbidden, "a browser cannot change the archive; use the podlapse command")
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // A bad one is not JSON.
	if contentType != "application/json" {
		return refuse(http.StatusUnsupportedMediaType, "the body must be application/json")
	}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	// A field that this release does not know may be one that narrows the request.
	body.DisallowUnknownFields()
	if err := body.Decode(into); err != nil {
		return api.Invalid("the body, which may have 16 KiB,")
	}
	return nil
}

func serveHold(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	var request api.HoldRequest
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	hold, err := stamp.ParseHold(cmp.Or(request.Hold, "false"))
	if err != nil {
		return api.Invalid("the hold")
	}
	held, err := s.Hold(r.Context(), q, hold)
	if err != nil {
		return err
	}
	sendJSON(w, held)
	return nil
}

func serveErase(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	var erasure api.Erasure
	if err := readBody(w, r, &erasure); err != nil {
		return err
	}
	// A parameter that this release does not know may be a filter, without which more would be erased.
	known := q.Values()
	for name := range r.URL.Query() {
		if !known.Has(name) {
			return api.Invalid("a parameter")
		}
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	end, err := s.Erase(r.Context(), q, erasure, func(reply api.EraseReply) error {
		_ = encode(w, reply) // A client that has left, or has been cut off, ends the context.
		if reply.Item == nil {
			_ = http.NewResponseController(w).Flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	_ = encode(w, api.EraseReply{End: end}) // The client misses the last line.
	return nil
}
