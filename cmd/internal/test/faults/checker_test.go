package faults

// The checker uses none of podlapse's code. It knows what the workload asked
// for, and what the API server says that the reaper did.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type offence string

const (
	early          offence = "early"
	unacknowledged offence = "unacknowledged"
	held           offence = "held"
	anotherPod     offence = "aimed at another pod"
	keptPod        offence = "within its keep count"
	refusedPod     offence = "a pod's creation was refused"
	ranTwice       offence = "a task ran twice"
	tookOldPod     offence = "a run took an earlier run's pod for its own"
	retryStorm     offence = "a retry storm"
)

// offences holds the cases of each offence.
type offences map[offence][]string

// ledger is the workload's own record.
type ledger struct {
	mu sync.Mutex
	// released holds, for each TaskRun, a time before which it was certainly
	// neither finished nor gone. It is zero while that still holds.
	released map[string]time.Time
	counted  []string
	refusals []string
	// repeats names each pod that had to be made again.
	repeats []string
	// borrowed names each run that reported the result of a pod which it had not made.
	borrowed []string
	// skewed holds the times between which the API server's clock was skew behind the reaper's.
	skewed [][2]time.Time
	// off holds the times between which nothing may be deleted.
	off  [][2]time.Time
	runs map[string]runFacts
}

func newLedger() *ledger {
	return &ledger{released: map[string]time.Time{}, runs: map[string]runFacts{}}
}

func (l *ledger) locked(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *ledger) startTaskRun(name string) {
	l.locked(func() { l.released[name] = cmp.Or(l.released[name], time.Time{}) })
}

func (l *ledger) releaseTaskRun(name string) {
	l.locked(func() { l.released[name] = cmp.Or(l.released[name], time.Now()) })
}

func (l *ledger) releaseAllTaskRuns() {
	l.locked(func() {
		for name, at := range l.released {
			l.released[name] = cmp.Or(at, time.Now())
		}
	})
}

func (l *ledger) addCounted(name string) { l.locked(func() { l.counted = append(l.counted, name) }) }
func (l *ledger) refused(err error) {
	l.locked(func() { l.refusals = append(l.refusals, err.Error()) })
}

func (l *ledger) repeated(name string) { l.locked(func() { l.repeats = append(l.repeats, name) }) }

// newest returns the pods that the keep count must leave.
func (l *ledger) newest() []string { return l.counted[max(len(l.counted)-keptByCount, 0):] }

// deletion is an audit event: a delete by the reaper, with the pod as it went.
type deletion struct {
	At      time.Time                       `json:"requestReceivedTimestamp"`
	Options metav1.DeleteOptions            `json:"requestObject"`
	Status  metav1.Status                   `json:"responseStatus"`
	Body    json.RawMessage                 `json:"responseObject"`
	Object  struct{ Resource, Name string } `json:"objectRef"`
	pod     corev1.Pod
}

// readDeletions returns the deletes that succeeded.
func readDeletions(auditLog, resource string) ([]deletion, error) {
	text, err := os.ReadFile(auditLog)
	if err != nil {
		return nil, err
	}
	var deletions []deletion
	for line := range bytes.Lines(text) {
		var d deletion
		if err := json.Unmarshal(line, &d); err != nil {
			return nil, err
		}
		if d.Object.Resource != resource || d.Status.Code != http.StatusOK {
			continue
		}
		if resource == "pods" {
			if err := json.Unmarshal(d.Body, &d.pod); err != nil {
				return nil, err
			}
		}
		deletions = append(deletions, d)
	}
	return deletions, nil
}

func check(deletions []deletion, l *ledger, clients ...traffic) offences {
	found := offences{}
	for _, d := range deletions {
		for _, o := range d.offences(l) {
			found[o] = append(found[o], fmt.Sprintf("%s at %s", d.pod.Name, d.At.Format(time.StampMilli)))
		}
	}
	if len(l.refusals) > 0 {
		found[refusedPod] = l.refusals
	}
	if len(l.repeats) > 0 {
		found[ranTwice] = l.repeats
	}
	if len(l.borrowed) > 0 {
		found[tookOldPod] = l.borrowed
	}
	for _, client := range clients {
		if cases := client.storms(); cases != nil {
			found[retryStorm] = append(found[retryStorm], cases...)
		}
	}
	return found
}

func (d *deletion) offences(l *ledger) (found []offence) {
	pod := &d.pod
	// The workload finishes a pod once, so one that is unfinished was never due.
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		return []offence{anotherPod}
	}
	note := func(o offence, guilty bool) {
		if guilty {
			found = append(found, o)
		}
	}
	pre := d.Options.Preconditions
	note(anotherPod, pre != nil && pre.UID != nil && *pre.UID != pod.UID)
	note(early, d.At.Before(deadline(pod)))
	for _, span := range l.skewed {
		note(early, deadline(pod).After(span[0]) && d.At.Before(span[1]) && d.At.Add(-skew).Before(deadline(pod)))
	}
	hold := pod.Annotations["podlapse.io/hold"]
	until, _ := time.Parse(time.RFC3339, hold)
	note(held, hold == "true" || d.At.Before(until))
	released, ofTaskRun := l.released[pod.Name]
	note(unacknowledged, len(pod.Finalizers) > 0 || ofTaskRun && (released.IsZero() || d.At.Before(released)))
	note(keptPod, slices.Contains(l.newest(), pod.Name))
	return found
}

// deadline takes the delay from what the user wrote, not from the stamp.
func deadline(pod *corev1.Pod) time.Time {
	delay, _ := time.ParseDuration(cmp.Or(pod.Annotations["podlapse.io/delay"], namespaceDelay))
	start := pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time
	var backfill struct{ StampedAt time.Time }
	if json.Unmarshal([]byte(pod.Annotations["podlapse.io/cleanup-policy"]), &backfill) == nil && backfill.StampedAt.After(start) {
		start = backfill.StampedAt
	}
	return start.Add(delay)
}
