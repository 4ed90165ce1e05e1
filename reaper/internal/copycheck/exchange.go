package copycheck

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

const writeTimeout = 5 * time.Second

var (
	errNoAnswer    = errors.New("no archiver has answered")
	errBucketFails = errors.New("the archiver cannot read its bucket")
)

// exchange writes one request at a time on the Lease, and waits there for its answer.
type exchange struct {
	leases    Leases
	namespace string
	clock     clock.Clock
	log       *slog.Logger
	failed    func()
	// isFailing keeps an outage from filling the log.
	isFailing bool

	// mu guards answers, and changed says that those have.
	mu      sync.Mutex
	answers *kube.Mirror[string, *stamp.CopyAnswer]
	changed chan struct{}
}

func newExchange(leases Leases, namespace string, clock clock.Clock, log *slog.Logger, failed func()) *exchange {
	e := &exchange{leases: leases, namespace: namespace, clock: clock, log: log, failed: failed, changed: make(chan struct{}, 1)}
	e.answers = kube.NewMirror(kube.MirrorConfig[string, *stamp.CopyAnswer]{
		Query:  kube.Query{Kind: kube.Lease, Namespace: namespace}.Named(stamp.ArchiverLease),
		Lock:   &e.mu,
		Key:    kube.Object.GetName,
		Reduce: func(lease kube.Object) (*stamp.CopyAnswer, bool) { return stamp.CopyAnswerOn(lease), true },
		Stored: func(string, *stamp.CopyAnswer, *stamp.CopyAnswer) {
			select {
			case e.changed <- struct{}{}:
			default:
			}
		},
		Failed: func(cause error) {
			failed()
			log.Warn("cannot watch the archiver's lease; archived pods wait until it can", "error", cause)
		},
	})
	return e
}

// ask returns nil if no answer comes in time.
func (e *exchange) ask(ctx context.Context, objects []stamp.Marked) *stamp.CopyAnswer {
	request := stamp.CopyRequest{ID: string(uuid.NewUUID()), Objects: objects}
	err := e.write(ctx, request)
	if err != nil {
		e.failed()
		e.report(ctx, fmt.Errorf("write the request: %w", err))
		return nil
	}
	answer := e.await(ctx, request.ID)
	switch {
	case answer == nil:
		e.report(ctx, errNoAnswer)
	case answer.BucketFails:
		e.report(ctx, errBucketFails)
	default:
		e.report(ctx, nil)
	}
	return answer
}

func (e *exchange) write(ctx context.Context, request stamp.CopyRequest) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := e.leases.AnnotateLease(ctx, e.namespace, stamp.ArchiverLease, stamp.CopyRequestAnnotation, request)
	if kube.Classify(err) != kube.Absent {
		return err
	}
	err = e.leases.CreateLease(ctx, e.namespace, stamp.ArchiverLease)
	if err != nil {
		return err
	}
	return e.leases.AnnotateLease(ctx, e.namespace, stamp.ArchiverLease, stamp.CopyRequestAnnotation, request)
}

func (e *exchange) await(ctx context.Context, id string) *stamp.CopyAnswer {
	timeout := e.clock.NewTimer(stamp.AnswerWait)
	defer timeout.Stop()
	for {
		answer := e.latest()
		if answer != nil && answer.To == id {
			return answer
		}
		select {
		case <-e.changed:
		case <-timeout.C():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (e *exchange) latest() *stamp.CopyAnswer {
	e.mu.Lock()
	defer e.mu.Unlock()
	answer, _ := e.answers.Get(stamp.ArchiverLease)
	return answer
}

func (e *exchange) report(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && !e.isFailing:
		e.log.Warn("archived pods wait until an archiver confirms their copies", "lease", stamp.ArchiverLease, "error", err)
	case err == nil && e.isFailing:
		e.log.Info("an archiver confirms copies again")
	}
	e.isFailing = err != nil
}
