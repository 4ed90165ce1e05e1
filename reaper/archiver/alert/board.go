package alert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
)

const (
	surveysAtOnce = 4
	retryWait     = 10 * time.Second
	// resurveyPeriod bounds how long the alerts can differ from the listings, as after an expiry or a sweep.
	resurveyPeriod = 6 * time.Hour
	refillPeriod   = 5 * time.Minute
)

// board has the open failures of all namespaces, for as long as this replica sends the alerts. One goroutine uses it.
type board struct {
	config  *Config
	witness *Witness
	// namespaces has those that have opted in.
	namespaces map[archive.Namespace]*entry
	// open counts their failures, and has those too that have ended since the last review.
	open int

	// busy has the namespaces that a survey is reading.
	busy    sets.Set[archive.Namespace]
	results chan result
	surveys sync.WaitGroup
}

type entry struct {
	labels map[string]string
	// standing is nil until the first survey has ended.
	standing *standing
	// surveyedAt is when the last whole survey was asked for.
	surveyedAt time.Time
	// mayRefill says that there is room again for a failure that was over the limit.
	mayRefill bool
	// alerts are as they were last published.
	alerts map[failureKey]published
}

// published is an alert, with what it was made from.
type published struct {
	*alert
	fingerprint string
	text        *description
}

type result struct {
	namespace archive.Namespace
	request   request
	standing  *standing
	err       error
}

func newBoard(config *Config, witness *Witness) *board {
	return &board{
		config: config, witness: witness, namespaces: map[archive.Namespace]*entry{},
		busy: sets.New[archive.Namespace](), results: make(chan result, surveysAtOnce),
	}
}

// follow takes the labels of each namespace's alerts. The alerts of any other namespace end.
func (b *board) follow(optedIn map[archive.Namespace]map[string]string) {
	maps.DeleteFunc(b.namespaces, func(namespace archive.Namespace, _ *entry) bool { return optedIn[namespace] == nil })
	for namespace, labels := range optedIn {
		e := b.namespaces[namespace]
		if e == nil {
			e = &entry{alerts: map[failureKey]published{}}
			b.namespaces[namespace] = e
		}
		if !maps.Equal(e.labels, labels) {
			e.labels = labels
			clear(e.alerts)
		}
		age := time.Since(e.surveyedAt)
		if age > resurveyPeriod || (e.mayRefill && age > refillPeriod) {
			e.surveyedAt = time.Now()
			e.mayRefill = false
			b.witness.agenda.askForAll(namespace)
		}
	}
}

// review ends the failures that are over, and asks for the runs whose pods have been saved.
func (b *board) review() {
	unready := b.witness.unsaved.runs()
	now := b.config.Store.Now()
	b.open = 0
	for namespace, e := range b.namespaces {
		if e.standing == nil {
			continue
		}
		hasMoreRoom := e.standing.dropEnded(b.witness.successes, now)
		b.open += len(e.standing.failures)
		e.mayRefill = e.mayRefill || (hasMoreRoom && e.standing.overLimit > 0)
		for name, run := range e.standing.awaited {
			if !unready.Has(name) && !b.busy.Has(namespace) {
				b.witness.agenda.ask(namespace, time.Unix(run.end.FinishedAt, 0))
			}
		}
	}
}

// noteErasure is for one that another replica may have made, and folded before this one read the journal.
func (b *board) noteErasure() {
	for namespace, e := range b.namespaces {
		if e.standing != nil && len(e.standing.failures) > 0 {
			b.witness.agenda.askAfterErasure(namespace)
		}
	}
}

func (b *board) startSurveys(ctx context.Context) {
	for b.busy.Len() < surveysAtOnce {
		namespace, r, exists := b.witness.agenda.take(func(namespace archive.Namespace) bool { return !b.busy.Has(namespace) })
		if !exists {
			return
		}
		if e := b.namespaces[namespace]; e != nil {
			b.startSurvey(ctx, namespace, e, r)
		}
	}
}

func (b *board) startSurvey(ctx context.Context, namespace archive.Namespace, e *entry, r request) {
	earlier := newStanding()
	if e.standing != nil {
		earlier = e.standing.clone()
	}
	own := len(earlier.failures)
	s := &survey{
		config: b.config, successes: b.witness.successes, namespace: namespace, request: r,
		room: roomBeside(own, b.open-own), unready: b.witness.unsaved.runs(),
	}
	b.busy.Insert(namespace)
	b.surveys.Go(func() {
		found, err := s.run(ctx, earlier)
		b.results <- result{namespace: namespace, request: r, standing: found, err: err}
	})
}

func (b *board) accept(r result) {
	b.busy.Delete(r.namespace)
	e := b.namespaces[r.namespace]
	switch {
	case e == nil:
	case errors.Is(r.err, errUnsure):
		b.witness.agenda.askForAll(r.namespace)
	case r.err != nil:
		b.config.Failed("could not read a namespace's failures for its alerts; will retry", r.err)
		b.witness.agenda.add(r.namespace, r.request, retryWait)
	default:
		if e.standing != nil {
			b.open -= len(e.standing.failures)
		}
		b.open += len(r.standing.failures)
		e.standing = r.standing
	}
}

func (b *board) overLimit() (failures int) {
	for _, e := range b.namespaces {
		if e.standing != nil {
			failures += e.standing.overLimit
		}
	}
	return failures
}

func (b *board) outlook() *outlook {
	o := &outlook{alerts: map[string]*alert{}, unknown: sets.New[scope]()}
	for namespace, e := range b.namespaces {
		if e.standing == nil {
			o.unknown.Insert(scope{namespace: namespace.Name})
			continue
		}
		for _, run := range e.standing.awaited {
			// The replica before this one may have given up waiting, and opened an alert.
			if !b.witness.successes.follow(idOf(namespace.Name, run.workload), run.end) {
				o.unknown.Insert(scope{namespace.Name, run.workload})
			}
		}
		e.publish(b.config.Store.Cluster())
		for _, p := range e.alerts {
			o.alerts[p.fingerprint] = p.alert
		}
	}
	return o
}

func (e *entry) publish(cluster string) {
	maps.DeleteFunc(e.alerts, func(key failureKey, _ published) bool {
		_, isOpen := e.standing.failures[key]
		return !isOpen
	})
	for key, f := range e.standing.failures {
		if e.alerts[key].text == f.text {
			continue
		}
		labels := maps.Clone(e.labels)
		labels[workloadLabel] = key.workload
		labels[signatureLabel] = key.signature
		annotations := maps.Clone(f.text.annotations)
		annotations[clusterAnnotation] = cluster
		e.alerts[key] = published{
			alert:       &alert{Labels: labels, Annotations: annotations, StartsAt: f.firstAt, GeneratorURL: annotations[Link]},
			fingerprint: fingerprintOf(labels), text: f.text,
		}
	}
}

// fingerprintOf is the same for the same labels, which is how Alertmanager knows an alert.
func fingerprintOf(labels map[string]string) string {
	return fmt.Sprintf("%q", labels)
}
