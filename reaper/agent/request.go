package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/internal/spool"
)

var (
	errUnwanted  = errors.New("the archive does not take the pod")
	errDamaged   = errors.New("a log did not arrive as it was described")
	errOutOfStep = errors.New("the archiver cannot go on with its interim copy")
	errShutOut   = errors.New("the request did not get through to the archiver")
)

// text is some of the gzip members that follow a request's description.
type text struct {
	length int64
	open   func() io.ReadCloser
}

func textOf(content spool.Content) text { return text{length: content.Packed, open: content.Open} }

func textOfBytes(members []byte) text {
	return text{length: int64(len(members)), open: func() io.ReadCloser { return io.NopCloser(bytes.NewReader(members)) }}
}

// deliver returns nil once the pod is in the bucket. The archiver may also have to store what earlier updates have brought.
func (to *archiver) deliver(ctx context.Context, d *delivery.Delivery, texts []text) error {
	var held int64
	if d.Rest != nil {
		for _, log := range d.Rest.Logs {
			held += log.Size
		}
	}
	return to.post(ctx, delivery.Path, d, texts, func(length int64) time.Duration { return delivery.Timeout(length+held) + time.Minute })
}

// update returns nil once the archiver holds it.
func (to *archiver) update(ctx context.Context, u *delivery.Update, texts []text) error {
	return to.post(ctx, delivery.UpdatePath, u, texts, delivery.UpdateTimeout)
}

func (to *archiver) post(ctx context.Context, path string, description any, texts []text, timeout func(length int64) time.Duration) error {
	header, err := json.Marshal(description)
	if err != nil {
		return err
	}
	header = append(header, '\n')
	length := int64(len(header))
	body := []io.Reader{bytes.NewReader(header)}
	for _, t := range texts {
		length += t.length
		stream := t.open()
		defer stream.Close()
		body = append(body, stream)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout(length))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url+path, io.MultiReader(body...))
	if err != nil {
		return err
	}
	request.ContentLength = length
	return to.do(request)
}

func (to *archiver) ask(ctx context.Context, question url.Values) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, to.url+delivery.Path+"?"+question.Encode(), nil)
	if err != nil {
		return err
	}
	return to.do(request)
}

func (to *archiver) do(request *http.Request) error {
	response, err := to.client.Do(request)
	if err != nil {
		to.reach.doubt()
		return fmt.Errorf("%w: %w", errShutOut, err)
	}
	defer response.Body.Close()
	err = refusalIn(response)
	if errors.Is(err, errShutOut) {
		to.reach.doubt()
	}
	return err
}

func refusalIn(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // The status says enough.
	switch response.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusConflict:
		return fmt.Errorf("%w: %s", errOutOfStep, bytes.TrimSpace(text))
	case http.StatusGone:
		return errUnwanted
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w: it answered %s: %s", errShutOut, response.Status, bytes.TrimSpace(text))
	case http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", errDamaged, bytes.TrimSpace(text))
	}
	return fmt.Errorf("the archiver answered %s: %s", response.Status, bytes.TrimSpace(text))
}
