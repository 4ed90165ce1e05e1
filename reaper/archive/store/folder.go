package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/sets"
)

// folder is a bucket on a volume. The driver of gocloud.dev does not fit: it walks the whole tree
// for each page of a list, skips folders between pages, and fails if a file is renamed meanwhile.
type folder struct {
	// dir exists, and is on the volume.
	dir string
	// root is put before each key as it stands.
	root string
}

func (f folder) path(key string) string { return filepath.FromSlash(f.root + key) }

func (f folder) put(_ context.Context, key string, content *io.SectionReader) error {
	file, err := f.createBeside(key)
	if err != nil {
		return err
	}
	err = fill(file, content)
	if err == nil {
		err = os.Rename(file.Name(), f.path(key))
	}
	if err != nil {
		_ = os.Remove(file.Name()) // Expiry takes it otherwise.
	}
	return err
}

func (f folder) createBeside(key string) (*os.File, error) {
	name := fmt.Sprintf("%s.%x.tmp", f.path(key), rand.Uint64())
	// Expiry may remove a folder that is empty, just after it was made.
	for try := 0; ; try++ {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrNotExist) || try == 3 {
			return file, err
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// fill syncs, because the pod may be deleted a moment from now.
func fill(file *os.File, content *io.SectionReader) error {
	_, err := io.CopyN(file, content, content.Size())
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (f folder) syncNames(prefix string) error {
	dir, err := os.Open(f.path(prefix))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (f folder) open(_ context.Context, key string) (*Object, error) {
	file, err := os.Open(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errAbsent
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Object{ReadSeekCloser: file, Size: info.Size()}, nil
}

func (f folder) remove(_ context.Context, key string) error {
	err := os.Remove(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// prune removes those of some folders that are empty, and so on upwards. It tries each parent once for
// all its children, since ext4 reads through a large folder to find out that it is not empty.
func (f folder) prune(emptied sets.Set[string]) {
	for emptied.Len() > 0 {
		parents := sets.New[string]()
		for dir := range emptied {
			if dir == "." {
				continue
			}
			if err := os.Remove(f.path(dir)); err == nil {
				parents.Insert(path.Dir(dir))
			}
		}
		emptied = parents
	}
}

func (f folder) space() (*space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(f.dir, &stat); err != nil {
		return nil, err
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	return &space{size: bytes(stat.Blocks), free: bytes(stat.Bavail)}, nil
}

// entries reads a folder in batches, and in no order. One that has gone is empty.
func (f folder) entries(ctx context.Context, prefix string, visit func(key string, entry fs.DirEntry)) error {
	dir, err := os.Open(f.path(prefix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		batch, err := dir.ReadDir(1000)
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, entry := range batch {
			key := prefix + entry.Name()
			if entry.IsDir() {
				key += "/"
			}
			visit(key, entry)
		}
	}
	return ctx.Err()
}

func (f folder) children(ctx context.Context, prefix string, visit func(key string)) error {
	return f.entries(ctx, prefix, func(key string, _ fs.DirEntry) { visit(key) })
}

// walk goes on past what it cannot read, and returns the first such failure.
func (f folder) walk(ctx context.Context, prefix string, visit func(listed)) error {
	var failed failures
	err := f.entries(ctx, prefix, func(key string, entry fs.DirEntry) {
		if strings.HasSuffix(key, "/") {
			failed.add(f.walk(ctx, key, visit))
			return
		}
		info, err := entry.Info()
		if err == nil {
			visit(listed{key: key, size: info.Size(), writtenAt: info.ModTime()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			failed.add(err)
		}
	})
	failed.add(err)
	return failed.first
}

// failures keeps the first error of work that goes on past them.
type failures struct{ first error }

func (f *failures) add(err error) {
	if f.first == nil {
		f.first = err
	}
}
