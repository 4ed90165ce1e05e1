package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// defaultPatience is how long a request to a cloud may make no progress.
	defaultPatience = 20 * time.Second
	contentType     = "application/octet-stream"
)

var errNoAnswer = errors.New("no answer in time")

// cloud is the part of a cloud's bucket under a prefix.
type cloud struct {
	blobs    *blob.Bucket
	prefix   string
	patience time.Duration
	// bufferSize is the driver's, whose default takes up to 16 MiB for each object.
	bufferSize int
	// s3 is nil for the other clouds.
	s3 *s3Bucket
}

func (c cloud) put(ctx context.Context, key string, content *io.SectionReader) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.patience, func() { cancel(errNoAnswer) })
	defer watchdog.Stop()
	body := progressing{content: content, progressed: func() { watchdog.Reset(c.patience) }}
	var err error
	if c.s3 != nil {
		err = c.s3.put(ctx, c.prefix+key, body)
	} else {
		options := &blob.WriterOptions{ContentType: contentType, BufferSize: c.bufferSize, MaxConcurrency: 1}
		err = c.blobs.Upload(ctx, c.prefix+key, body, options)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("write %s: %w", key, context.Cause(ctx))
	}
	return err
}

// progressing tells of each read that an upload makes.
type progressing struct {
	content    io.ReadSeeker
	progressed func()
}

func (p progressing) Read(into []byte) (int, error) {
	p.progressed()
	return p.content.Read(into)
}

func (p progressing) Seek(offset int64, whence int) (int64, error) {
	return p.content.Seek(offset, whence)
}

func (c cloud) open(ctx context.Context, key string) (*Object, error) {
	reader, err := c.blobs.NewReader(ctx, c.prefix+key, nil)
	if err != nil {
		return nil, sortError(err)
	}
	return &Object{ReadSeekCloser: reader, Size: reader.Size()}, nil
}

func (c cloud) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	err := sortError(c.blobs.Delete(ctx, c.prefix+key))
	if errors.Is(err, errAbsent) {
		return nil
	}
	return err
}

func (c cloud) children(ctx context.Context, prefix string, visit func(key string)) error {
	return c.list(ctx, &blob.ListOptions{Prefix: c.prefix + prefix, Delimiter: "/"}, func(object listed) { visit(object.key) })
}

func (c cloud) walk(ctx context.Context, prefix string, visit func(listed)) error {
	return c.list(ctx, &blob.ListOptions{Prefix: c.prefix + prefix}, visit)
}

func (c cloud) list(ctx context.Context, options *blob.ListOptions, visit func(listed)) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		pageCtx, cancel := context.WithTimeout(ctx, c.patience)
		page, next, err := c.blobs.ListPage(pageCtx, token, 1000, options)
		cancel()
		if err != nil {
			return sortError(err)
		}
		for _, object := range page {
			visit(listed{key: strings.TrimPrefix(object.Key, c.prefix), size: object.Size, writtenAt: object.ModTime})
		}
		token = next
	}
	return nil
}

// syncNames has nothing to do, since a cloud answers a write only once that is durable.
func (cloud) syncNames(string) error { return nil }

// prune has nothing to do, since a cloud has only keys.
func (cloud) prune(sets.Set[string]) {}

func (cloud) space() (*space, error) { return nil, nil }

// isForbidden asks the SDKs too. Google's driver calls a 403 "not found", and Azure's knows only some of its codes.
func isForbidden(err error) bool {
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code == http.StatusForbidden
	}
	if azure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azure.StatusCode == http.StatusForbidden
	}
	return gcerrors.Code(err) == gcerrors.PermissionDenied
}

// sortError tells an object that is absent from one that is hidden.
func sortError(err error) error {
	switch {
	case isForbidden(err):
		return fmt.Errorf("%w: %w", errDenied, err)
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fmt.Errorf("%w: %w", errAbsent, err)
	}
	return err
}
