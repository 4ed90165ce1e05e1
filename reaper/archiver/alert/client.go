package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/transport"

	"podlapse.io/podlapse/reaper/archive"
)

const (
	requestTimeout = 10 * time.Second
	// maxListSize holds several times the alerts that may be open.
	maxListSize = 64 << 20
)

// alert is as Alertmanager's API has it.
type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// client calls one Alertmanager.
type client struct {
	root              *url.URL
	tokenFile, caFile string
}

// refusalError is an answer other than a success.
type refusalError struct {
	code int
	text string
}

func (e *refusalError) Error() string {
	return fmt.Sprintf("it answered %d %s: %q", e.code, http.StatusText(e.code), e.text)
}

func (e *refusalError) isLasting() bool {
	isBusy := e.code >= http.StatusInternalServerError || e.code == http.StatusTooManyRequests
	return !isBusy || e.code == http.StatusNotImplemented
}

// errNoList is for an address that takes alerts and does not show them, as a proxy may.
var errNoList = errors.New("it does not list its alerts")

func (c client) post(ctx context.Context, alerts []alert) error {
	body, err := json.Marshal(append([]alert{}, alerts...))
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, nil, body, func(response *http.Response) error {
		// A proxy may answer anything with its page for signing in.
		if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
			return errors.New("it answered with a web page, and so is no Alertmanager")
		}
		return nil
	})
}

// list visits the alerts of our name that have not ended, whichever cluster has sent them.
func (c client) list(ctx context.Context, visit func(*alert)) error {
	filter := url.Values{"filter": {fmt.Sprintf("%s=%q", nameLabel, Name)}}
	err := c.call(ctx, http.MethodGet, filter, nil, func(response *http.Response) error {
		items := json.NewDecoder(io.LimitReader(response.Body, maxListSize))
		start, _ := items.Token() // Whatever it is, it is no list.
		if start != json.Delim('[') {
			return errNoList
		}
		for items.More() {
			var item alert
			if err := items.Decode(&item); err != nil {
				return err
			}
			visit(&item)
		}
		_, err := items.Token()
		return err
	})
	if refusal, isRefused := errors.AsType[*refusalError](err); isRefused && refusal.isLasting() {
		return errNoList
	}
	return err
}

func (c client) call(ctx context.Context, method string, query url.Values, body []byte, read func(*http.Response) error) error {
	address := c.root.JoinPath("api/v2/alerts")
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	caller, err := c.newCaller()
	if err != nil {
		return err
	}
	response, err := caller.Do(request)
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		return failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status says enough.
		return &refusalError{code: response.StatusCode, text: archive.Shorten(string(bytes.TrimSpace(text)), 200)}
	}
	return read(response)
}

// newCaller follows no redirect, which could take the token elsewhere, and would turn a POST into a GET that succeeds.
func (c client) newCaller() (*http.Client, error) {
	config := &transport.Config{BearerTokenFile: c.tokenFile, TLS: transport.TLSConfig{CAFile: c.caFile}, UserAgent: "podlapse-archiver"}
	trust, err := transport.TLSConfigFor(config)
	if err != nil {
		return nil, fmt.Errorf("the CA: %w", err)
	}
	plain := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true}
	signed, err := transport.HTTPWrappersForConfig(config, plain)
	if err != nil {
		return nil, fmt.Errorf("the token: %w", err)
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: signed, Timeout: requestTimeout, CheckRedirect: stay}, nil
}
