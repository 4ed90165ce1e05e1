package faults

import (
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

const (
	unsaved   offence = "deleted with no saved log"
	lostBytes offence = "the archive lacks bytes that the node served"
	falseLog  offence = "a log that is called saved is not what the container wrote"
)

// printed is what the workload's containers wrote.
type printed struct {
	mu   sync.Mutex
	logs []printedLog
}

type printedLog struct {
	pod     *corev1.Pod
	attempt *kubelet.Attempt
	drained bool
	// excused is set where a process died with bytes in hand, which the node then removed.
	excused bool
	// written and served are the attempt's, at the end.
	written string
	served  []string
}

func (p *printed) add(pod *corev1.Pod, attempt *kubelet.Attempt, drained bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logs = append(p.logs, printedLog{pod: pod, attempt: attempt, drained: drained})
}

// excuseUnsaved covers only pods that were being drained. Any other waits, and is read again.
func (p *printed) excuseUnsaved(bucket string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, log := range p.logs {
		if _, text := readSaved(bucket, log.pod); log.drained && text != log.attempt.Written() {
			p.logs[i].excused = true
		}
	}
}

func (p *printed) all() (logs []printedLog) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, log := range p.logs {
		log.written = log.attempt.Written()
		log.served = log.attempt.Served()
		logs = append(logs, log)
	}
	return logs
}

// checkGate wants all that the node has of each pod that the reaper deleted, since each fault of a node ends.
func checkGate(bucket string, deletions []deletion) offences {
	found := offences{}
	for _, d := range deletions {
		if d.pod.Annotations["podlapse.io/archive"] != "all" {
			continue
		}
		state, _ := readSaved(bucket, &d.pod)
		// checkCopies judges the gaps that an agent declares.
		hasAll := state == "saved" || state == "unverified" || state == "partial" && d.pod.Spec.NodeName == archiving.AgentNode
		if d.pod.Annotations["podlapse.io/archived"] != string(d.pod.UID) || !hasAll {
			found[unsaved] = append(found[unsaved], d.pod.Name)
		}
	}
	return found
}

// wholeLogs counts the logs of finished pods that are rightly called saved, and those of drained pods that have all their text.
type wholeLogs struct{ finished, drained int }

func checkTexts(bucket string, logs []printedLog) (found offences, whole wholeLogs) {
	found = offences{}
	for _, log := range logs {
		state, text := readSaved(bucket, log.pod)
		if !log.excused && !hasInOrder(text, log.served) {
			found[lostBytes] = append(found[lostBytes], fmt.Sprintf("%s has %q of %q", log.pod.Name, text, log.served))
		}
		switch {
		case state == damaged, state == "saved" && text != log.written:
			found[falseLog] = append(found[falseLog], fmt.Sprintf("%s has %q of %q", log.pod.Name, text, log.written))
		case log.drained && text == log.written:
			whole.drained++
		case state == "saved":
			whole.finished++
		}
	}
	return found, whole
}

func hasInOrder(text string, pieces []string) bool {
	for _, piece := range pieces {
		_, rest, found := strings.Cut(text, piece)
		if !found {
			return false
		}
		text = rest
	}
	return true
}
