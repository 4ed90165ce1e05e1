package bucket

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"gocloud.dev/blob"
)

// Open takes a file:// URL, an s3:// one, or another of gocloud.dev/blob whose driver the program has linked.
// The path of a cloud's URL is a prefix for every key.
func Open(ctx context.Context, address string) (Bucket, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	prefix := query.Get("prefix")
	query.Del("prefix")
	u.RawQuery = query.Encode()
	if u.Scheme == "file" {
		return openFolder(u, prefix)
	}
	return openCloud(ctx, u, prefix)
}

func openFolder(u *url.URL, prefix string) (Bucket, error) {
	if u.Host != "" || u.Path == "" {
		return nil, fmt.Errorf("%q is no absolute path; write it with three slashes, as in file:///var/lib/podlapse", u)
	}
	if u.RawQuery != "" {
		return nil, fmt.Errorf("a folder takes no option but prefix; leave out %q", u.RawQuery)
	}
	if err := os.MkdirAll(u.Path, 0o777); err != nil {
		return nil, err
	}
	dir := strings.TrimSuffix(u.Path, "/") + "/"
	return Under(folder{dir: dir}, prefix), nil
}

func openCloud(ctx context.Context, u *url.URL, prefix string) (Bucket, error) {
	blobs, err := blob.OpenBucket(ctx, u.String())
	if err != nil {
		return nil, err
	}
	blobs, err = quieten(ctx, blobs, u.Host)
	if err != nil {
		return nil, err
	}
	// Azure's least is a MiB. Google's driver needs no buffer, and takes none if the size is negative.
	root := cloud{blobs: blobs, patience: patience, bufferSize: 1 << 20, s3: s3Of(blobs, u)}
	if u.Scheme == "gs" {
		root.bufferSize = -1
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		prefix = path + "/" + prefix
	}
	return Under(root, prefix), nil
}
