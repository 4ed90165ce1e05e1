package archiving

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
)

// Root is the cluster's folder in Dir.
func (r *Rig) Root() string { return filepath.Join(r.Dir, archive.Root, r.Identity) }

// FolderOf returns the folder in Dir of a namespace that exists.
func (r *Rig) FolderOf(ctx context.Context, name string) (string, error) {
	namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return filepath.Join(r.Root(), archive.Namespace{Name: name, UID: namespace.UID}.Folder()), nil
}

// Obstruct puts a file where a namespace's folder belongs, so that none of its pods can be stored until that is removed.
func (r *Rig) Obstruct(ctx context.Context, namespace string) (obstacle string, err error) {
	obstacle, err = r.FolderOf(ctx, namespace)
	if err != nil {
		return "", err
	}
	return obstacle, errors.Join(os.MkdirAll(r.Root(), 0o750), os.WriteFile(obstacle, nil, 0o600))
}

// Zip is the path of a copy.
type Zip string

// ZipsOf returns the copies that Dir has of a pod or run.
func (r *Rig) ZipsOf(object archive.Object) (zips []Zip) {
	paths, _ := filepath.Glob(filepath.Join(r.Root(), object.Prefix()) + "*" + archive.CopySuffix) // The pattern is valid.
	for _, path := range paths {
		zips = append(zips, Zip(path))
	}
	return zips
}

// ReadFile uses only the standard library.
func (z Zip) ReadFile(name string) ([]byte, error) {
	files, err := zip.OpenReader(string(z))
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return fs.ReadFile(files, name)
}

// Damage writes that many zeros into one of the copy's files.
func (z Zip) Damage(name string, offset, length int64) error {
	files, err := zip.OpenReader(string(z))
	if err != nil {
		return err
	}
	defer files.Close()
	i := slices.IndexFunc(files.File, func(f *zip.File) bool { return f.Name == name && int64(f.CompressedSize64) >= offset+length })
	if i < 0 {
		return fmt.Errorf("%s has no %s of %d bytes", z, name, offset+length)
	}
	start, err := files.File[i].DataOffset()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(string(z), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, length), start+offset)
	return errors.Join(err, file.Close())
}
