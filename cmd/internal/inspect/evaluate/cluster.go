package evaluate

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
	"podlapse.io/podlapse/reaper/facts"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/reaper/verdict"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/lookup"
	"podlapse.io/podlapse/webhook/policy"
)

var errNotYours = errors.New("you may not read it, though podlapse may")

// Cluster is a Source that reads each object once, with the caller's rights. It
// is not safe for concurrent use.
type Cluster struct {
	client     *kube.Client
	namespace  string
	namespaces map[string]*metav1.ObjectMeta
	owners     map[ownerID]ownerFacts
	reads      map[stamp.Kind]int
	// listed has the kinds of which owners has all that there were.
	listed sets.Set[stamp.Kind]
	// refused holds the kinds that cannot be read in a namespace.
	refused map[kindIn]error
	runs    clusterRuns
	// deleting is as in an Evaluator.
	deleting bool
	// These are nil until they are needed.
	holds                        *listedHolds
	ignoresRunHolds, uninstalled *bool
	resolver                     *policy.Resolver
	progress                     *WebhookProgress
	copies                       *CopyProgress
	resources                    map[stamp.Kind]schema.GroupResource
	// webhookReads remembers the answers of webhookMayRead.
	webhookReads map[stamp.Kind]bool
	// survey is nil until it is started.
	survey *clusterSurvey
}

type ownerID struct {
	namespace string
	stamp.Ref
}

type kindIn struct {
	namespace string
	kind      stamp.Kind
}

// ownerFacts is all that a verdict needs of an owner. settings is nil if it is gone.
type ownerFacts struct {
	settings *webhook.Owner
	status   facts.OwnerStatus
	cleanup  *cleanup
	// ongoing is nil but for a scheduler, or a run that has not finished.
	ongoing *stuck.Owner
}

func factsOf(rule *owners.Rule, owner kube.Object) ownerFacts {
	known := ownerFacts{settings: lookup.TrimOwner(owner), status: facts.StatusOf(rule, owner), cleanup: cleanupOf(owner)}
	isUnfinishedRun := rule.IsRun() && !known.status.State.Finished()
	if isUnfinishedRun || rule.Schedules() {
		known.ongoing = stuck.OwnerOf(owner, !rule.IsRun())
	}
	return known
}

// NewCluster reads within namespace, or within all if that is empty.
func NewCluster(client *kube.Client, namespace string) *Cluster {
	return &Cluster{
		client: client, namespace: namespace, namespaces: map[string]*metav1.ObjectMeta{},
		owners: map[ownerID]ownerFacts{}, reads: map[stamp.Kind]int{}, listed: sets.New[stamp.Kind](), refused: map[kindIn]error{},
		resources: map[stamp.Kind]schema.GroupResource{}, webhookReads: map[stamp.Kind]bool{},
		runs: clusterRuns{
			reader:     facts.NewReader(client, client.Rules()),
			dependents: map[string]*verdict.Dependents{},
		},
	}
}

// OneByOne turns the lists off, for a Cluster that lives only a moment. It returns c.
func (c *Cluster) OneByOne() *Cluster {
	c.reads = nil
	return c
}

// ForDeleting makes c the source of a caller who deletes by its verdicts. It returns c.
func (c *Cluster) ForDeleting() *Cluster {
	c.deleting = true
	return c
}

// WithRights has c follow a chain only through the kinds that another account may read. It returns c.
func (c *Cluster) WithRights(mayRead func(context.Context, stamp.Kind) bool) *Cluster {
	c.runs.reader.MayRead = mayRead
	return c
}

func (c *Cluster) countRead(kind stamp.Kind) {
	if c.reads != nil {
		c.reads[kind]++
	}
}

// worthListing is true after one of each kind's reads.
func (c *Cluster) worthListing(kind stamp.Kind) bool { return c.reads[kind] == facts.ReadsBeforeList }

// Evaluator returns an empty Evaluator whose Source is c.
func (c *Cluster) Evaluator() *Evaluator {
	return &Evaluator{Rules: c.client.Rules(), Source: c, Deleting: c.deleting}
}

// Visitor takes a whole pod or run.
type Visitor func(context.Context, stamp.Kind, kube.Object) error

// EachPod visits the pods in scope, page by page. Each is a *corev1.Pod.
func (c *Cluster) EachPod(ctx context.Context, visit Visitor) error {
	return c.eachPod(ctx, "", visit)
}

func (c *Cluster) eachPod(ctx context.Context, fieldSelector string, visit Visitor) error {
	if c.survey != nil {
		c.survey.hasPods = true
	}
	q := kube.Query{Kind: owners.Pod, Form: kube.Whole, Namespace: c.namespace, FieldSelector: fieldSelector}
	return kube.Each(ctx, c.client, q, func(pod *corev1.Pod) error {
		if c.survey != nil {
			c.survey.AddPod(pod)
		}
		return visit(ctx, owners.Pod, pod)
	})
}

