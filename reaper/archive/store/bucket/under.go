package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Under returns the part of a bucket whose keys start with a prefix, without that.
func Under(b Bucket, prefix string) Bucket { return under{whole: b, prefix: prefix} }

type under struct {
	whole  Bucket
	prefix string
}

func failed(err error) error {
	if err == nil || errors.Is(err, ErrFailed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrFailed, err)
}

func (u under) Put(ctx context.Context, key string, content *io.SectionReader) error {
	return failed(u.whole.Put(ctx, u.prefix+key, content))
}

func (u under) Read(ctx context.Context, key string, offset, length int64) (*Part, error) {
	part, err := u.whole.Read(ctx, u.prefix+key, offset, length)
	return part, failed(err)
}

func (u under) Remove(ctx context.Context, key string) error {
	return failed(u.whole.Remove(ctx, u.prefix+key))
}

func (u under) List(ctx context.Context, prefix string, visit func(key string)) error {
	return failed(u.whole.List(ctx, u.prefix+prefix, func(key string) { visit(strings.TrimPrefix(key, u.prefix)) }))
}

func (u under) Walk(ctx context.Context, folder string, visit func(Listed)) error {
	return failed(u.whole.Walk(ctx, u.prefix+folder, func(object Listed) {
		object.Key = strings.TrimPrefix(object.Key, u.prefix)
		visit(object)
	}))
}

func (u under) Prune(emptied sets.Set[string]) {
	prefixed := sets.New[string]()
	for folder := range emptied {
		prefixed.Insert(u.prefix + folder)
	}
	u.whole.Prune(prefixed)
}

func (u under) Space() (*Space, error) {
	space, err := u.whole.Space()
	return space, failed(err)
}
