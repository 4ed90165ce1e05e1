package bucket

import (
	"cmp"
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
	// dir exists, is on the volume, and ends in a slash.
	dir string
}

func (f folder) path(key string) string { return filepath.FromSlash(f.dir + key) }

// open gives a flag that means nothing for a file or a folder. Without it, Go takes four system calls to set it and unset it.
func (f folder) open(key string) (*os.File, error) {
	return os.OpenFile(f.path(key), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// TemporarySuffix ends the name of a file while it is being written, and for good if its writer was killed.
const TemporarySuffix = ".tmp"

func (f folder) Put(_ context.Context, key string, content *io.SectionReader) error {
	file, err := f.createBeside(key)
	if err != nil {
		return err
	}
	err = fill(file, content)
	if err == nil {
		err = os.Rename(file.Name(), f.path(key))
	}
	if err != nil {
		_ = os.Remove(file.Name()) // A sweep takes it otherwise.
		return err
	}
	return syncNames(filepath.Dir(f.path(key)))
}

func (f folder) createBeside(key string) (*os.File, error) {
	name := fmt.Sprintf("%s.%x%s", f.path(key), rand.Uint32(), TemporarySuffix)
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

func syncNames(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (f folder) Read(_ context.Context, key string, offset, length int64) (*Part, error) {
	file, err := f.open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrAbsent
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if length < 0 {
		length = info.Size() - offset
	}
	content := section{io.NewSectionReader(file, offset, length), file}
	return &Part{ReadCloser: content, Size: info.Size(), WrittenAt: info.ModTime()}, nil
}

type section struct {
	io.Reader
	io.Closer
}

func (f folder) Remove(_ context.Context, key string) error {
	err := os.Remove(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Prune removes those of some folders that are empty, and so on upwards. It tries each parent once for
// all its children, since ext4 reads through a large folder to find out that it is not empty.
func (f folder) Prune(emptied sets.Set[string]) {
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

func (f folder) Space() (*Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(f.dir, &stat); err != nil {
		return nil, err
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	return &Space{Bytes: bytes(stat.Blocks), FreeBytes: bytes(stat.Bavail), Inodes: int64(stat.Files), FreeInodes: int64(stat.Ffree)}, nil
}

// entries reads the names of a folder that have a start, in batches, and in no order. One that has gone is empty.
func (f folder) entries(ctx context.Context, prefix, start string, visit func(key string, entry fs.DirEntry)) error {
	dir, err := f.open(prefix)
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
			if !strings.HasPrefix(entry.Name(), start) {
				continue
			}
			key := prefix + entry.Name()
			if entry.IsDir() {
				key += "/"
			}
			visit(key, entry)
		}
	}
	return ctx.Err()
}

func (f folder) List(ctx context.Context, prefix string, visit func(key string)) error {
	parent, start := path.Split(prefix)
	return f.entries(ctx, parent, start, func(key string, _ fs.DirEntry) { visit(key) })
}

// Walk goes on past what it cannot read, and returns the first such failure.
func (f folder) Walk(ctx context.Context, prefix string, visit func(Listed)) error {
	var first error
	err := f.entries(ctx, prefix, "", func(key string, entry fs.DirEntry) {
		if strings.HasSuffix(key, "/") {
			first = cmp.Or(first, f.Walk(ctx, key, visit))
			return
		}
		info, err := entry.Info()
		if err == nil {
			visit(Listed{Key: key, Size: info.Size(), WrittenAt: info.ModTime()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			first = cmp.Or(first, err)
		}
	})
	return cmp.Or(first, err)
}
