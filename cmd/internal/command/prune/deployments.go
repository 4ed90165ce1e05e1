package prune

import (
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const (
	replicationController stamp.Kind = "ReplicationController"
	deploymentConfig      stamp.Kind = "DeploymentConfig.apps.openshift.io"

	revisionAnnotation = "deployment.kubernetes.io/revision"
	phaseAnnotation    = "openshift.io/deployment.phase"
	configAnnotation   = "openshift.io/deployment-config.name"
	versionAnnotation  = "openshift.io/deployment-config.latest-version"
)

// revisions collects old revisions. Those of one owner are listed together, so
// it need only remember the last owner that it read.
type revisions struct {
	*Pruner
	source     *evaluate.Cluster
	selection  *Selection
	candidates []candidate

	lastRef       stamp.Ref
	lastNamespace string
	lastOwner     runtime.Object
	lastErr       error
}

// Deployments selects the old revisions of Deployments and DeploymentConfigs.
func (p *Pruner) Deployments(ctx context.Context) (*Selection, error) {
	r := &revisions{Pruner: p, source: p.newSource(), selection: p.newSelection("revision")}
	err := each(ctx, p, kube.Query{Kind: owners.ReplicaSet, LabelSelector: p.Selector}, func(set *appsv1.ReplicaSet) error {
		r.addReplicaSet(ctx, set)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	err = each(ctx, p, kube.Query{Kind: replicationController, LabelSelector: p.Selector}, func(rc *corev1.ReplicationController) error {
		r.addController(ctx, rc)
		return ctx.Err()
	})
	if kube.Classify(err) == kube.Forbidden {
		r.selection.warnings["warning: left out, since you may not list them"] = []string{"ReplicationControllers"}
	} else if err != nil {
		return nil, err
	}
	candidates, err := p.withoutObjections(ctx, r.source, r.selection, r.candidates)
	if err != nil {
		return nil, err
	}
	r.selection.items, r.selection.orphans = p.Keep.choose(candidates, r.selection.now)
	r.selection.sort()
	return r.selection, nil
}

func empty(wanted *int32, present int32) bool { return wanted != nil && *wanted == 0 && present == 0 }

// addReplicaSet leaves out those of other controllers, whose current one it cannot tell.
func (r *revisions) addReplicaSet(ctx context.Context, set *appsv1.ReplicaSet) {
	ref := stamp.RefTo(stamp.OwnerOf(set.OwnerReferences))
	if !empty(set.Spec.Replicas, set.Status.Replicas) || ref.Exists() && ref.Kind != owners.Deployment {
		return
	}
	owner, err := r.owner(ctx, set.Namespace, ref)
	if deployment, ok := owner.(*appsv1.Deployment); ok && err == nil && isCurrent(set, deployment) {
		return
	}
	c := newCandidate(owners.ReplicaSet, set, ownership{}, false)
	c.podSelector = selectorText(set.Spec.Selector)
	r.add(c, set, ref.Kind, err)
}

// isCurrent accepts either sign, since the revision lags behind a new template.
func isCurrent(set *appsv1.ReplicaSet, deployment *appsv1.Deployment) bool {
	own, ownErr := strconv.ParseInt(set.Annotations[revisionAnnotation], 10, 64)
	latest, latestErr := strconv.ParseInt(deployment.Annotations[revisionAnnotation], 10, 64)
	if ownErr == nil && latestErr == nil && own >= latest {
		return true
	}
	have, want := set.Spec.Template.DeepCopy(), deployment.Spec.Template.DeepCopy()
	delete(have.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(want.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(have, want)
}

func (r *revisions) addController(ctx context.Context, rc *corev1.ReplicationController) {
	phase, ref := rc.Annotations[phaseAnnotation], stamp.RefTo(stamp.OwnerOf(rc.OwnerReferences))
	if !empty(rc.Spec.Replicas, rc.Status.Replicas) || phase != "Complete" && phase != "Failed" ||
		ref.Exists() && ref.Kind != deploymentConfig {
		return
	}
	if name := rc.Annotations[configAnnotation]; !ref.Exists() && name != "" {
		ref = stamp.Ref{Kind: deploymentConfig, Name: name}
	}
	c := newCandidate(replicationController, rc, ownership{}, phase == "Failed")
	c.podSelector = labels.Set(rc.Spec.Selector).String()
	owner, err := r.owner(ctx, rc.Namespace, ref)
	if config, ok := owner.(*unstructured.Unstructured); ok && err == nil {
		latest, known, _ := unstructured.NestedInt64(config.Object, "status", "latestVersion")
		if own, err := strconv.ParseInt(rc.Annotations[versionAnnotation], 10, 64); known && err == nil && own >= latest {
			return
		}
		c.group = config.GetUID()
		c.Owner = ref.String()
	}
	r.add(c, rc, ref.Kind, err)
}

func (r *revisions) add(c candidate, revision kube.Object, ownerKind stamp.Kind, ownerErr error) {
	r.selection.examined++
	var o ownership
	switch tool := r.Client.Rules().ManagedBy(c.Kind, c.Namespace, revision); {
	case tool != "":
		o.keepReason = tool + " manages it, and would create it again"
	case errors.Is(ownerErr, errOwnerGone):
		o = ownerGone(revision)
	case kube.Classify(ownerErr) == kube.Forbidden:
		o = unreadable(ownerKind, errors.New("you may not read it"))
	case ownerErr != nil:
		o = unreadable(ownerKind, ownerErr)
	}
	if o.keepReason != "" {
		r.selection.keepBecause(o.keepReason, c.Namespace, c.Name)
		return
	}
	c.Orphan = o.orphan
	r.source.Learn(c.Kind, revision)
	r.candidates = append(r.candidates, c)
}

var errOwnerGone = errors.New("the owner is gone")

// owner gives errOwnerGone for no owner too. A reference with no UID, which
// comes from an annotation, matches by name.
func (r *revisions) owner(ctx context.Context, namespace string, ref stamp.Ref) (runtime.Object, error) {
	switch {
	case !ref.Exists():
		return nil, errOwnerGone
	case ref == r.lastRef && namespace == r.lastNamespace:
	default:
		r.lastOwner, r.lastErr = r.Client.Owner(ctx, namespace, ref, "", kube.Whole)
		failure := kube.Classify(r.lastErr)
		if failure == kube.Absent || failure == kube.NotServed && ref.UID == "" {
			r.lastErr = errOwnerGone
		}
	}
	r.lastRef = ref
	r.lastNamespace = namespace
	return r.lastOwner, r.lastErr
}
