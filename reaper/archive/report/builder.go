package report

import (
	"cmp"
	"hash/maphash"
	"strings"
	"time"
	"unique"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// What a Builder counts for each thing that it holds, beside its strings. A test compares the sum with the heap.
const (
	// emptyBytes are the last chunks of the lists.
	emptyBytes = 128 << 10
	// A run also has an entry in a map, and a place and a duration in its row.
	runBytes     = int(unsafe.Sizeof(run{})) + 36
	suspectBytes = int(unsafe.Sizeof(diagnose.Suspect{}))
	podBytes     = suspectBytes + int(unsafe.Sizeof(index(0)))
	originBytes  = 280
	// An account is in a list and a map, and a failure is interned. The cause that each gives is counted in its row.
	accountBytes = 3*int(unsafe.Sizeof(diagnose.Account{})) + 200
	failureBytes = int(unsafe.Sizeof(diagnose.Failure{})) + 300
)

// Builder takes all the runs' records, and then the pods'.
type Builder struct {
	rules   *owners.Table
	options Options

	runs list[run]
	// named has the latest run for each hash of a name, which an owner above a pod's own is known by.
	named map[uint32]index
	seed  maphash.Seed
	// earlierPods has, for each of pods, the one of the same run that came before it.
	pods        list[diagnose.Suspect]
	earlierPods list[index]
	origins     table[origin]
	accounts    table[diagnose.Account]
	failures    sets.Set[unique.Handle[diagnose.Failure]]
	ways        sets.Set[way]
	quotes      quotes
	nodes       nodes
	// runsIn counts the runs of each row.
	runsIn map[workload]int

	// firstFailedStart and lastFailedEnd are in Unix seconds.
	firstFailedStart, lastFailedEnd int64

	bytes int
	// mostPods are those of the largest run, which are copied to be judged.
	mostPods int32
}

// origin is what many runs have in common.
type origin struct {
	namespace types.UID
	kind      stamp.Kind
	// row is zero for a run that the options leave out.
	row workload
}

type workload struct{ namespace, name string }

// NewBuilder takes the rules that say which kinds are runs.
func NewBuilder(rules *owners.Table, o Options) *Builder {
	return &Builder{
		rules: rules, options: o, named: map[uint32]index{}, seed: maphash.MakeSeed(), runsIn: map[workload]int{},
		failures: sets.New[unique.Handle[diagnose.Failure]](), ways: sets.New[way](), quotes: quotes{},
		nodes: nodes{rows: map[string]*NodeRow{}, failures: map[failureOn]likePods{}},
	}
}

// Bytes is the most memory that the builder and its report take together.
func (b *Builder) Bytes() int { return emptyBytes + b.bytes + int(b.mostPods)*suspectBytes }

// Add keeps little of a record.
func (b *Builder) Add(record *archive.Record) {
	switch {
	case b.options.By == ByNode:
		b.addToNode(record)
	case record.IsRun():
		b.addEnd(b.runOfRecord(record), record)
	default:
		b.addPod(b.runOfRecord(record), record)
	}
}

// addEnd takes the run's own record.
func (b *Builder) addEnd(r *run, record *archive.Record) {
	r.isErased = r.isErased || record.Erased != nil
	// A listing may still have the first finish of a run that was tried again.
	if r.hasRecord() && r.end >= record.FinishedAt.Unix() {
		return
	}
	b.addAccount(r, record)
	r.start = cmp.Or(record.StartedAt, record.CreatedAt).Unix()
	r.end = record.FinishedAt.Unix()
	if record.Outcome != archive.Succeeded && b.isAsked(r) && r.end <= b.options.Until.Unix() {
		b.firstFailedStart = min(cmp.Or(b.firstFailedStart, r.start), r.start)
		b.lastFailedEnd = max(b.lastFailedEnd, r.end)
	}
}

// isAsked reports whether the options ask for a run's workload.
func (b *Builder) isAsked(r *run) bool { return b.origins.at(r.origin).row != workload{} }

// hasSucceeded goes only by a run's record.
func (b *Builder) hasSucceeded(r *run) bool {
	return b.accounts.at(r.account).Outcome == archive.Succeeded
}

// FailedSpan is the time in which the runs that did not succeed ran. It may reach outside the options'.
func (b *Builder) FailedSpan() (from, to time.Time, exists bool) {
	return time.Unix(b.firstFailedStart, 0), time.Unix(b.lastFailedEnd, 0), b.lastFailedEnd != 0
}

// AddToFailed takes a pod from outside the options' time. It counts only as a possible culprit of a run that has a record.
func (b *Builder) AddToFailed(pod *archive.Record) {
	self, _ := TopOf(pod, b.rules)
	r := b.find(sightingOf(self, pod))
	if r != nil && r.hasRecord() && !b.hasSucceeded(r) {
		b.addPod(r, pod)
	}
}

func (b *Builder) rowOf(namespace, name string) workload {
	switch {
	case b.options.Workload != "" && !strings.EqualFold(b.options.Workload, name):
		return workload{}
	case b.options.ByNamespace && b.options.By == "":
		return workload{namespace: namespace}
	}
	return workload{namespace, name}
}

// countIn counts what one more run adds to the report.
func (b *Builder) countIn(row workload) {
	if row == (workload{}) || !b.options.hasRows() {
		return
	}
	b.runsIn[row]++
	runs := b.runsIn[row]
	if runs == 1 {
		b.bytes += rowBytes + b.options.Periods*tallyBytes
	}
	if runs == 1 && b.options.Workload != "" {
		b.bytes += b.options.Periods * (periodBytes - tallyBytes)
	}
	// The last failure may be named beside the latest runs.
	if b.options.Latest > 0 && runs <= b.options.Latest+1 {
		b.bytes += namedRunBytes
	}
}

func (b *Builder) addOrigin(o origin) index {
	i, isNew := b.origins.add(o)
	if isNew {
		b.bytes += originBytes + textBytes(string(o.namespace)) + textBytes(string(o.kind))
		b.bytes += textBytes(o.row.namespace) + textBytes(o.row.name)
	}
	return i
}

func (b *Builder) addAccount(r *run, record *archive.Record) {
	account, named := diagnose.AccountOf(record)
	i, isNew := b.accounts.add(account)
	if isNew {
		b.bytes += accountBytes + 5*account.Bytes()/2
	}
	if record.Outcome != archive.Succeeded && b.isAsked(r) {
		b.countWay(way{origin: r.origin, account: i}, account.Bytes())
	}
	r.account = i
	r.named = named
}

func (b *Builder) countFailure(failure unique.Handle[diagnose.Failure]) {
	if failure != (unique.Handle[diagnose.Failure]{}) && !b.failures.Has(failure) {
		b.failures.Insert(failure)
		b.bytes += failureBytes + 2*textBytes(failure.Value().String())
	}
}

func (b *Builder) addPod(r *run, pod *archive.Record) {
	r.note(sightingOf(stamp.Ref{}, pod))
	if !b.isAsked(r) {
		return
	}
	b.addSuspect(r, diagnose.SuspectOf(pod))
	if b.options.lineOf(pod) == nil || b.hasSucceeded(r) {
		return
	}
	b.bytes += b.quotes.add(r.origin, pod)
	if b.options.detailsRuns() {
		b.bytes += b.quotes.addToRun(r, pod)
	}
}

func (b *Builder) addSuspect(r *run, suspect diagnose.Suspect) {
	b.countFailure(suspect.Failure)
	if b.options.By == BySignature && suspect.Failure != (unique.Handle[diagnose.Failure]{}) && !b.hasSucceeded(r) {
		b.countWay(way{origin: r.origin, failure: suspect.Failure}, len(suspect.Failure.Value().String()))
	}
	b.earlierPods.add(r.lastPod)
	r.lastPod = b.pods.add(suspect)
	r.pods++
	b.mostPods = max(b.mostPods, r.pods)
	b.bytes += podBytes
}

// podsOf returns them in the order in which they were added.
func (b *Builder) podsOf(r *run) []diagnose.Suspect {
	pods := make([]diagnose.Suspect, r.pods)
	next := r.lastPod
	for i := len(pods) - 1; i >= 0; i-- {
		pods[i] = *b.pods.at(next)
		next = *b.earlierPods.at(next)
	}
	return pods
}
