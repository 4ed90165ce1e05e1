package server

import (
	"context"
	"net/http"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/failing"
)

// Failure implements api.Reader.
func (s *service) Failure(ctx context.Context, r *archive.Record, log archive.Log) (*failing.Finding, error) {
	return s.failure(ctx, queryFor(r), api.AttemptOf(log))
}

func (s *service) failure(ctx context.Context, q api.Query, attempt api.Attempt) (*failing.Finding, error) {
	q, err := forLog(q, attempt)
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.wholeLog, func(ctx context.Context) (*failing.Finding, error) {
		object, _, err := s.findLog(ctx, q, attempt)
		if err != nil {
			return nil, err
		}
		defer object.Close()
		found, err := failing.FindInPacked(object)
		if err != nil {
			s.config.Log.Warn("could not read a log", "namespace", q.Namespace, "pod", q.Name, "error", err)
			return nil, errDamagedLog
		}
		return &found, nil
	})
}

func serveFailure(w http.ResponseWriter, r *http.Request, s *service, q api.Query) error {
	found, err := s.failure(r.Context(), q, attemptOf(r))
	if err != nil {
		return err
	}
	sendJSON(w, found)
	return nil
}
