package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/stamp"
)

const answersTheReaper = "--reaper-namespace=" + harness.InstallNamespace

// replaceReaper starts one that holds the lease, as the chart's does.
func (r *rig) replaceReaper(flags ...string) {
	r.reaper.Stop()
	var err error
	r.reaper, err = r.StartReaper(r.t.Context(), append(flags, "--leader-elect")...)
	require.NoError(r.t, err)
}

// heldAndMarked returns a pod that is due as soon as it is released.
func heldAndMarked(s *harness.Space, name string) *corev1.Pod {
	pod := s.Fail(s.Create(archiving.Pod(s.Name, name, "hold=true")))
	s.Await(func() error {
		pod = s.Get(pod)
		if pod.Annotations[stamp.ArchivedAnnotation] == "" {
			return fmt.Errorf("pod %s has no mark", name)
		}
		return nil
	})
	return pod
}

func release(s *harness.Space, pods ...*corev1.Pod) {
	for _, pod := range pods {
		s.Must(s.Annotate(pod, "hold=false"))
	}
}

// copyFilesOf reads the bucket with no help from podlapse.
func (r *rig) copyFilesOf(uid types.UID) (paths []string) {
	_ = filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, _ error) error { // A file may go during the walk.
		if strings.Contains(filepath.Base(path), string(uid)) && filepath.Ext(path) == ".zip" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (r *rig) removeCopyOf(t *testing.T, uid types.UID) {
	paths := r.copyFilesOf(uid)
	require.Len(t, paths, 1)
	require.NoError(t, os.Remove(paths[0]))
}

func (r *rig) awaitOutput(s *harness.Space, pattern string, args ...string) {
	s.Await(func() error {
		result := r.Podlapse(append(args, "-n", s.Name)...)
		if !strings.Contains(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), pattern) {
			return fmt.Errorf("%v lacks %q: %+v", args, pattern, result)
		}
		return nil
	})
}

