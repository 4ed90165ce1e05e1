package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Client is a connection to one archiver.
type Client struct {
	base *url.URL
	http *http.Client
}

// Through returns a client of an archiver that a transport leads to.
func Through(transport http.RoundTripper) *Client {
	return newClient(&url.URL{Scheme: "http", Host: archiverName}, transport)
}

func newClient(base *url.URL, transport http.RoundTripper) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, http: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// ErrUnreached means that the archiver gave no answer.
var ErrUnreached = errors.New("reach the archiver")

// The timeouts are above the archiver's own.
const (
	answerTimeout = 40 * time.Second
	scanTimeout   = 3 * time.Minute
)

func (c *Client) get(ctx context.Context, values url.Values, path ...string) (io.ReadCloser, error) {
	return c.getWithin(ctx, answerTimeout, values, path...)
}

func (c *Client) getWithin(ctx context.Context, timeout time.Duration, values url.Values, path ...string) (io.ReadCloser, error) {
	target := c.base.JoinPath(append([]string{"v1"}, path...)...)
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	target.RawQuery = values.Encode()
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(timeout, func() { cancel(errors.New("no answer in time")) }).Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return nil, &api.RefusalError{Code: response.StatusCode, Text: string(bytes.TrimSpace(text))}
	}
	return response.Body, nil
}

func decode[T any](body io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&value)
	return value, err
}

// Search returns the pods that match, newest first.
func (c *Client) Search(ctx context.Context, q api.Query) (*api.Records, error) {
	if q.Namespace != "" && q.Name != "" {
		return decode[*api.Records](c.get(ctx, valuesOf(q), pathIn(q, "pods", q.Name)...))
	}
	return decode[*api.Records](c.get(ctx, valuesOf(q), pathIn(q, "pods")...))
}

// SearchRuns is Search for runs.
func (c *Client) SearchRuns(ctx context.Context, q api.Query) (*api.Records, error) {
	return decode[*api.Records](c.get(ctx, valuesOf(q), pathIn(q, "runs")...))
}

// Report sums up the runs that match.
func (c *Client) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	return decode[*report.Report](c.getWithin(ctx, scanTimeout, valuesOf(q), pathIn(q, "report")...))
}

// Grep passes on each reply but the last, which it returns.
func (c *Client) Grep(ctx context.Context, q api.Query, g logtext.Grep, visit func(api.GrepReply) error) (*api.GrepEnd, error) {
	values := valuesOf(q)
	values.Set("pattern", g.Pattern)
	values.Set("container", g.Container)
	values.Set("context", strconv.Itoa(g.Context))
	values.Set("ignoreCase", strconv.FormatBool(g.IgnoreCase))
	values.Set("fixed", strconv.FormatBool(g.Fixed))
	values.Set("count", strconv.FormatBool(g.CountOnly))
	body, err := c.getWithin(ctx, scanTimeout, values, pathIn(q, "grep")...)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	for replies := json.NewDecoder(body); ; {
		var reply api.GrepReply
		if err := replies.Decode(&reply); err != nil {
			return nil, fmt.Errorf("the search broke off: %w", err)
		}
		if reply.End != nil {
			return reply.End, nil
		}
		if err := visit(reply); err != nil {
			return nil, err
		}
	}
}

// Health asks the archiver how it is doing.
func (c *Client) Health(ctx context.Context) (*api.Health, error) {
	return decode[*api.Health](c.get(ctx, nil, "health"))
}

// Manifest returns a pod or run as it was saved.
func (c *Client) Manifest(ctx context.Context, r *archive.Record) (json.RawMessage, error) {
	return decode[json.RawMessage](c.get(ctx, nil, pathOf(r, "manifest")...))
}

// Events returns those that were saved with a pod or run.
func (c *Client) Events(ctx context.Context, r *archive.Record) ([]archive.Event, error) {
	if r.EventCount == 0 {
		return nil, nil
	}
	return decode[[]archive.Event](c.get(ctx, nil, pathOf(r, "events")...))
}

func pathOf(r *archive.Record, part ...string) []string {
	if r.IsRun() {
		return append([]string{"namespaces", r.Namespace, "runs", r.Kind.GroupKind().Kind, r.Name, string(r.UID)}, part...)
	}
	return append([]string{"namespaces", r.Namespace, "pods", r.Name, string(r.UID)}, part...)
}
