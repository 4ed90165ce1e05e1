package archiver

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/internal/schedule"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/verdict"
)

// stage is where a job stands. It changes only when the job is made, or when its task ends.
//
//	delegated ─► following ─► urgent ─► backlog ◄─► storing ─► done
//
// A job starts at the first that fits, and goes to storing from any of the next three once its logs are settled.
type stage uint8

const (
	// delegated is for a pod that its node's agent, or another replica, is expected to save.
	delegated stage = iota
	// following is for a pod that is being deleted while it runs. Its reads start at once.
	following
	// urgent is the first read of a pod that has just finished, which something else may soon delete.
	urgent
	// backlog is for the pods that a list found, for retries, and for checking marks.
	backlog
	storing
	// done lasts until the watch shows the mark, or an earlier event would have the pod saved again.
	done
)

// job is the saving of one pod. A backlog is thousands of these, so it holds the
// pod itself only once a read could no longer fetch it.
type job struct {
	schedule.Entry
	podRef
	node      string
	seenAt    time.Time
	createdAt second

	// These belong to the Archiver's lock.
	status
	stage stage
	list  uint32
	// followers counts the tasks of the stage following.
	followers int32
	// dropped means that the Archiver has forgotten the job.
	dropped bool
	// held says that the job counts in Archiver.held, and untried that it does in Archiver.untried.
	held, untried bool
	// changed is closed at the next event. It is nil unless a task waits for that.
	changed chan struct{}

	// work belongs to the running task.
	work *work
}

// status is what the watch has said of a pod.
type status struct {
	sources []source
	// last is the pod in protobuf, which takes a fifth of the memory. It is set for one that is going.
	last    []byte
	waiting []archive.Waiting
	// endedAt is when it was first seen to have finished or gone.
	endedAt        second
	outcome        verdict.Outcome
	delivery       handover
	hasCRILogs     bool
	finished, gone bool
	marked         bool
	// interrupted stays set, since a pod's last state may not show that it was deleted before it finished.
	interrupted bool
	// logsMayBeGone says that the kubelet removes this pod's logs: it was evicted, or is being deleted.
	logsMayBeGone bool
}

// leaving reports whether the pod will go whether or not it is saved.
func (s *status) leaving() bool { return s.gone || s.interrupted }

// Flow makes the namespaces take turns. Reads also do by node, so that a silent one holds up no other.
func (j *job) Flow() string {
	if j.stage == storing {
		return j.namespace
	}
	return j.node + "/" + j.namespace
}

func (j *job) observe(pod *corev1.Pod) {
	j.sources = sourcesOf(pod)
	if !j.finished && podstate.WasInterrupted(pod) {
		j.interrupted = true
	}
	j.finished = owners.PodHasFinished(pod.Status.Phase)
	j.noteEnd()
	j.waiting = podstate.LastWaits(j.waiting, pod)
	j.hasCRILogs = podstate.HasCRILogs(pod)
	j.marked = podstate.IsMarked(pod)
	j.outcome = podstate.Outcome(pod, j.interrupted)
	j.logsMayBeGone = pod.DeletionTimestamp != nil || pod.Status.Reason == "Evicted"
	if j.leaving() {
		j.last, _ = podstate.Slim(pod).Marshal() // A pod always encodes.
	}
}

func (j *job) noteEnd() {
	if j.endedAt == 0 && (j.finished || j.gone) {
		j.endedAt = second(time.Now().Unix() + 1)
	}
}

// work outlasts a failed try, since a log that was read may not be served again.
type work struct {
	namespace types.UID
	captures  []*capture
	// adopted names the attempt of each capture.
	adopted []attemptKey
	// pod is the latest that a read of ours found.
	pod *corev1.Pod
	// unstoredSince is when the captures first had text that is not in the bucket.
	unstoredSince time.Time
	// removedSince is since when a ready node has said that it no longer has a log.
	removedSince time.Time
	// yieldsUntil is when storing may begin. It belongs to the Archiver's lock.
	yieldsUntil time.Time
	// recorded says that the final record is written, and isWhole that no log in it could be better.
	recorded, isWhole bool
	// agentFailed says that the node's agent was waited for in vain.
	agentFailed bool
}

type attemptKey struct {
	container string
	id        attemptID
}

func (j *job) folder() archive.Folder {
	return archive.NamespaceFolder(j.namespace, j.work.namespace).Object(j.name, j.uid)
}

// destination is where a pod's logs are spooled and stored.
type destination struct {
	namespace string
	folder    archive.Folder
}

func destinationOf(record *archive.Record) destination {
	return destination{namespace: record.Namespace, folder: record.Folder()}
}

// adopt returns new captures for the sources that have none. It does not read the others, which may be in use.
func (w *work) adopt(sources []source) (added []*capture) {
	for _, s := range sources {
		key := attemptKey{s.container, s.id}
		if !slices.Contains(w.adopted, key) {
			w.adopted = append(w.adopted, key)
			added = append(added, &capture{source: s})
		}
	}
	w.captures = append(w.captures, added...)
	return added
}

// update brings the captures in line with the pod's status.
func (w *work) update(sources []source, gone bool) {
	w.adopt(sources)
	for _, c := range w.captures {
		c.update(sources)
		if gone && w.agentFailed {
			c.giveUp("the pod was deleted, and its node's agent has sent nothing; the node may have vanished")
		} else if gone {
			c.giveUp(podDeleted)
		}
	}
}

func (w *work) unsettled() []*capture {
	return slices.DeleteFunc(slices.Clone(w.captures), func(c *capture) bool { return c.settled })
}

func (w *work) hasText() bool {
	return slices.ContainsFunc(w.captures, func(c *capture) bool { return c.best.text != nil })
}

// lacksSome reports whether a log is known to be missing, or a part of one.
func (w *work) lacksSome() bool {
	return slices.ContainsFunc(w.captures, func(c *capture) bool {
		return c.id != 0 && (c.best.text == nil || c.best.end == endShort)
	})
}

// hasRead also counts the logs that are in the bucket already, which a record has yet to name.
func (w *work) hasRead() bool {
	return w.hasText() || slices.ContainsFunc(w.captures, func(c *capture) bool { return c.stored != nil && c.stored.Stored() })
}

func (w *work) release() {
	for _, c := range w.captures {
		c.release()
	}
	w.pod = nil
	w.unstoredSince = time.Time{}
}
