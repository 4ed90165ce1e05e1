package stuck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive/diagnose"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// State says what holds up a pod, a run or a scheduler.
type State struct {
	Cause string
	// Stuck is false for a pod or run of which another part still makes progress.
	Stuck bool
	// Blocks names the scheduler that starts no run meanwhile, such as "CronJob/nightly".
	Blocks string
}

// String continues a sentence about the pod, run or scheduler.
func (s State) String() string {
	text := s.Cause
	if s.Stuck {
		text = "is stuck: " + text
	}
	if s.Blocks != "" {
		text += fmt.Sprintf("; it blocks later runs of %s, whose concurrencyPolicy is Forbid", s.Blocks)
	}
	return text
}

// Lookup returns nil for an owner that has finished, has gone or cannot be read, and for one that is no run or scheduler.
type Lookup func(namespace string, ref stamp.Ref) *Owner

// Findings is what a Survey shows.
type Findings struct {
	survey *Survey
	lookup Lookup
	causes map[name]string
	under  map[name]*tally
	// failingUnder has the cause of each run's first pod in which a container has failed for good.
	failingUnder map[name]string
	// withPods has the owners of unfinished pods. It is nil until hasPods needs it.
	withPods sets.Set[name]
	// refused has the owners that cannot create their pods or runs.
	refused []owner
	// unread says why pods or Events could not be read.
	unread error
	// isInDoubt says that something which was asked about may have a cause in what is unread.
	isInDoubt bool
}

// tally is what is under a run, at any depth.
type tally struct {
	// first is the pod or run whose cause stands for all that are stuck.
	first name
	stuck int
	// isBusy says that some pod is not stuck.
	isBusy bool
}

// Conclude looks up no owner unless something is stuck or failing.
func (s *Survey) Conclude(lookup Lookup, unread error) *Findings {
	f := &Findings{survey: s, lookup: lookup, unread: unread, causes: map[name]string{}, under: map[name]*tally{}}
	var starting []owner
	for _, key := range slices.SortedFunc(maps.Keys(s.suspects), name.compare) {
		its := owner{key.namespace, s.suspects[key].owner}
		if cause := s.causeOfSuspect(key); cause != "" {
			f.addStuck(key, cause, its)
		} else {
			starting = append(starting, its)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.refused), name.compare) {
		// What is unread may show that it has been overcome.
		if unread == nil && !f.hasPods(key) {
			f.addRefusal(key)
		}
	}
	for its := range s.busy {
		f.addBusy(its)
	}
	for _, its := range starting {
		f.addBusy(its)
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.failing), name.compare) {
		f.addFailing(key)
	}
	return f
}

// Unknown returns Findings that claim nothing.
func Unknown(unread error) *Findings {
	f := new(Survey).Conclude(func(string, stamp.Ref) *Owner { return nil }, unread)
	f.isInDoubt = true
	return f
}

func (f *Findings) hasPods(key name) bool {
	if f.withPods == nil {
		f.withPods = sets.New[name]()
		for its := range f.survey.busy {
			f.withPods.Insert(its.name())
		}
		for pod, found := range f.survey.suspects {
			f.withPods.Insert(owner{pod.namespace, found.owner}.name())
		}
	}
	return f.withPods.Has(key)
}

// eachRun visits a run, and the runs above it.
func (f *Findings) eachRun(nearest owner, visit func(owner, *Owner)) {
	// No visit fails: an owner that is not known ends the walk.
	_, _ = policy.WalkChain(nearest.Ref, func(ref stamp.Ref) (stamp.Ref, error) {
		run := f.lookup(nearest.namespace, ref)
		if run == nil || run.isScheduler {
			return stamp.Ref{}, nil
		}
		visit(owner{nearest.namespace, ref}, run)
		return run.parent, nil
	})
}

func (f *Findings) addStuck(key name, cause string, nearest owner) {
	f.causes[key] = cause
	f.eachRun(nearest, func(run owner, _ *Owner) {
		found := cmp.Or(f.under[run.name()], &tally{first: key})
		found.stuck++
		f.under[run.name()] = found
	})
}

func (f *Findings) addBusy(nearest owner) {
	if len(f.under) == 0 {
		return
	}
	f.eachRun(nearest, func(run owner, _ *Owner) {
		if found := f.under[run.name()]; found != nil {
			found.isBusy = true
		}
	})
}

func (f *Findings) addFailing(key name) {
	pod := f.survey.failing[key]
	cause := "pod " + key.name + ": " + pod.cause.Value()
	f.eachRun(owner{key.namespace, pod.owner}, func(run owner, _ *Owner) {
		put(&f.failingUnder, run.name(), cmp.Or(f.failingUnder[run.name()], cause))
	})
}

