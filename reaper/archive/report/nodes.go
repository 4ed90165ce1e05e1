package report

import (
	"cmp"
	"slices"
	"unsafe"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// NodeRow counts pods and not runs, since a run may use many nodes, and a retry hides what the first one did.
type NodeRow struct {
	// Node is empty for the pods that never had one.
	Node     string `json:"node"`
	Pods     int    `json:"pods"`
	Failures int    `json:"failures"`
	Commonest
}

// Each has an entry in a map.
const (
	nodeRowBytes     = int(unsafe.Sizeof(NodeRow{})) + 120
	nodeFailureBytes = 3 * int(unsafe.Sizeof(failureOn{})+unsafe.Sizeof(likePods{}))
)

// nodes counts the pods of each.
type nodes struct {
	rows     map[string]*NodeRow
	failures map[failureOn]likePods
}

type failureOn struct{ node, signature string }

// likePods are those that failed with one signature on one node. The texts are the newest's.
type likePods struct {
	Commonest
	finishedAt int64
}

func (l likePods) bytes() int { return textBytes(l.Cause) + lineBytes(l.FailingLine) }

// isCommonerThan prefers, of two that are as common, the one that happened last.
func (l likePods) isCommonerThan(other likePods) bool {
	return cmp.Or(l.CauseCount-other.CauseCount, cmp.Compare(l.finishedAt, other.finishedAt), cmp.Compare(other.Signature, l.Signature)) > 0
}

// add takes the pod's line if that may be shown. It returns by how many bytes they have grown.
func (n *nodes) add(pod *archive.Record, hasFailed bool, line *archive.FailingLine) (bytes int) {
	row := n.rows[pod.Node]
	if row == nil {
		row = &NodeRow{Node: pod.Node}
		n.rows[pod.Node] = row
		bytes = nodeRowBytes + textBytes(pod.Node)
	}
	row.Pods++
	if !hasFailed {
		return bytes
	}
	row.Failures++
	return bytes + n.addFailure(failureOn{row.Node, diagnose.SignatureOf(pod)}, pod, line)
}

func (n *nodes) addFailure(key failureOn, pod *archive.Record, line *archive.FailingLine) (bytes int) {
	like, isKnown := n.failures[key]
	if !isKnown {
		like.Signature = key.signature
		bytes = nodeFailureBytes + 2*textBytes(key.signature)
	}
	like.CauseCount++
	if !isKnown || pod.FinishedAt.Unix() > like.finishedAt {
		bytes -= like.bytes()
		like.Cause = diagnose.Why(pod)
		like.FailingLine = line
		like.finishedAt = pod.FinishedAt.Unix()
		bytes += like.bytes()
	}
	n.failures[key] = like
	return bytes
}

// sorted has those with the most failures first, and of those the ones with the fewest pods.
func (n *nodes) sorted() []*NodeRow {
	commonest := map[string]likePods{}
	for key, like := range n.failures {
		best := commonest[key.node]
		if like.isCommonerThan(best) {
			commonest[key.node] = like
		}
	}
	rows := make([]*NodeRow, 0, len(n.rows))
	for _, row := range n.rows {
		row.Commonest = commonest[row.Node].Commonest
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b *NodeRow) int {
		return cmp.Or(b.Failures-a.Failures, a.Pods-b.Pods, cmp.Compare(a.Node, b.Node))
	})
	return rows
}

// addToNode takes a run only to learn its workload.
func (b *Builder) addToNode(record *archive.Record) {
	if b.options.Workload != "" {
		r := b.runOfRecord(record)
		if record.IsRun() {
			b.addEnd(r, record)
		}
		if !b.isAsked(r) {
			return
		}
	}
	if record.IsRun() {
		return
	}
	self, _ := TopOf(record, b.rules)
	hasFailed := diagnose.SuspectOf(record).HasFailed(self == record.Ref())
	b.bytes += b.nodes.add(record, hasFailed, b.options.lineOf(record))
}
