package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/internal/spool"
	"podlapse.io/podlapse/reaper/kube"
)

// The pause between two tries at sending.
const (
	firstRetry = 200 * time.Millisecond
	maxRetry   = 30 * time.Second
)

// handover is the state of a pod that has ended.
type handover struct {
	// sealed says that all its logs are in the spool, and unsent is how much they take there.
	sealed bool
	unsent int64
	// retryAt is zero until a try has failed.
	retryAt    time.Time
	retryPause time.Duration
	// archiversChanged is closed when a retry may go better. It is nil until a try has failed.
	archiversChanged <-chan struct{}
}

// nextTurn returns the channel that grants a turn at sending, or else brings next forward to when one may be asked for.
func (p *pod) nextTurn(next time.Time) (chan<- struct{}, time.Time) {
	if time.Now().Before(p.retryAt) {
		return nil, earliest(next, p.retryAt)
	}
	return p.agent.sending, next
}

func (p *pod) retryNow() {
	p.retryAt = time.Time{}
	p.archiversChanged = nil
}

// handOver uses a turn at sending, and reports whether the archiver is done with the pod.
func (p *pod) handOver(ctx context.Context) (done bool) {
	defer func() { <-p.agent.sending }()
	changed := p.agent.archivers.changes()
	p.look()
	if p.seen.dropped {
		return false
	}
	if p.seen.IsLeaving() {
		p.findNamespace(ctx)
	}
	err := p.seal()
	if err == nil {
		p.save()
		err = p.send(ctx)
	}
	if err == nil || errors.Is(err, errUnwanted) {
		return true
	}
	p.findNamespace(ctx)
	p.save()
	p.reportFailure(ctx, err)
	p.retryPause = min(max(2*p.retryPause, firstRetry), maxRetry)
	p.retryAt = time.Now().Add(wait.Jitter(p.retryPause, 0.2))
	p.archiversChanged = changed
	return false
}

func (p *pod) reportFailure(ctx context.Context, err error) {
	if ctx.Err() != nil || errors.Is(err, errBacklog) {
		return
	}
	p.agent.metrics.errors.WithLabelValues(opSend).Inc()
	// The first tries often fail by an archiver that is being replaced. After the longest pause, the alert tells.
	if p.retryPause >= 4*firstRetry && p.retryPause < maxRetry {
		p.log.Warn("could not hand a pod to the archiver; will retry", "error", err)
	}
}

var errBacklog = errors.New("the spool has a backlog")

// seal copies all that is left. While much of its namespace waits to be sent, it leaves a pod on the node, where nothing is cut.
func (p *pod) seal() error {
	if p.sealed {
		return nil
	}
	if p.lookFault != nil && time.Since(p.seen.EndedAt) < stopTime {
		return p.lookFault
	}
	waitsOnDisk := func(a *attempt) bool { return !a.Closed && a.chain.OnDisk() }
	if p.agent.unsent.isOver(p.Namespace, p.agent.spool.Limit()/4) && slices.ContainsFunc(p.attempts, waitsOnDisk) {
		return errBacklog
	}
	var packed int64
	for _, a := range p.attempts {
		if !a.Closed {
			a.EndUnseen = !p.hasStopped(a, time.Now())
		}
		for !a.Closed {
			if _, err := p.copy(a, closing); err != nil {
				return err
			}
		}
		packed += a.text.Content().Packed
	}
	p.sealed = true
	p.setUnsent(packed)
	return nil
}

func (p *pod) setUnsent(packed int64) {
	p.agent.unsent.add(p.Namespace, packed-p.unsent)
	p.unsent = packed
}

// findNamespace is for a namespace that may be gone before the archiver hears of the pod.
func (p *pod) findNamespace(ctx context.Context) {
	if p.namespaceUID != "" || p.retryPause >= maxRetry {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	namespace, err := p.agent.config.Client.Get(ctx, kube.Query{Kind: kube.Namespace}, p.Namespace)
	last := p.seen.KeptPod()
	if err == nil && last != nil && !namespace.GetCreationTimestamp().After(last.CreationTimestamp.Time) {
		p.namespaceUID = namespace.GetUID()
		p.saved = false
	}
}

func (p *pod) send(ctx context.Context) error {
	contents := p.contents()
	if lacking := p.mendable(contents); len(lacking) > 0 {
		// The copying would be in vain for a pod that is then refused.
		if err := p.agent.archivers.askForRoom(ctx, p.Namespace, p.seen.IsGone() || p.seen.WasInterrupted()); err != nil {
			return err
		}
		if err := p.agent.mender.begin(ctx); err != nil {
			return err
		}
		defer p.agent.mender.end()
		if err := p.agent.mender.mendEach(p, lacking, contents); err != nil {
			return err
		}
	}
	d := &delivery.Delivery{
		Pod: p.seen.Kept, NamespaceUID: p.namespaceUID, EndedAt: p.seen.EndedAt, EndUnseen: p.seen.Presence == podstate.Vanished,
		Interrupted: p.seen.WasInterrupted(), Gone: p.seen.IsGone(), SawAll: p.sawAll, Waiting: p.seen.Waiting,
	}
	var size int64
	for i, a := range p.attempts {
		d.Logs = append(d.Logs, a.describe(contents[i], p.reported(a)))
		size += contents[i].Text
	}
	err := p.deliver(ctx, d, contents)
	if errors.Is(err, errDamaged) || errors.Is(err, spool.ErrChanged) {
		for _, a := range p.attempts {
			a.text.DropDamaged()
			a.unsaved = true
		}
	}
	if err == nil {
		p.agent.metrics.sent.Inc()
		p.log.Debug("handed a pod to the archiver", "bytes", size)
	}
	return err
}

// deliver sends only the rest to an archiver that has an interim copy, unless that cannot go on with it.
func (p *pod) deliver(ctx context.Context, d *delivery.Delivery, contents []spool.Content) error {
	to, err := p.agent.archivers.pickUnless(p.interim.holder)
	if err != nil {
		return err
	}
	if to.ca == p.interim.holder && !slices.ContainsFunc(p.contents(), hasLoss) {
		rest, texts := p.restOf(d, contents)
		err := to.deliver(ctx, rest, texts)
		if !errors.Is(err, errOutOfStep) {
			return err
		}
		p.interim.forget()
	}
	var texts []text
	for _, content := range contents {
		texts = append(texts, textOf(content))
	}
	return to.deliver(ctx, d, texts)
}

// contents returns what the spool has of each attempt. A cut after this fails the delivery.
func (p *pod) contents() (contents []spool.Content) {
	for _, a := range p.attempts {
		contents = append(contents, a.text.Content())
	}
	return contents
}

// reported is what the statuses have said of an attempt. It knows nothing of one whose name a later one has taken.
func (p *pod) reported(a *attempt) podstate.Attempt {
	isLater := func(other *attempt) bool { return other.Restart == a.Restart && other.Number > a.Number }
	if slices.ContainsFunc(p.attemptsOf(a.Container), isLater) {
		return podstate.Attempt{}
	}
	return p.seen.Containers.Container(a.Container).Attempt(a.Restart)
}
