package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
)

// Kubernetes' own controllers use the first three.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
	// safeTerm is how long after a renewal no standby can have taken over, with
	// time to spare for a request to arrive. Two reapers could each delete a pod that the other counts on.
	safeTerm = 12 * time.Second
)

// Lease is one process's claim to lead. It serves one call of Lead.
type Lease struct {
	Name string
	// Annotate, if set, may change the Lease's annotations before each renewal.
	Annotate func(lease *metav1.ObjectMeta, holder string)
	// renewed is when the last successful write began.
	renewed atomic.Pointer[time.Time]
}

// Held reports whether the lease is certainly ours. After a freeze it says so
// before the election has noticed, by the wall clock too for a suspended machine.
func (l *Lease) Held() bool {
	renewed, now := l.renewed.Load(), time.Now()
	return renewed != nil && max(now.Sub(*renewed), now.Round(0).Sub(*renewed)) < safeTerm
}

// timedLock notes each renewal. It refuses to write once the lease may be another's.
type timedLock struct {
	resourcelock.Interface
	lease *Lease
}

func (l timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l timedLock) write(
	ctx context.Context,
	record resourcelock.LeaderElectionRecord,
	write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	began := time.Now()
	if l.lease.renewed.Load() != nil && !l.lease.Held() {
		return errors.New("the lease may have lapsed")
	}
	err := write(ctx, record)
	if err == nil {
		l.lease.renewed.Store(&began)
	}
	return err
}

// Lead waits for the lease in namespace and runs work while it is held. It
// gives the lease up when ctx ends, and fails if it loses it before that.
func (l *Lease) Lead(ctx context.Context, config *rest.Config, namespace string, work func(context.Context)) error {
	lock, err := l.newLock(config, namespace)
	if err != nil {
		return err
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: timedLock{lock, l}, Name: l.Name, ReleaseOnCancel: true,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	// The lease outlasts ctx until work has returned.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	select {
	case term := <-elected:
		term, stop := context.WithCancel(term)
		context.AfterFunc(ctx, stop)
		go wait.Until(func() {
			if !l.Held() {
				stop()
			}
		}, retryPeriod/10, term.Done())
		work(term)
	case <-ctx.Done():
	}
	resign()
	<-ended
	if ctx.Err() == nil {
		return errors.New("lost the lease")
	}
	return nil
}

// annotatingLeases lets the renewals carry the annotations, so that those cost no request and cause no conflict.
type annotatingLeases struct {
	coordinationv1.LeaseInterface
	lease *Lease
}

func (a annotatingLeases) Leases(string) coordinationv1.LeaseInterface { return a }

func (a annotatingLeases) Update(ctx context.Context, lease *apiv1.Lease, options metav1.UpdateOptions) (*apiv1.Lease, error) {
	if a.lease.Annotate != nil {
		a.lease.Annotate(&lease.ObjectMeta, ptr.Deref(lease.Spec.HolderIdentity, ""))
	}
	return a.LeaseInterface.Update(ctx, lease, options)
}

func (l *Lease) newLock(config *rest.Config, namespace string) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	// One hung request must not use up the whole time for renewal.
	config.Timeout = renewDeadline / 2
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: l.Name},
		Client:     annotatingLeases{client.Leases(namespace), l},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}
