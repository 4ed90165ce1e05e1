package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// manifestsIn lists the YAML and JSON files under a folder, sorted.
func manifestsIn(folder string) ([]string, error) {
	found, err := appendManifests(nil, folder)
	if err == nil && len(found) == 0 {
		return nil, fileError(folder, errors.New("the folder holds no .yaml, .yml or .json files"))
	}
	return found, err
}

// appendManifests follows no links to folders, since those can form a cycle.
func appendManifests(found []string, folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fileError(folder, err)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			if found, err = appendManifests(found, path); err != nil {
				return nil, err
			}
		} else if isManifest(path) {
			found = append(found, path)
		}
	}
	return found, nil
}

func isManifest(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json":
	default:
		return false
	}
	// macOS puts a binary "._name" beside each file in archives and on shares.
	if strings.HasPrefix(filepath.Base(path), "._") {
		return false
	}
	info, err := os.Stat(path)
	if err != nil {
		// Editors lock a file with a dangling link. Opening reports other causes.
		return !errors.Is(err, fs.ErrNotExist)
	}
	return info.Mode().IsRegular()
}
