package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// patience is how long a request to a cloud may make no progress.
	patience    = 20 * time.Second
	contentType = "application/octet-stream"
)

var errNoAnswer = errors.New("no answer in time")

// cloud is a cloud's bucket.
type cloud struct {
	blobs    *blob.Bucket
	patience time.Duration
	// bufferSize is the driver's, whose default takes up to 16 MiB for each object.
	bufferSize int
	// s3 is nil for the other clouds.
	s3 *s3Bucket
}

func (c cloud) Put(ctx context.Context, key string, content *io.SectionReader) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.patience, func() { cancel(errNoAnswer) })
	defer watchdog.Stop()
	body := progressing{content: content, progressed: func() { watchdog.Reset(c.patience) }}
	var err error
	if c.s3 != nil {
		err = c.s3.put(ctx, key, body)
	} else {
		options := &blob.WriterOptions{ContentType: contentType, BufferSize: c.bufferSize, MaxConcurrency: 1}
		err = c.blobs.Upload(ctx, key, body, options)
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

func (c cloud) Read(ctx context.Context, key string, offset, length int64) (*Part, error) {
	reader, err := c.blobs.NewRangeReader(ctx, key, offset, length, nil)
	if offset == 0 && isBadRange(err) {
		// The object is empty.
		reader, err = c.blobs.NewReader(ctx, key, nil)
	}
	if err != nil {
		return nil, sortError(err)
	}
	return &Part{ReadCloser: reader, Size: reader.Size(), WrittenAt: reader.ModTime()}, nil
}

func (c cloud) Remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	if c.s3 != nil {
		return sortError(c.s3.remove(ctx, key))
	}
	err := sortError(c.blobs.Delete(ctx, key))
	if errors.Is(err, ErrAbsent) {
		return nil
	}
	return err
}

func (c cloud) List(ctx context.Context, prefix string, visit func(key string)) error {
	return c.list(ctx, &blob.ListOptions{Prefix: prefix, Delimiter: "/"}, func(object Listed) { visit(object.Key) })
}

func (c cloud) Walk(ctx context.Context, prefix string, visit func(Listed)) error {
	return c.list(ctx, &blob.ListOptions{Prefix: prefix}, visit)
}

func (c cloud) list(ctx context.Context, options *blob.ListOptions, visit func(Listed)) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		pageCtx, cancel := context.WithTimeout(ctx, c.patience)
		page, next, err := c.blobs.ListPage(pageCtx, token, 1000, options)
		cancel()
		if err != nil {
			return sortError(err)
		}
		for _, object := range page {
			visit(Listed{Key: object.Key, Size: object.Size, WrittenAt: object.ModTime})
		}
		token = next
	}
	return nil
}

// Prune has nothing to do, since a cloud has only keys.
func (cloud) Prune(sets.Set[string]) {}

func (cloud) Space() (*Space, error) { return nil, nil }

// statusOf returns the HTTP status behind an SDK's error, or zero.
func statusOf(err error) int {
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code
	}
	if azure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azure.StatusCode
	}
	if amazon, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return amazon.HTTPStatusCode()
	}
	return 0
}

func isBadRange(err error) bool { return statusOf(err) == http.StatusRequestedRangeNotSatisfiable }

// isForbidden asks the SDKs too. Google's driver calls a 403 "not found", and Azure's knows only some of its codes.
func isForbidden(err error) bool {
	return statusOf(err) == http.StatusForbidden || gcerrors.Code(err) == gcerrors.PermissionDenied
}

// sortError tells an object that is absent from one that is hidden.
func sortError(err error) error {
	switch {
	case isForbidden(err):
		return fmt.Errorf("%w: %w", ErrDenied, err)
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fmt.Errorf("%w: %w", ErrAbsent, err)
	}
	return err
}
