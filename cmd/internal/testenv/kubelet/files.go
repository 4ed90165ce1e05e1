package kubelet

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// maxFiles is the kubelet's default containerLogMaxFiles.
const maxFiles = 5

// LogFiles is the files of one attempt, as a runtime writes and a kubelet rotates them.
type LogFiles struct {
	*os.File
	// rotated are the paths of the rotated files, oldest first.
	rotated   []string
	rotatedAt time.Time
}

// PodLogDir is a pod's folder in a kubelet's podLogsDir.
func PodLogDir(logDir string, pod *corev1.Pod) string {
	return filepath.Join(logDir, pod.Namespace+"_"+pod.Name+"_"+string(pod.UID))
}

// CreateLogFiles makes the first file, and the folders above it.
func CreateLogFiles(logDir string, pod *corev1.Pod, container string, restart int) (*LogFiles, error) {
	dir := filepath.Join(PodLogDir(logDir, pod), container)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := openLog(filepath.Join(dir, fmt.Sprint(restart, ".log")))
	return &LogFiles{File: file, rotatedAt: time.Now()}, err
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o640)
}

// AppendRecord adds the record for a line, or for a piece of one, on stdout.
func AppendRecord(records []byte, at time.Time, text string) []byte {
	text, ends := strings.CutSuffix(text, "\n")
	records = at.UTC().AppendFormat(records, time.RFC3339Nano)
	if ends {
		records = append(records, " stdout F "...)
	} else {
		records = append(records, " stdout P "...)
	}
	records = append(records, text...)
	return append(records, '\n')
}

// Rotate removes the oldest files, gzips the one that was rotated last, and starts a new one.
func (f *LogFiles) Rotate() error {
	for len(f.rotated) > maxFiles-2 {
		if err := os.Remove(f.rotated[0]); err != nil {
			return err
		}
		f.rotated = f.rotated[1:]
	}
	if n := len(f.rotated); n > 0 {
		if err := compress(f.rotated[n-1]); err != nil {
			return err
		}
		f.rotated[n-1] += ".gz"
	}
	// A real kubelet rotates at most once in ten seconds, so its names differ.
	f.rotatedAt = f.rotatedAt.Add(10 * time.Second)
	rotated := f.Name() + "." + f.rotatedAt.Format("20060102-150405")
	if err := os.Rename(f.Name(), rotated); err != nil {
		return err
	}
	f.rotated = append(f.rotated, rotated)
	return f.reopen()
}

// Replace renames an empty file over the current one, as conmon does at CRI-O's log_size_max.
func (f *LogFiles) Replace() error {
	name := f.Name()
	if err := os.WriteFile(name+".tmp", nil, 0o640); err != nil {
		return err
	}
	if err := os.Rename(name+".tmp", name); err != nil {
		return err
	}
	return f.reopen()
}

func (f *LogFiles) reopen() (err error) {
	old := f.File
	f.File, err = openLog(old.Name())
	return errors.Join(err, old.Close())
}

func compress(path string) error {
	plain, err := os.Open(path)
	if err != nil {
		return err
	}
	defer plain.Close()
	packed, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	writer, _ := gzip.NewWriterLevel(packed, gzip.BestSpeed) // The level is valid.
	_, err = io.Copy(writer, plain)
	if err := errors.Join(err, writer.Close(), packed.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+".tmp", path+".gz"); err != nil {
		return err
	}
	return os.Remove(path)
}

// Remove takes all the files away, the current one first.
func (f *LogFiles) Remove() error {
	err := errors.Join(f.Close(), os.Remove(f.Name()))
	for _, path := range f.rotated {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// CheckOpenedBy fails unless a process holds the current file. It needs Linux.
func (f *LogFiles) CheckOpenedBy(pid int) error {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is well formed.
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == f.Name() {
			return nil
		}
	}
	return fmt.Errorf("%s has not been opened", f.Name())
}
