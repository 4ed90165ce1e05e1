package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// ReaderFor reads within this process for whoever has made a request, such as one for a page.
// Only the Authorization header says who that is, and never a client certificate.
// Each call is admitted and counted as a request to the routes is.
func (a *API) ReaderFor(r *http.Request) api.Reader {
	credentials := http.Header{}
	for _, name := range []string{"Authorization", impersonateHeader} {
		credentials[name] = r.Header[name]
	}
	return localReader{api: a, credentials: credentials, path: r.URL.Path}
}

// pageResultBytes is the most that a page keeps of the lines that a grep finds.
const pageResultBytes = 5 << 20

type localReader struct {
	api         *API
	credentials http.Header
	path        string
}

// call takes the parameters that a client would have sent, since their size is limited.
func call[T any](ctx context.Context, l localReader, parameters url.Values, read func(*service) (T, error)) (answer T, err error) {
	// The authenticator removes the header that it has used.
	request := &http.Request{Header: l.credentials.Clone(), URL: &url.URL{Path: l.path, RawQuery: parameters.Encode()}}
	s, err := l.api.admit(request.WithContext(ctx))
	if err == nil {
		s.keptOfGrep = pageResultBytes
		answer, err = read(s)
	}
	code := http.StatusOK
	if refusal, ok := errors.AsType[*api.RefusalError](err); ok {
		code = refusal.Code
	}
	l.api.config.Requests.WithLabelValues(strconv.Itoa(code)).Inc()
	return answer, err
}

// inWholeSeconds gives a query the times that it would have had in a URL.
func inWholeSeconds(q api.Query) api.Query {
	q.Since = q.Since.UTC().Truncate(time.Second)
	q.Until = q.Until.UTC().Truncate(time.Second)
	return q
}

func (l localReader) Search(ctx context.Context, q api.Query) (*api.Records, error) {
	return call(ctx, l, q.Values(), func(s *service) (*api.Records, error) { return s.Search(ctx, inWholeSeconds(q)) })
}

func (l localReader) SearchRuns(ctx context.Context, q api.Query) (*api.Records, error) {
	return call(ctx, l, q.Values(), func(s *service) (*api.Records, error) { return s.SearchRuns(ctx, inWholeSeconds(q)) })
}

func (l localReader) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	return call(ctx, l, q.Values(), func(s *service) (*report.Report, error) { return s.Report(ctx, inWholeSeconds(q)) })
}

func (l localReader) Precedent(ctx context.Context, q api.Query) (*api.Precedent, error) {
	return call(ctx, l, q.Values(), func(s *service) (*api.Precedent, error) { return s.Precedent(ctx, inWholeSeconds(q)) })
}

func (l localReader) Grep(ctx context.Context, q api.Query, g logtext.Grep, visit func(api.GrepReply) error) (*api.GrepEnd, error) {
	return call(ctx, l, api.GrepValues(q, g), func(s *service) (*api.GrepEnd, error) { return s.Grep(ctx, inWholeSeconds(q), g, visit) })
}

func (l localReader) Log(ctx context.Context, r *archive.Record, log archive.Log) (io.ReadCloser, error) {
	return call(ctx, l, nil, func(s *service) (io.ReadCloser, error) { return s.Log(ctx, r, log) })
}

func (l localReader) Excerpt(ctx context.Context, r *archive.Record, log archive.Log, lines logtext.Range) (*logtext.Excerpt, error) {
	return call(ctx, l, nil, func(s *service) (*logtext.Excerpt, error) { return s.Excerpt(ctx, r, log, lines) })
}

func (l localReader) Manifest(ctx context.Context, r *archive.Record) (json.RawMessage, error) {
	return call(ctx, l, nil, func(s *service) (json.RawMessage, error) { return s.Manifest(ctx, r) })
}

// Events asks for none of a record that has none, so that a caller who may not list them is not told so for nothing.
func (l localReader) Events(ctx context.Context, r *archive.Record) ([]archive.Event, error) {
	if r.EventCount == 0 {
		return nil, nil
	}
	return call(ctx, l, nil, func(s *service) ([]archive.Event, error) { return s.Events(ctx, r) })
}

func (l localReader) Retentions(ctx context.Context) ([]api.Retention, error) {
	return call(ctx, l, nil, func(s *service) ([]api.Retention, error) { return s.Retentions(ctx) })
}

func (l localReader) Health(ctx context.Context) (*api.Health, error) {
	return call(ctx, l, nil, func(s *service) (*api.Health, error) { return s.Health(ctx) })
}

func (l localReader) Failure(ctx context.Context, r *archive.Record, log archive.Log) (*failing.Finding, error) {
	return call(ctx, l, nil, func(s *service) (*failing.Finding, error) { return s.Failure(ctx, r, log) })
}

func (l localReader) Compare(ctx context.Context, earlier, later *archive.Record) (*changes.Comparison, error) {
	return call(ctx, l, nil, func(s *service) (*changes.Comparison, error) { return s.Compare(ctx, earlier, later) })
}
