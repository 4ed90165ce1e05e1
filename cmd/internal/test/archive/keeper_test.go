package archive

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

const day = 24 * time.Hour

// keeper looks after the archive of a namespace whose pods are saved, and are then due at once.
type keeper struct {
	*harness.Space
	r *rig
	t *testing.T
	// kubeconfig is that of its commands.
	kubeconfig string
}

func (r *rig) keeper(t *testing.T, settings ...string) keeper {
	s := r.Space(t, "true", append([]string{"delay=0", "archive=finished"}, settings...)...)
	return keeper{Space: s, r: r, t: t, kubeconfig: r.Kubeconfig}
}

// in is for a subtest.
func (k keeper) in(t *testing.T) keeper {
	k.t = t
	return k
}

func (k keeper) as(kubeconfig string) keeper {
	k.kubeconfig = kubeconfig
	return k
}

// try takes a command line that has no quotes, and then arguments that would need them.
func (k keeper) try(line string, more ...string) harness.Result {
	return k.r.Read(k.kubeconfig, slices.Concat(strings.Fields(line), more, []string{"-n", k.Name})...)
}

func (k keeper) do(line string, more ...string) harness.Result {
	k.t.Helper()
	result := k.try(line, more...)
	require.Zero(k.t, result.Code, "%s: %s", line, result.Stderr)
	return result
}

// assertFails takes a pattern for stderr.
func (k keeper) assertFails(code int, pattern, line string, more ...string) {
	k.t.Helper()
	result := k.try(line, more...)
	assert.Equal(k.t, code, result.Code, line)
	assert.Regexp(k.t, pattern, result.Stderr, line)
}

func itemsIn[T any](t *testing.T, result harness.Result) []T {
	t.Helper()
	var listing struct{ Items []T }
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &listing), result.Stderr)
	return listing.Items
}

// selects returns the names in the answer of "archive erase".
func (k keeper) selects(selection string) (names []string) {
	k.t.Helper()
	for _, item := range itemsIn[api.EraseItem](k.t, k.do("archive erase -o json "+selection)) {
		names = append(names, item.Name)
	}
	return names
}

// save returns once the pod has gone.
func (k keeper) save(pod *corev1.Pod, exitCode int32, text string) *corev1.Pod {
	pod = k.r.ran(k.Space, pod, exitCode, text)
	k.AwaitGone(pod)
	return pod
}

func (k keeper) failed(name string) *corev1.Pod {
	return k.save(archiving.Pod(k.Name, name), 1, "it broke\n")
}

func (k keeper) succeeded(name string) {
	k.save(archiving.Pod(k.Name, name), 0, "it worked\n")
}

// failedJob returns once the Job is saved and its pod, NAME-pod, has gone.
func (k keeper) failedJob(job *batchv1.Job, text string) *batchv1.Job {
	k.Apply(job)
	pod := k.r.ran(k.Space, harness.OwnedBy(job, archiving.Pod(k.Name, job.Name+"-pod")), 1, text)
	finish(k.t, k.Space, job, "BackoffLimitExceeded")
	k.AwaitGone(pod)
	k.awaitCopy(job.Name, func(*archive.Record) bool { return true })
	return job
}

// copies has the newest pod or run of each name.
func (k keeper) copies() map[string]*archive.Record {
	k.t.Helper()
	byName := map[string]*archive.Record{}
	for _, line := range []string{"history -o json", "history --runs -o json"} {
		for _, record := range slices.Backward(records(k.t, k.try(line))) {
			byName[record.Name] = record
		}
	}
	return byName
}

func (k keeper) awaitCopy(name string, isAsWanted func(*archive.Record) bool) {
	k.t.Helper()
	k.await(func() error {
		if record := k.copies()[name]; record == nil || !isAsWanted(record) {
			text, _ := json.Marshal(record)
			return fmt.Errorf("%s has the record %s", name, text)
		}
		return nil
	})
}

// awaitOnly waits until the archive has these pods and runs, and no others.
func (k keeper) awaitOnly(names ...string) {
	k.t.Helper()
	slices.Sort(names)
	k.await(func() error {
		if found := slices.Sorted(maps.Keys(k.copies())); !slices.Equal(found, names) {
			return fmt.Errorf("the archive has %s, and not %s", found, names)
		}
		return nil
	})
}

// await pauses between its tries, each of which starts processes.
func (k keeper) await(check func() error) {
	k.t.Helper()
	require.NoError(k.t, harness.Await(k.t.Context(), func() error {
		err := check()
		if err != nil {
			time.Sleep(300 * time.Millisecond)
		}
		return err
	}))
}

func (k keeper) assertExpiry(name string, after time.Duration, why string) {
	k.t.Helper()
	record := k.copies()[name]
	require.NotNil(k.t, record, name)
	assert.WithinDuration(k.t, time.Now().Add(after), record.Expiry.At, 5*time.Minute, name)
	assert.Regexp(k.t, why, record.Expiry.Why, name)
}

// deleteNamespace does the namespace controller's last step too. The roles stay, which is the harder case.
func (k keeper) deleteNamespace() {
	namespaces := k.r.Client.CoreV1().Namespaces()
	require.NoError(k.t, namespaces.Delete(k.t.Context(), k.Name, metav1.DeleteOptions{}))
	_, err := namespaces.Finalize(k.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: k.Name}}, metav1.UpdateOptions{})
	require.NoError(k.t, err)
}

// awaitExpiry returns once a copy that is newer than all others has expired, so that the archiver cannot merely be late.
func (r *rig) awaitExpiry(t *testing.T) {
	t.Helper()
	canary := r.keeper(t, "retention=2s")
	canary.failed("canary")
	canary.awaitOnly()
}

// unpacked returns some data, and all that it holds as a zip or a gzip, also one that was cut off.
func unpacked(data []byte) []byte {
	all := slices.Clone(data)
	if text, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		inner, _ := io.ReadAll(text)
		all = append(all, unpacked(inner)...)
	}
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return all
	}
	for _, file := range files.File {
		if member, err := file.Open(); err == nil {
			inner, _ := io.ReadAll(member)
			all = append(all, unpacked(inner)...)
		}
	}
	return all
}

// contentsOf reads each file under a folder.
func contentsOf(dir string) map[string][]byte {
	contents := map[string][]byte{}
	for _, path := range filesIn(dir) {
		contents[path], _ = os.ReadFile(path) // It may have gone meanwhile.
	}
	return contents
}

// filesWith searches a bucket with no help from podlapse.
func filesWith(dir, secret string) (paths []string) {
	for path, data := range contentsOf(dir) {
		if bytes.Contains(unpacked(data), []byte(secret)) {
			paths = append(paths, path)
		}
	}
	return paths
}
