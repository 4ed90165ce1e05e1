package faults

// The checker reads the bucket as the manual says to, with the standard library alone.

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const unindexed offence = "deleted with no copy in the index"

// damaged stands for the state of a copy that cannot be read.
const damaged = "damaged"

// subject names a pod or a run. Its kind is in lower case.
type subject struct {
	kind, name string
	uid        types.UID
}

func podSubject(pod *corev1.Pod) subject { return subject{"pod", pod.Name, pod.UID} }

// start is that of its copies' keys, from the namespace's folder on.
func (s subject) start() string {
	label := s.kind + "_" + s.name
	digest := sha256.Sum256([]byte(label))
	return fmt.Sprintf("copies/%x/%s_%s_", digest[:1], label, s.uid)
}

// storedCopy has the state and the text of its first log.
type storedCopy struct {
	path, id    string
	writtenAt   time.Time
	SavedAt     time.Time
	Replaces    []string
	state, text string
}

// readCopies returns those that no other replaces.
func readCopies(bucket string, s subject) (live []storedCopy) {
	paths, _ := filepath.Glob(filepath.Join(bucket, "v2/*/*", s.start()+"*.zip"))
	var copies []storedCopy
	for _, path := range paths {
		c, err := readCopy(path)
		if _, statErr := os.Lstat(path); err != nil && errors.Is(statErr, fs.ErrNotExist) {
			// It has just been replaced, or has expired.
			return readCopies(bucket, s)
		}
		if err != nil {
			c.state, c.text = damaged, err.Error()
		}
		_, c.id, _ = strings.Cut(strings.TrimSuffix(path, ".zip"), s.start())
		copies = append(copies, c)
	}
	for _, c := range copies {
		if !slices.ContainsFunc(copies, func(other storedCopy) bool { return slices.Contains(other.Replaces, c.id) }) {
			live = append(live, c)
		}
	}
	return live
}

func readCopy(path string) (storedCopy, error) {
	c := storedCopy{path: path}
	info, err := os.Stat(path)
	if err != nil {
		return c, err
	}
	c.writtenAt = info.ModTime()
	files, err := zip.OpenReader(path)
	if err != nil {
		return c, err
	}
	defer files.Close()
	var record struct {
		Logs []struct {
			Container, State, Digest string
			Attempt                  int
		}
	}
	var manifest struct{ Kind string }
	err = errors.Join(readJSON(files, "copy.json", &c), readJSON(files, "record.json", &record), readJSON(files, "manifest.json", &manifest))
	if err != nil || len(record.Logs) == 0 {
		return c, err
	}
	log := record.Logs[0]
	c.state = log.State
	if log.Digest != "" {
		c.text, err = gunzip(fs.ReadFile(files, fmt.Sprintf("logs/%s.%d.log.gz", log.Container, log.Attempt)))
	}
	return c, err
}

