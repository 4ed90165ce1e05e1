package server

import (
	"context"
	"errors"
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
	return forObject(withoutProbes(q))
}

// withoutProbes takes from a query for a pod the filters that would tell one who may read only its log its labels and owners.
func withoutProbes(q api.Query) api.Query {
	q.Selector = ""
	q.Owner = ""
	return q
}

// findLog opens a log of the pod that a query names.
func (s *service) findLog(ctx context.Context, q api.Query, attempt api.Attempt) (_ *store.Object, log archive.Log, err error) {
	pod, err := s.record(ctx, q, getLog)
	if err != nil {
		return nil, log, err
	}
	log, err = attempt.In(pod.Record)
	if err != nil {
		return nil, log, err
	}
	if !log.Stored() {
		return nil, log, errNotArchived
	}
	object, err := pod.OpenLog(ctx, log)
	if errors.Is(err, store.ErrUnreadable) {
		return nil, log, errDamagedLog
	}
	return object, log, err
}

var errDamagedLog = refuse(http.StatusUnprocessableEntity, "the stored log is damaged, or its read broke off")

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
	log, err := s.open(ctx, s.limits.download, func(ctx context.Context) (*store.Object, error) {
		object, _, err := s.findLog(ctx, q, attempt)
		return object, err
	})
	if err == nil && log.object.Size > downloadBytes {
		log.turn.share.Shrink(streamBytes)
	}
	return log, err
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
		object, log, err := s.findLog(ctx, q, attempt)
		if err != nil {
			return nil, err
		}
		defer object.Close()
		found, err := logtext.Stored{ReadSeeker: object, Packed: object.Size, Size: log.Size}.Excerpt(lines)
		if errors.Is(err, store.ErrBucket) {
			return nil, err
		}
		if err != nil {
			s.config.Log.Warn("could not read a log", "namespace", q.Namespace, "pod", q.Name, "error", err)
			return nil, errDamagedLog
		}
		return found, nil
	})
}