// addRefusal passes over one that has been overcome, since its Event stays for an hour.
func (f *Findings) addRefusal(key name) {
	refusal := f.survey.refused[key]
	creation := f.survey.created[key]
	if creation.isOf(refusal.uid) && !refusal.LastAt.After(creation.LastAt) {
		return
	}
	its := owner{key.namespace, stamp.Ref{Kind: key.kind, Name: key.name, UID: refusal.uid}}
	found := f.lookup(key.namespace, its.Ref)
	if found == nil || found.activePods > 0 {
		return
	}
	f.refused = append(f.refused, its)
	f.addStuck(key, found.describeRefusal(refusal.Message), its)
}

func (o *Owner) describeRefusal(message string) string {
	if o.isScheduler {
		return "its last try to create a run was refused: " + diagnose.WhyRefused(message)
	}
	return diagnose.PodRefused(message)
}

// Of takes a pod or a run that has not finished, or a scheduler. It returns nil if nothing is known to hold that up.
func (f *Findings) Of(namespace string, ref stamp.Ref) *State {
	its := owner{namespace, ref}
	if ref.Kind == owners.Pod {
		return f.ofPod(its.name())
	}
	found := f.lookup(namespace, ref)
	if found == nil {
		return nil
	}
	state := f.ofOwner(its.name(), found)
	if state != nil && state.Stuck {
		state.Blocks = f.blockedBy(its)
	}
	return state
}

func (f *Findings) ofPod(key name) *State {
	if pod, isFailing := f.survey.failing[key]; isFailing {
		return &State{Cause: pod.cause.Value()}
	}
	found := f.survey.suspects[key]
	if f.causes[key] == "" {
		f.isInDoubt = f.isInDoubt || found != nil
		return nil
	}
	return &State{Cause: f.causes[key], Stuck: true, Blocks: f.blockedBy(owner{key.namespace, found.owner})}
}

func (f *Findings) ofOwner(key name, found *Owner) *State {
	below := f.under[key]
	switch {
	case f.causes[key] != "":
		return &State{Cause: f.causes[key], Stuck: below == nil || !below.isBusy}
	case below != nil:
		return &State{Cause: below.describe(f.causes[below.first]), Stuck: !below.isBusy}
	case found.refusal != "" && !f.hasPods(key):
		return &State{Cause: found.describeRefusal(found.refusal), Stuck: true}
	case f.failingUnder[key] != "":
		return &State{Cause: f.failingUnder[key]}
	}
	f.isInDoubt = true
	return nil
}

func (t *tally) describe(cause string) string {
	subject := stamp.Ref{Kind: t.first.kind, Name: t.first.name}.String()
	if t.first.kind == owners.Pod {
		subject = "pod " + t.first.name
	}
	if t.first.kind == owners.Pod && t.stuck == 1 && !t.isBusy {
		return cause
	}
	if t.isBusy {
		subject += " is stuck"
	}
	if t.stuck > 1 {
		return fmt.Sprintf("%s: %s; %d are stuck in all", subject, cause, t.stuck)
	}
	return subject + ": " + cause
}

// blockedBy names the scheduler that waits for a run, or for one above it, unless that run still makes progress.
func (f *Findings) blockedBy(nearest owner) (scheduler string) {
	f.eachRun(nearest, func(run owner, found *Owner) {
		below := f.under[run.name()]
		isBusy := below != nil && below.isBusy
		if isBusy || !found.parent.Exists() {
			return
		}
		parent := f.lookup(run.namespace, found.parent)
		if parent != nil && slices.Contains(parent.waitsFor, run.Name) {
			scheduler = found.parent.String()
		}
	})
	return scheduler
}

// Refusal is a run or a scheduler that is stuck, and has no pod to show it.
type Refusal struct {
	Namespace string
	Ref       stamp.Ref
	State     State
	// IsRun is false for a scheduler.
	IsRun bool
}

// Refusals returns them by namespace, kind and name.
func (f *Findings) Refusals() (refusals []Refusal) {
	for _, its := range f.refused {
		isRun := !f.lookup(its.namespace, its.Ref).isScheduler
		refusals = append(refusals, Refusal{Namespace: its.namespace, Ref: its.Ref, State: *f.Of(its.namespace, its.Ref), IsRun: isRun})
	}
	return refusals
}

// Doubt says what could not be read, if Of may have missed a cause for want of it.
func (f *Findings) Doubt() error {
	if !f.isInDoubt {
		return nil
	}
	return f.unread
}
