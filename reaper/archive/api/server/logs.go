package server

import (
	"context"
	"io"
	"net/http"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/store"
)

// forLog validates a query for one pod, and the name of its container.
func forLog(q api.Query, attempt api.Attempt) (api.Query, error) {
	if q.Kind != "" || !archive.ValidName(attempt.Container) {
		return q, api.Invalid("a name")
	}
	// A selector would tell one who may read only its log what labels a pod has.
	q.Selector = ""
	return forObject(q)
}

// findLog finds only what a record names, and so nothing of a save that was interrupted.
func (s *service) findLog(ctx context.Context, q api.Query, attempt api.Attempt) (key string, log archive.Log, err error) {
	record, err := s.record(ctx, q, getLog)
	if err != nil {
		return "", log, err
	}
	log, err = attempt.In(record)
	if err != nil {
		return "", log, err
	}
	if !log.Stored() {
		return "", log, errNotArchived
	}
	return record.Folder().Log(log), log, nil
}

// Log holds the text to the digest that the caller has, who would otherwise show a later copy with an earlier one's state.
func (s *service) Log(ctx context.Context, r *archive.Record, log archive.Log) (io.ReadCloser, error) {
	gzipped, err := s.openLog(ctx, queryFor(r), api.AttemptOf(log))
	if err != nil {
		return nil, err
	}
	return api.VerifiedText(gzipped, log)
}

func (s *service) openLog(ctx context.Context, q api.Query, attempt api.Attempt) (*download, error) {
	q, err := forLog(q, attempt)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, s.limits.download, func(ctx context.Context) (*store.Object, error) {
		key, _, err := s.findLog(ctx, q, attempt)
		if err != nil {
			return nil, err
		}
		return s.config.Store.Read(ctx, key)
	})
}

// Excerpt implements api.Reader.
func (s *service) Excerpt(ctx context.Context, r *archive.Record, log archive.Log, lines logtext.Range) (*logtext.Excerpt, error) {
	return s.excerpt(ctx, queryFor(r), api.AttemptOf(log), lines)
}

func (s *service) excerpt(ctx context.Context, q api.Query, attempt api.Attempt, lines logtext.Range) (*logtext.Excerpt, error) {
	q, err := forLog(q, attempt)
	if err != nil {
		return nil, err
	}
	if err := api.CheckRange(lines); err != nil {
		return nil, err
	}
	return inTurn(ctx, s, s.limits.part, func(ctx context.Context) (*logtext.Excerpt, error) {
		key, log, err := s.findLog(ctx, q, attempt)
		if err != nil {
			return nil, err
		}
		object, err := s.config.Store.Read(ctx, key)
		if err != nil {
			return nil, err
		}
		defer object.Close()
		found, err := logtext.Stored{ReadSeeker: object, Packed: object.Size, Size: log.Size}.Excerpt(lines)
		if err != nil {
			s.config.Log.Warn("could not read a log", "key", key, "error", err)
			return nil, refuse(http.StatusUnprocessableEntity, "the stored log is damaged, or its read broke off")
		}
		return found, nil
	})
}