func TestAMarkIsGoodOnlyWhileItsCopyExists(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).EnableRuns)
	r.replaceReaper("--wait-for-archiver")
	archiver := r.start(answersTheReaper)
	newSpace := func(t *testing.T) *harness.Space {
		return r.Space(t, "true", "delay=0", "run-delay=0", "archive=finished")
	}
	prune := func(s *harness.Space) harness.Result {
		return r.Podlapse("prune", "pods", "-n", s.Name, "--keep-younger-than=0", "--orphans", "--confirm")
	}
	goWithTheirCopies := func(t *testing.T, s *harness.Space, pods ...*corev1.Pod) {
		for _, pod := range pods {
			s.AwaitGone(pod)
			assert.NotEmpty(t, r.copyFilesOf(pod.UID), pod.Name)
			assert.Equal(t, kubelet.UsualLog(pod.Name, "main"), r.text(s, pod))
		}
	}
	// The archiver watches the first copy that it makes. This one keeps that from helping until the whole bucket goes.
	first := newSpace(t)
	heldAndMarked(first, "first")

	t.Run("one copy is removed", func(t *testing.T) {
		s := newSpace(t)
		pod := heldAndMarked(s, "build")
		require.NotEmpty(t, pod.Annotations[stamp.CopyAnnotation])
		r.removeCopyOf(t, pod.UID)
		release(s, pod)
		goWithTheirCopies(t, s, pod)
	})

	t.Run("another pod's hint proves nothing, and a wrong one loses nothing", func(t *testing.T) {
		s := newSpace(t)
		kept, lost := heldAndMarked(s, "kept"), heldAndMarked(s, "lost")
		r.removeCopyOf(t, lost.UID)
		for name, hint := range map[string]string{lost.Name: kept.Annotations[stamp.CopyAnnotation], kept.Name: "../nonsense"} {
			patch := harness.MetadataPatch("annotations", map[string]string{stamp.CopyAnnotation: hint})
			s.Must(s.Pods.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))
		}
		assert.Empty(t, s.Warnings())
		manifest := filepath.Join(t.TempDir(), "pod.json")
		hinted := archiving.Pod(s.Name, "copied")
		hinted.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		hinted.Annotations = map[string]string{stamp.CopyAnnotation: kept.Annotations[stamp.CopyAnnotation]}
		encoded, err := json.Marshal(hinted)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(manifest, encoded, 0o600))
		linted := r.Podlapse("lint", "-f", manifest)
		assert.Zero(t, linted.Code, linted.Stderr)
		assert.NotContains(t, linted.Stdout+linted.Stderr, stamp.CopyAnnotation)
		release(s, kept, lost)
		goWithTheirCopies(t, s, kept, lost)
		assert.NotContains(t, archiver.Log(), `saving it again","namespace":"`+s.Name+`","pod":"kept"`)
	})

	t.Run("a namespace's folder is removed", func(t *testing.T) {
		s := newSpace(t)
		var pods []*corev1.Pod
		for i := range 5 {
			pods = append(pods, heldAndMarked(s, fmt.Sprint("build-", i)))
		}
		folders, err := filepath.Glob(filepath.Join(r.Dir, "v2", "*", s.Name+"_*"))
		require.NoError(t, err)
		require.Len(t, folders, 1)
		require.NoError(t, os.RemoveAll(folders[0]))
		release(s, pods...)
		goWithTheirCopies(t, s, pods...)
	})

	t.Run("a run's copy is removed", func(t *testing.T) {
		s := newSpace(t)
		jobs := s.Client.BatchV1().Jobs(s.Name)
		job := harness.UnmanagedJob(s.Name, "nightly", "hold=true")
		s.Apply(job)
		_, err := jobs.UpdateStatus(t.Context(), harness.FinishedJob(job, false, time.Now()), metav1.UpdateOptions{})
		require.NoError(t, err)
		s.Await(func() error {
			live, err := jobs.Get(t.Context(), job.Name, metav1.GetOptions{})
			if err != nil || live.Annotations[stamp.CopyAnnotation] == "" {
				return errors.Join(errors.New("the Job has no mark"), err)
			}
			return nil
		})
		r.removeCopyOf(t, job.UID)
		patch := harness.MetadataPatch("annotations", harness.Settings("hold=false"))
		_, err = jobs.Patch(t.Context(), job.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			_, err := jobs.Get(t.Context(), job.Name, metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		}, patience, tick)
		assert.NotEmpty(t, r.copyFilesOf(job.UID))
	})

	t.Run("the bucket is replaced", func(t *testing.T) {
		s := newSpace(t)
		pod := heldAndMarked(s, "build")
		require.NoError(t, os.Rename(filepath.Join(r.Dir, "v2"), filepath.Join(t.TempDir(), "v2")))
		release(s, pod)
		goWithTheirCopies(t, s, pod)
	})

	t.Run("prune trusts a mark while an archiver answers", func(t *testing.T) {
		s := newSpace(t)
		s.Must(s.Annotate(heldAndMarked(s, "build"), "delay=1h", "hold=false"))
		r.awaitOutput(s, "an archiver confirms each copy", "status")
		prune(s)
		assert.Empty(t, s.List(""))
	})

	t.Run("marked pods wait while the archiver is down", func(t *testing.T) {
		s := newSpace(t)
		pod := heldAndMarked(s, "build")
		impatient := s.Must(s.Annotate(heldAndMarked(s, "impatient"), "archive-timeout=1s"))
		archiver.Stop()
		release(s, pod, impatient)
		s.AwaitGone(impatient)
		s.Stay(pod)

		r.awaitOutput(s, "CopyUnconfirmed due, but no archiver has confirmed", "plan", "-o", "wide")
		r.awaitOutput(s, "no archiver has confirmed that its copy still exists", "explain", pod.Name)
		r.awaitOutput(s, "archived pods wait, since an archiver last confirmed copies", "status")
		r.awaitOutput(s, "waiting until an archiver has confirmed the copy: build", "status")
		pruned := prune(s)
		assert.Contains(t, pruned.Stdout+pruned.Stderr, "no archiver is known to confirm copies")
		awaitMetric(s, r.reaper, "podlapse_oldest_unconfirmed_seconds", 1)
		s.Stay(pod)

		r.removeCopyOf(t, pod.UID)
		archiver = r.start(answersTheReaper)
		goWithTheirCopies(t, s, pod)
	})

	t.Run("they go once the archive is turned off", func(t *testing.T) {
		s := newSpace(t)
		pod, pruned := heldAndMarked(s, "build"), heldAndMarked(s, "pruned")
		s.Must(s.Annotate(pruned, "delay=1h", "hold=false"))
		archiver.Stop()
		release(s, pod)
		s.Stay(pod)
		r.replaceReaper()
		s.AwaitGone(pod)
		prune(s)
		assert.Empty(t, s.List(""))
	})
}