// Get reads one pod or run, for a caller who may get its kind or may only list it.
func (c *Cluster) Get(ctx context.Context, kind stamp.Kind, name string) (kube.Object, error) {
	q := kube.Query{Kind: kind, Form: kube.Whole, Namespace: c.namespace}
	object, err := c.client.Get(ctx, q, name)
	if kube.Classify(err) != kube.Forbidden {
		return object, err
	}
	var found kube.Object
	err = c.client.List(ctx, q.Named(name), func(listed kube.Object) error {
		found = listed
		return nil
	})
	if err == nil && found == nil {
		return nil, apierrors.NewNotFound(c.client.Rules().Rule(kind).Resource(), name)
	}
	return found, err
}

// Namespace implements webhook.Lookup.
func (c *Cluster) Namespace(ctx context.Context, name string, _ bool) (*metav1.ObjectMeta, error) {
	if namespace, ok := c.namespaces[name]; ok {
		return namespace, nil
	}
	if err := c.refused[kindIn{name, kube.Namespace}]; err != nil {
		return nil, err
	}
	c.countRead(kube.Namespace)
	if c.worthListing(kube.Namespace) {
		_ = kube.Each(ctx, c.client, kube.Query{Kind: kube.Namespace}, func(namespace metav1.Object) error { // It only saves requests.
			c.namespaces[namespace.GetName()] = lookup.TrimNamespace(namespace)
			return nil
		})
	}
	namespace, err := lookup.Namespace(ctx, c.client, name)
	if err == nil {
		c.namespaces[name] = namespace
	} else {
		c.refused[kindIn{name, kube.Namespace}] = err
	}
	return namespace, err
}

// Owner implements webhook.Lookup.
func (c *Cluster) Owner(ctx context.Context, namespace string, ref *metav1.OwnerReference) (*webhook.Owner, error) {
	if !c.deleting && !c.webhookMayRead(ctx, stamp.RefTo(ref).Kind) {
		return nil, webhook.ErrOwnerForbidden
	}
	known, err := c.facts(ctx, namespace, stamp.RefTo(ref))
	switch {
	case kube.Classify(err) == kube.NotServed, err == nil && known.settings == nil:
		return nil, webhook.ErrOwnerGone
	case errors.Is(err, errNotYours) && c.client.Rules().Rule(stamp.RefTo(ref).Kind) == nil:
		return nil, webhook.ErrOwnerForbidden
	default:
		return known.settings, err
	}
}

// webhookMayRead lets a preview end a chain where the webhook would. The chart grants the kinds that have a rule.
func (c *Cluster) webhookMayRead(ctx context.Context, kind stamp.Kind) bool {
	install := c.client.Install()
	if c.client.Rules().Rule(kind) != nil || !install.Published {
		return true
	}
	if _, asked := c.webhookReads[kind]; !asked {
		// Few may ask, and few grant more than the chart does.
		c.webhookReads[kind], _ = c.client.AccountMay(ctx, install.Namespace, "podlapse-webhook", "get", c.resourceOf(ctx, kind))
	}
	return c.webhookReads[kind]
}

// Status implements Source.
func (c *Cluster) Status(ctx context.Context, namespace string, ref stamp.Ref) (facts.OwnerStatus, error) {
	known, err := c.facts(ctx, namespace, ref)
	return known.status, err
}

func (c *Cluster) facts(ctx context.Context, namespace string, ref stamp.Ref) (ownerFacts, error) {
	id := ownerID{namespace, ref}
	if known, ok := c.owners[id]; ok {
		return known, nil
	}
	c.countRead(ref.Kind)
	if c.worthListing(ref.Kind) {
		c.list(ctx, ref.Kind)
	}
	if known, ok := c.owners[id]; ok {
		return known, nil
	}
	if err := c.refused[kindIn{namespace, ref.Kind}]; err != nil {
		return ownerFacts{}, err
	}
	object, err := c.client.Owner(ctx, namespace, ref, "", c.formOf(ref.Kind))
	switch {
	case err == nil:
		c.owners[id] = factsOf(c.client.Rules().Rule(ref.Kind), object)
	case kube.Classify(err) == kube.Absent:
		c.owners[id] = ownerFacts{status: facts.Gone}
		err = nil
	case kube.Classify(err) == kube.Forbidden:
		err = errNotYours
		c.refused[kindIn{namespace, ref.Kind}] = err
	case kube.Classify(err) == kube.NotServed:
		c.refused[kindIn{namespace, ref.Kind}] = err
	}
	return c.owners[id], err
}

// list only saves requests: an owner that it misses, or fails on, is read by itself.
func (c *Cluster) list(ctx context.Context, kind stamp.Kind) {
	q := kube.Query{Kind: kind, Form: c.formOf(kind), Namespace: c.namespace}
	err := kube.Each(ctx, c.client, q, func(owner kube.Object) error {
		c.Learn(kind, owner)
		return nil
	})
	if err == nil {
		c.listed.Insert(kind)
	}
}

// Learn saves the read of an owner that the caller has at hand.
func (c *Cluster) Learn(kind stamp.Kind, owner kube.Object) {
	id := ownerID{owner.GetNamespace(), stamp.Ref{Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}}
	c.owners[id] = factsOf(c.client.Rules().Rule(kind), owner)
}

func (c *Cluster) formOf(kind stamp.Kind) kube.Form {
	if lookup.NeedsSpec(kind) || kind == owners.CronJob || kind == cronWorkflow {
		return kube.Whole
	}
	return kube.StatusForm(c.client.Rules(), kind)
}
