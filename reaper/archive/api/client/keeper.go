package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

var _ api.Keeper = (*Client)(nil)

func (c *Client) post(ctx context.Context, q api.Query, action string, body any) (io.ReadCloser, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return c.do(ctx, call{method: http.MethodPost, timeout: answerTimeout, values: q.Values(), path: pathIn(q, action), body: data})
}

// Erase passes on each reply but the last, which it returns.
func (c *Client) Erase(ctx context.Context, q api.Query, e api.Erasure, visit func(api.EraseReply) error) (*api.EraseEnd, error) {
	body, err := c.post(ctx, q, "erase", e)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	for replies := json.NewDecoder(body); ; {
		var reply api.EraseReply
		if err := replies.Decode(&reply); err != nil {
			return nil, fmt.Errorf("the archiver's answer broke off: %w", err)
		}
		if reply.End != nil {
			return reply.End, nil
		}
		if err := visit(reply); err != nil {
			return nil, err
		}
	}
}

// Hold sets the hold on the copies of a pod or run, or ends it for the zero Hold.
func (c *Client) Hold(ctx context.Context, q api.Query, hold stamp.Hold) (*api.Held, error) {
	return decode[*api.Held](c.post(ctx, q, "hold", api.HoldRequest{Hold: hold.String()}))
}

// Usage sums up one namespace by workload, or all by namespace.
func (c *Client) Usage(ctx context.Context, q api.Query) (*api.Usage, error) {
	return decode[*api.Usage](c.getWithin(ctx, scanTimeout, nil, pathIn(q, "usage")...))
}
