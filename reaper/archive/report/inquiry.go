package report

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Inquiry finds a subject's Precedent from few of a namespace's records, and judges as a report of them all would.
// It takes, in any order, those for which Picks and Leads hold, and all the others of each run that Add returns.
type Inquiry struct {
	subject Subject
	builder *Builder
	// pods wait for the runs' records, which say what workload they are in.
	pods []waitingPod
	// troubled has the runs in which something has not succeeded, and hopeful the others.
	troubled, hopeful sets.Set[stamp.Ref]
	// depth is how many hopeful runs are enough. floor is the time at which there were so many, and zero until then.
	depth int
	floor time.Time
	bytes int
}

type waitingPod struct {
	sighting
	workload string
	suspect  diagnose.Suspect
}

// Each record is also noted in a set of the Inquiry's, and in two of its source's. A slice may have twice the room that it uses.
const (
	notedBytes      = 240
	waitingPodBytes = 2*int(unsafe.Sizeof(waitingPod{})) + podBytes + runBytes
)

// NewInquiry looks for the last success among the latest depth runs that may be one.
func NewInquiry(rules *owners.Table, subject Subject, depth int, now time.Time) *Inquiry {
	return &Inquiry{
		subject: subject, builder: NewBuilder(rules, Options{Until: now, Workload: subject.Workload}), depth: depth,
		troubled: sets.New[stamp.Ref](), hopeful: sets.New[stamp.Ref](),
	}
}

// Bytes is the most memory that it takes.
func (in *Inquiry) Bytes() int { return in.builder.Bytes() + in.bytes }

// Clue is a text in the JSON of each record that names the workload.
func (in *Inquiry) Clue() string { return clueTo(in.subject.Workload) }

// Picks passes over most successes, if they come newest first.
func (in *Inquiry) Picks(outcome string, finishedAt time.Time) bool {
	return outcome != archive.Succeeded || (!finishedAt.After(in.subject.FinishedAt) && !finishedAt.Before(in.floor))
}

// Leads reports whether a record names the workload. Others may have the Clue by chance.
func (in *Inquiry) Leads(record *archive.Record) bool {
	return strings.EqualFold(WorkloadOf(record, in.builder.rules), in.subject.Workload)
}

// Add returns the record's run if that may be of the workload, and else zero.
func (in *Inquiry) Add(record *archive.Record) (run stamp.Ref) {
	self, above := TopOf(record, in.builder.rules)
	workload := workloadOf(self, above, record)
	texts := textBytes(self.Name) + textBytes(string(self.UID)) + textBytes(string(self.Kind))
	in.bytes += notedBytes + texts
	if record.IsRun() {
		in.builder.Add(record)
	} else {
		pod := waitingPod{sighting: sightingOf(self, record), workload: workload, suspect: diagnose.SuspectOf(record)}
		in.builder.countFailure(pod.suspect.Failure)
		in.pods = append(in.pods, pod)
		in.bytes += waitingPodBytes + texts + textBytes(workload) + textBytes(record.Namespace) + textBytes(string(record.NamespaceUID))
	}
	if !strings.EqualFold(workload, in.subject.Workload) {
		return stamp.Ref{}
	}
	in.weigh(self, record)
	return self
}

func (in *Inquiry) weigh(run stamp.Ref, record *archive.Record) {
	if !in.floor.IsZero() {
		return
	}
	switch {
	case record.Outcome != archive.Succeeded:
		in.troubled.Insert(run)
	case !in.troubled.Has(run) && !record.FinishedAt.After(in.subject.FinishedAt):
		in.hopeful.Insert(run)
	}
	if in.hopeful.Len() >= in.depth {
		in.floor = record.FinishedAt
	}
}

// Precedent ends the inquiry. Unless it is settled, the last success may be among what it has passed over, and takes more depth.
func (in *Inquiry) Precedent(isRunning func(types.UID) bool) (p Precedent, isSettled bool) {
	// A run with no record is in the workload of its newest pod.
	slices.SortStableFunc(in.pods, func(a, b waitingPod) int { return cmp.Compare(b.finishedAt, a.finishedAt) })
	for _, pod := range in.pods {
		r := in.builder.runOf(pod.sighting, func() string { return pod.workload })
		r.note(pod.sighting)
		if in.builder.isAsked(r) {
			in.builder.addSuspect(r, pod.suspect)
		}
	}
	p = in.builder.precedent(in.subject, isRunning)
	return p, in.floor.IsZero() || (p.LastSuccess != nil && !p.LastSuccess.FinishedAt.Before(in.floor))
}
