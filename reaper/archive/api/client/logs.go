package client

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"strconv"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Log returns a stored log's text, which ends in an error unless it has the record's digest.
func (c *Client) Log(ctx context.Context, r *archive.Record, log archive.Log) (io.ReadCloser, error) {
	body, err := c.get(ctx, attemptOf(log), pathOf(r, "logs", log.Container)...)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(body)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the stored log is damaged: %w", err), body.Close())
	}
	return &verified{Closer: body, text: text, digest: sha256.New(), want: log.Digest}, nil
}

// Excerpt returns some lines of a stored log.
func (c *Client) Excerpt(ctx context.Context, r *archive.Record, log archive.Log, lines logtext.Range) (*logtext.Excerpt, error) {
	values := attemptOf(log)
	values.Set("from", strconv.Itoa(lines.From))
	values.Set("to", strconv.Itoa(lines.To))
	values.Set("count", strconv.Itoa(lines.Count))
	return decode[*logtext.Excerpt](c.get(ctx, values, pathOf(r, "logs", log.Container, "lines")...))
}

func attemptOf(log archive.Log) url.Values {
	if log.Earlier {
		return url.Values{"attempt": {fmt.Sprint(log.Attempt)}}
	}
	return url.Values{"previous": {strconv.FormatBool(log.Previous)}}
}

type verified struct {
	io.Closer
	text   io.Reader
	digest hash.Hash
	want   string
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.text.Read(p)
	v.digest.Write(p[:n])
	if errors.Is(err, io.EOF) && fmt.Sprintf("sha256:%x", v.digest.Sum(nil)) != v.want {
		return n, logtext.ErrAnotherLog
	}
	return n, err
}
