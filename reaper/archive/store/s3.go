package store

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"podlapse.io/podlapse/reaper/archive"
)

// s3Bucket writes each object with one request, straight from its source. The driver would hold
// 16 MiB of it in memory, and send the rest in parts, which are billed for ever if it is interrupted.
type s3Bucket struct {
	client     *s3.Client
	name       string
	encryption s3types.ServerSideEncryption
	kmsKey     *string
}

// quieten returns a bucket whose client does not log. The SDK's plain lines would come between those of our log,
// one for each read from a server that sends no checksum. Its errors are returned in any case.
func quieten(ctx context.Context, blobs *blob.Bucket, name string) (*blob.Bucket, error) {
	var client *s3.Client
	if !blobs.As(&client) {
		return blobs, nil
	}
	quiet := s3.New(client.Options(), func(o *s3.Options) { o.Logger = logging.Nop{} })
	return s3blob.OpenBucket(ctx, quiet, name, nil)
}

// s3Of returns nil for a bucket of another cloud.
func s3Of(blobs *blob.Bucket, address *url.URL) *s3Bucket {
	b := &s3Bucket{name: address.Host}
	if !blobs.As(&b.client) {
		return nil
	}
	query := address.Query()
	for _, known := range b.encryption.Values() {
		if strings.EqualFold(string(known), query.Get("ssetype")) {
			b.encryption = known
		}
	}
	if key := query.Get("kmskeyid"); key != "" {
		b.kmsKey = &key
	}
	return b
}

func (b *s3Bucket) put(ctx context.Context, key string, body io.ReadSeeker) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, Body: body, ContentType: aws.String(contentType),
		ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	})
	return err
}

// abortUploads ends the multipart uploads of our keys that earlier releases dropped. Those of a server
// that does not list them, or does not let us, are left to the bucket's own rules.
func (b *s3Bucket) abortUploads(ctx context.Context, prefix string, before time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var failed failures
	listing := &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: aws.String(prefix + archive.Root)}
	pages := s3.NewListMultipartUploadsPaginator(b.client, listing)
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return unlessRefused(err)
		}
		for _, upload := range page.Uploads {
			_, ours := archive.ParseKey(strings.TrimPrefix(aws.ToString(upload.Key), prefix))
			if !ours || !aws.ToTime(upload.Initiated).Before(before) {
				continue
			}
			abort := &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: upload.Key, UploadId: upload.UploadId}
			_, err := b.client.AbortMultipartUpload(ctx, abort)
			failed.add(unlessRefused(err))
		}
	}
	return failed.first
}

func unlessRefused(err error) error {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok {
		return err
	}
	switch response.HTTPStatusCode() {
	case http.StatusForbidden, http.StatusNotFound, http.StatusNotImplemented:
		return nil
	}
	return err
}
