package format1

import (
	"context"
	"maps"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// Namespaces returns those that have a folder.
func Namespaces(ctx context.Context, b bucket.Bucket) (found []archive.Namespace, err error) {
	names, err := subfolders(ctx, b, Root)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		err := b.List(ctx, name, func(key string) {
			if match := namespaceShape.FindStringSubmatch(key); match != nil {
				found = append(found, archive.Namespace{Name: match[1], UID: types.UID(match[2])})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func subfolders(ctx context.Context, b bucket.Bucket, folder string) (found []string, err error) {
	err = b.List(ctx, folder, func(key string) {
		if strings.HasSuffix(key, "/") && key != folder {
			found = append(found, key)
		}
	})
	return found, err
}

// Folder is the files of one pod or run, as one list showed them.
type Folder struct {
	Key string
	// files has each by its name.
	files map[string]bucket.Listed
}

func newFolder(key string) *Folder { return &Folder{Key: key, files: map[string]bucket.Listed{}} }

func (f *Folder) add(object bucket.Listed) {
	if name := strings.TrimPrefix(object.Key, f.Key); fileShape.MatchString(name) {
		f.files[name] = object
	}
}

// EachFolder visits those of a namespace's pods and runs.
func EachFolder(ctx context.Context, b bucket.Bucket, namespace archive.Namespace, visit func(*Folder)) error {
	current := newFolder("")
	finish := func() {
		if !current.IsEmpty() && folderShape.MatchString(current.Key) {
			visit(current)
		}
	}
	for _, collection := range []string{"pods/", "runs/kinds/"} {
		err := b.Walk(ctx, namespaceKey(namespace)+collection, func(object bucket.Listed) {
			if key, _ := path.Split(object.Key); key != current.Key {
				finish()
				current = newFolder(key)
			}
			current.add(object)
		})
		if err != nil {
			return err
		}
	}
	finish()
	return nil
}

// List returns a folder as it is now, which may be empty.
func List(ctx context.Context, b bucket.Bucket, key string) (*Folder, error) {
	folder := newFolder(key)
	if !folderShape.MatchString(key) {
		return folder, nil
	}
	return folder, b.Walk(ctx, key, folder.add)
}

// IsEmpty is true of one that has gone.
func (f *Folder) IsEmpty() bool { return len(f.files) == 0 }

// HasRecord is false for what an interrupted save or removal has left, which was never served.
func (f *Folder) HasRecord() bool { return f.has(recordFile) }

func (f *Folder) has(name string) bool {
	_, has := f.files[name]
	return has
}

// WrittenAt is that of the newest file, from which the retention counted.
func (f *Folder) WrittenAt() (newest time.Time) {
	for _, file := range f.files {
		if file.WrittenAt.After(newest) {
			newest = file.WrittenAt
		}
	}
	return newest
}

// Size is that of all its files.
func (f *Folder) Size() (size int64) {
	for _, file := range f.files {
		size += file.Size
	}
	return size
}

// IsUnchanged lists the folder again.
func (f *Folder) IsUnchanged(ctx context.Context, b bucket.Bucket) (bool, error) {
	now, err := List(ctx, b, f.Key)
	isSame := func(a, b bucket.Listed) bool { return a.Size == b.Size && a.WrittenAt.Equal(b.WrittenAt) }
	return err == nil && maps.EqualFunc(f.files, now.files, isSame), err
}