func readJSON(files fs.FS, name string, into any) error {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func gunzip(packed []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(unpacked)
	return string(text), err
}

// readSaved returns empty strings for a pod that has no copy. Of several it takes one that is damaged, else the
// shortest that is called saved, since a reader may be given that, and else the longest.
func readSaved(bucket string, pod *corev1.Pod) (state, text string) {
	copies := readCopies(bucket, podSubject(pod))
	slices.SortFunc(copies, func(a, b storedCopy) int { return cmp.Compare(len(a.text), len(b.text)) })
	for _, first := range []string{damaged, "saved"} {
		if i := slices.IndexFunc(copies, func(c storedCopy) bool { return c.state == first }); i >= 0 {
			return first, copies[i].text
		}
	}
	if len(copies) == 0 {
		return "", ""
	}
	return copies[len(copies)-1].state, copies[len(copies)-1].text
}

// readIndex returns the paths of the copies that the journal or a listing names. Rows move from the first to the second.
func readIndex(bucket string) (map[string]bool, error) {
	named := map[string]bool{}
	clusters, _ := filepath.Glob(filepath.Join(bucket, "v2/*"))
	for _, cluster := range clusters {
		for _, folder := range []string{"journal", "*/listings"} {
			paths, _ := filepath.Glob(filepath.Join(cluster, folder, "*.tsv.gz"))
			for _, path := range paths {
				text, err := gunzip(os.ReadFile(path))
				if err != nil {
					return nil, fmt.Errorf("%s: %w", path, err)
				}
				_, rows, _ := strings.Cut(text, "\n")
				for row := range strings.Lines(rows) {
					key, _, _ := strings.Cut(row, "\t")
					named[filepath.Join(cluster, key)] = true
				}
			}
		}
	}
	return named, nil
}

// checkIndex wants a row for a copy of each subject. It fails if a listing is replaced while it reads.
func checkIndex(bucket string, subjects ...subject) error {
	named, err := readIndex(bucket)
	if err != nil {
		return err
	}
	var lacking []string
	for _, s := range subjects {
		if !slices.ContainsFunc(readCopies(bucket, s), func(c storedCopy) bool { return named[c.path] }) {
			lacking = append(lacking, s.kind+"/"+s.name)
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("%s: %q", unindexed, lacking)
	}
	return nil
}

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	fmt.Fprint(compressor, text)
	require.NoError(t, compressor.Close())
	return packed.Bytes()
}

func writeFile(t *testing.T, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

// writeCopy returns its key, from the cluster's folder on.
func writeCopy(t *testing.T, bucket string, s subject, c storedCopy) string {
	header, err := json.Marshal(map[string][]string{"replaces": c.Replaces})
	require.NoError(t, err)
	var packed bytes.Buffer
	files := zip.NewWriter(&packed)
	for name, data := range map[string][]byte{
		"copy.json": header, "manifest.json": []byte("{}"), "logs/main.1.log.gz": gzipped(t, c.text),
		"record.json": fmt.Appendf(nil, `{"logs":[{"container":"main","attempt":1,"digest":"0","state":%q}]}`, c.state),
	} {
		file, err := files.Create(name)
		require.NoError(t, err)
		require.NoError(t, errorOf(file.Write(data)))
	}
	require.NoError(t, files.Close())
	key := "ci_0/" + s.start() + c.id + ".zip"
	writeFile(t, filepath.Join(bucket, "v2/own", key), packed.Bytes())
	return key
}

func writeSaved(t *testing.T, bucket, state, text string) {
	writeCopy(t, bucket, subject{"pod", "build", "1"}, storedCopy{id: "a", state: state, text: text})
}

func TestTheCheckerLetsNoGoodCopyHideABadOne(t *testing.T) {
	bucket, pod := t.TempDir(), harness.Pod("ci", "build")
	pod.UID = "1"
	after := func(c storedCopy) string {
		writeCopy(t, bucket, podSubject(pod), c)
		state, text := readSaved(bucket, pod)
		return state + ": " + text
	}
	assert.Equal(t, "partial: one two", after(storedCopy{id: "a", state: "partial", text: "one two"}))
	assert.Equal(t, "partial: one two", after(storedCopy{id: "b", state: "partial", text: "one"}))
	assert.Equal(t, "partial: two", after(storedCopy{id: "c", state: "partial", text: "two", Replaces: []string{"a", "b"}}))
	assert.Equal(t, "saved: one two", after(storedCopy{id: "d", state: "saved", text: "one two"}))
	assert.Equal(t, "saved: one", after(storedCopy{id: "e", state: "saved", text: "one"}))
	writeFile(t, filepath.Join(bucket, "v2/own/ci_0", podSubject(pod).start()+"f.zip"), []byte("PK"))
	state, _ := readSaved(bucket, pod)
	assert.Equal(t, damaged, state)
}

func TestTheCheckerCatchesACopyWithNoRowAndARowWithNoCopy(t *testing.T) {
	for _, folder := range []string{"journal", "ci_0/listings"} {
		bucket, s := t.TempDir(), subject{"pod", "build", "1"}
		key := writeCopy(t, bucket, s, storedCopy{id: "a"})
		require.ErrorContains(t, checkIndex(bucket, s), string(unindexed))
		writeFile(t, filepath.Join(bucket, "v2/own", folder, "0.tsv.gz"), gzipped(t, "podlapse-listing\t2\t\n"+key+"\t0\n"))
		require.NoError(t, checkIndex(bucket, s))
		require.NoError(t, os.Remove(filepath.Join(bucket, "v2/own", key)))
		require.ErrorContains(t, checkIndex(bucket, s), string(unindexed))
	}
}
