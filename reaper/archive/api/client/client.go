package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/changes"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Client is a connection to one archiver.
type Client struct {
	base *url.URL
	http *http.Client
	// warn is nil if no one listens.
	warn   func(text string)
	warned sync.Once
}

var _ api.Reader = (*Client)(nil)

func newClient(base *url.URL, transport http.RoundTripper) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, http: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// ErrUnreached means that the archiver gave no answer.
var ErrUnreached = errors.New("reach the archiver")

// The timeouts are above the archiver's own.
const (
	answerTimeout = 70 * time.Second
	scanTimeout   = 3 * time.Minute
)

func (c *Client) get(ctx context.Context, values url.Values, path ...string) (io.ReadCloser, error) {
	return c.getWithin(ctx, answerTimeout, values, path...)
}

func (c *Client) getWithin(ctx context.Context, timeout time.Duration, values url.Values, path ...string) (io.ReadCloser, error) {
	return c.do(ctx, call{method: http.MethodGet, timeout: timeout, values: values, path: path})
}

// call is one request. timeout is for the start of its answer.
type call struct {
	method  string
	timeout time.Duration
	values  url.Values
	path    []string
	// body is JSON, or nil.
	body []byte
}

func (c *Client) do(ctx context.Context, r call) (io.ReadCloser, error) {
	target := c.base.JoinPath(append([]string{"v1"}, r.path...)...)
	target.RawQuery = r.values.Encode()
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(r.timeout, func() { cancel(errors.New("no answer in time")) }).Stop()
	request, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	if r.path[0] != healthPath && r.path[0] != retentionsPath {
		c.passWarning(response)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return nil, &api.RefusalError{Code: response.StatusCode, Text: string(bytes.TrimSpace(text))}
	}
	if r.hasTraits() && response.Header.Get(api.TraitsHeader) == "" {
		response.Body.Close()
		return nil, errNoTraits
	}
	return response.Body, nil
}

var errNoTraits = errors.New("the archiver is of an earlier release, which cannot select by signature, node or ending")

func (r call) hasTraits() bool {
	q, _ := api.ParseQuery(r.values) // A query has made them.
	return q.HasTraits()
}

// These get no warning, since the first has an answer that says all that one would, and the second goes with that.
const (
	healthPath     = "health"
	retentionsPath = "retentions"
)

// passWarning passes on only the first, since each answer has one with a new count.
func (c *Client) passWarning(response *http.Response) {
	warnings, _ := utilnet.ParseWarningHeaders(response.Header.Values("Warning")) // It returns those that are sound.
	if c.warn != nil && len(warnings) > 0 {
		c.warned.Do(func() { c.warn(warnings[0].Text) })
	}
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
	if q.NamesOnePod() {
		return decode[*api.Records](c.get(ctx, q.Values(), pathIn(q, "pods", q.Name)...))
	}
	return decode[*api.Records](c.get(ctx, q.Values(), pathIn(q, "pods")...))
}

// SearchRuns is Search for runs.
func (c *Client) SearchRuns(ctx context.Context, q api.Query) (*api.Records, error) {
	return decode[*api.Records](c.get(ctx, q.Values(), pathIn(q, "runs")...))
}

// Report sums up the runs that match.
func (c *Client) Report(ctx context.Context, q api.Query) (*report.Report, error) {
	return decode[*report.Report](c.getWithin(ctx, scanTimeout, q.Values(), pathIn(q, "report")...))
}

// Precedent says how often a workload has failed with a signature, and when it last succeeded.
func (c *Client) Precedent(ctx context.Context, q api.Query) (*api.Precedent, error) {
	return decode[*api.Precedent](c.getWithin(ctx, scanTimeout, q.Values(), pathIn(q, "precedent")...))
}

// Grep passes on each reply but the last, which it returns.
func (c *Client) Grep(ctx context.Context, q api.Query, g logtext.Grep, visit func(api.GrepReply) error) (*api.GrepEnd, error) {
	body, err := c.getWithin(ctx, scanTimeout, api.GrepValues(q, g), pathIn(q, "grep")...)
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

// Log returns a stored log's text, which ends in an error unless it has the record's digest.
func (c *Client) Log(ctx context.Context, r *archive.Record, log archive.Log) (io.ReadCloser, error) {
	gzipped, err := c.get(ctx, api.AttemptOf(log).Values(), pathOf(r, "logs", log.Container)...)
	if err != nil {
		return nil, err
	}
	return api.VerifiedText(gzipped, log)
}

// Excerpt returns some lines of a stored log.
func (c *Client) Excerpt(ctx context.Context, r *archive.Record, log archive.Log, lines logtext.Range) (*logtext.Excerpt, error) {
	values := api.RangeValues(api.AttemptOf(log), lines)
	return decode[*logtext.Excerpt](c.get(ctx, values, pathOf(r, "logs", log.Container, "lines")...))
}

// Health asks the archiver how it is doing.
func (c *Client) Health(ctx context.Context) (*api.Health, error) {
	return decode[*api.Health](c.get(ctx, nil, healthPath))
}

// Retentions returns those that need someone's attention.
func (c *Client) Retentions(ctx context.Context) ([]api.Retention, error) {
	return decode[[]api.Retention](c.get(ctx, nil, retentionsPath))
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

// Failure reads all of a stored log for its failing line and its excerpt.
func (c *Client) Failure(ctx context.Context, r *archive.Record, log archive.Log) (*failing.Finding, error) {
	values := api.AttemptOf(log).Values()
	return decode[*failing.Finding](c.getWithin(ctx, scanTimeout, values, pathOf(r, "logs", log.Container, "failure")...))
}

// Compare says how a pod differs from an earlier one.
func (c *Client) Compare(ctx context.Context, earlier, later *archive.Record) (*changes.Comparison, error) {
	return decode[*changes.Comparison](c.get(ctx, nil, pathOf(later, "since", earlier.Name, string(earlier.UID))...))
}

func pathIn(q api.Query, rest ...string) []string {
	if q.Namespace == "" {
		return rest
	}
	return append([]string{"namespaces", q.Namespace}, rest...)
}

func pathOf(r *archive.Record, part ...string) []string {
	if r.IsRun() {
		return append([]string{"namespaces", r.Namespace, "runs", r.Kind.GroupKind().Kind, r.Name, string(r.UID)}, part...)
	}
	return append([]string{"namespaces", r.Namespace, "pods", r.Name, string(r.UID)}, part...)
}
