package certs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteDir writes ca.crt, tls.key and tls.crt, the names in a TLS Secret, and
// creates dir if need be. Each file is replaced atomically, but not the three
// together: a server that reloads in between sees a key that does not match,
// and must keep its old pair until the next change.
func (b Bundle) WriteDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("creating the certificate folder: %w", err)
	}
	for _, file := range []struct {
		name string
		data []byte
		mode fs.FileMode
	}{
		{"ca.crt", b.CA, 0o644},
		{"tls.key", b.Key, 0o600},
		{"tls.crt", b.Cert, 0o644},
	} {
		if err := replaceFile(filepath.Join(dir, file.name), file.data, file.mode); err != nil {
			return fmt.Errorf("writing %s: %w", file.name, err)
		}
	}
	return nil
}

func replaceFile(path string, data []byte, mode fs.FileMode) error {
	// CreateTemp's mode is 0600, so a key is never readable by others.
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
