package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

// WaitForWebhook is the chart's flag for a reaper whose webhooks are Replicas.
const WaitForWebhook = "--wait-for-webhook"

// Replica is one of several webhooks that share a lease, as in the chart.
type Replica struct {
	*Process
	address string
}

// StartReplica starts a webhook that gets no request until RouteTo.
func (c *Cluster) StartReplica(ctx context.Context, flags ...string) (*Replica, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	args := append([]string{"webhook", "--leader-elect", "--listen=" + address, "--cert-dir=" + c.CertDir, "--shutdown-delay=0"}, flags...)
	p, err := c.Start(ctx, c.WebhookConfig, args...)
	return &Replica{Process: p, address: address}, err
}

// RouteTo does as a Service whose only endpoint is this replica.
func (c *Cluster) RouteTo(ctx context.Context, replica *Replica) error {
	c.WebhookAddress = replica.address
	return c.Register(ctx)
}

// Leads reports whether the replica holds the lease, by its log.
func (r *Replica) Leads() bool {
	log := r.Log()
	return !r.Exited() && strings.LastIndex(log, `"keeping stamps and holds`) > strings.LastIndex(log, `"no longer keeping stamps`)
}

// AwaitProgress waits until a webhook reports that it has applied the edits up to now.
func (c *Cluster) AwaitProgress(ctx context.Context) error {
	since := time.Now()
	return Await(ctx, func() error {
		lease, err := c.Client.CoordinationV1().Leases(InstallNamespace).Get(ctx, stamp.WebhookLease, metav1.GetOptions{})
		if err != nil {
			return err
		}
		progress := stamp.ProgressOn(lease)
		if progress == nil {
			return errors.New("the webhook has reported no progress")
		}
		if progress.Until.Before(since) || len(progress.Kinds) > 0 {
			return fmt.Errorf("the webhook's progress is %+v", *progress)
		}
		return nil
	})
}
