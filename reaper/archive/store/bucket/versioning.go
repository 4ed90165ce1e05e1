package bucket

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Versioning says whether a bucket keeps what is removed from it.
type Versioning uint8

// The answers.
const (
	Unversioned Versioning = iota
	Versioned
	// MaybeVersioned is for a cloud that cannot be asked, or refuses to say.
	MaybeVersioned
)

// VersioningOf asks a cloud.
func VersioningOf(ctx context.Context, b Bucket) Versioning {
	switch b := b.(type) {
	case under:
		return VersioningOf(ctx, b.whole)
	case cloud:
		if b.s3 == nil {
			return MaybeVersioned
		}
		return b.s3.versioning(ctx)
	}
	return Unversioned
}

// versioning counts a bucket in which it is suspended, since that still has the versions from before.
func (b *s3Bucket) versioning(ctx context.Context) Versioning {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := b.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &b.name})
	switch {
	case err != nil:
		return MaybeVersioned
	case answer.Status == "":
		return Unversioned
	}
	return Versioned
}
