// Package logfiles finds and holds the files in a kubelet's log folder. It follows no link, and opens only
// plain files with the names that a kubelet gives: NAMESPACE_POD_UID/CONTAINER/RESTART.log[.TIME[.gz]].
package logfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Folder is the kubelet's podLogsDir.
type Folder struct{ root *os.Root }

// Open fails unless path is a folder that can be read.
func Open(path string) (*Folder, error) {
	root, err := os.OpenRoot(filepath.Clean(path))
	return &Folder{root: root}, err
}

// Dir is a pod's or a container's folder, within the Folder.
type Dir string

// PodDir names a pod's folder. No name in the API has an underscore or a slash.
func PodDir(namespace, name string, uid types.UID) Dir {
	return Dir(namespace + "_" + name + "_" + string(uid))
}

// Container names the folder of one of the pod's containers.
func (d Dir) Container(name string) Dir { return Dir(filepath.Join(string(d), name)) }

// Pod returns the UID of the pod to which a folder, or what is in it, belongs.
func (d Dir) Pod() types.UID {
	top, _, _ := strings.Cut(string(d), "/")
	return types.UID(top[strings.LastIndex(top, "_")+1:])
}

// Has reports whether dir is a folder, and no link to one. Ask for a pod's before its containers'.
func (f *Folder) Has(dir Dir) (bool, error) {
	info, err := f.root.Lstat(string(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.IsDir(), err
}

var fileName = regexp.MustCompile(`^(0|[1-9]\d{0,8})\.log(?:\.(\d{8}-\d{6})(?:\.gz)?)?$`)

// Files has the attempts in a container's folder, by their count of restarts. For each it has the times of the rotated files, in order.
type Files map[int32][]string

// List returns nothing for a folder that has gone.
func (f *Folder) List(container Dir) (Files, error) {
	entries, err := fs.ReadDir(f.root.FS(), string(container))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := Files{}
	for _, entry := range entries {
		match := fileName.FindStringSubmatch(entry.Name())
		if match == nil || !entry.Type().IsRegular() {
			continue
		}
		restart, _ := strconv.ParseInt(match[1], 10, 32) // The pattern bounds it.
		times := files[int32(restart)]
		if match[2] != "" && !slices.Contains(times, match[2]) {
			times = append(times, match[2])
		}
		files[int32(restart)] = times
	}
	return files, nil
}
