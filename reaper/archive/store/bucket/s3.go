package bucket

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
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

// remove spares the HEAD that the driver sends first, which is billed. Some servers, unlike S3, refuse a key that they lack.
func (b *s3Bucket) remove(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	refusal, isRefusal := errors.AsType[smithy.APIError](err)
	if isRefusal && refusal.ErrorCode() == "NoSuchKey" {
		return nil
	}
	return err
}
