package alert

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/stamp"
)

const (
	// patience is how long an alert waits for a pod to be saved, and for a backlog to end.
	patience = 10 * time.Minute
	// goneWait is the same for a pod that has gone, of which the watch will show no more.
	goneWait = time.Minute
)

// runName has no UID, since a pod may not know that of its top run.
type runName struct {
	namespace string
	kind      stamp.Kind
	name      string
}

func nameOf(namespace string, run stamp.Ref) runName {
	return runName{namespace: namespace, kind: run.Kind, name: run.Name}
}

// unsavedPods are those that have ended under a run. Until they are saved, the run's signature may change. It is safe for concurrent use.
type unsavedPods struct {
	mu   sync.Mutex
	pods map[types.UID]*unsavedPod
}

type unsavedPod struct {
	run       runName
	waitUntil time.Time
	// isSaved keeps it from being added again before it has its mark.
	isSaved bool
}

func (u *unsavedPods) add(uid types.UID, run runName) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.pods == nil {
		u.pods = map[types.UID]*unsavedPod{}
	}
	if u.pods[uid] == nil {
		u.pods[uid] = &unsavedPod{run: run, waitUntil: time.Now().Add(patience)}
	}
}

func (u *unsavedPods) remove(uid types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.pods, uid)
}

func (u *unsavedPods) noteSaved(uid types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if pod := u.pods[uid]; pod != nil {
		pod.isSaved = true
	}
}

func (u *unsavedPods) noteGone(uid types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if pod := u.pods[uid]; pod != nil {
		pod.waitUntil = time.Now().Add(goneWait)
	}
}

// runs returns those that have such a pod. It forgets the pods that have been waited for long enough.
func (u *unsavedPods) runs() sets.Set[runName] {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(u.pods, func(_ types.UID, pod *unsavedPod) bool { return now.After(pod.waitUntil) })
	runs := sets.New[runName]()
	for _, pod := range u.pods {
		if !pod.isSaved {
			runs.Insert(pod.run)
		}
	}
	return runs
}
