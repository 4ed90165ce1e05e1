package explain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

// State is how a pod's stamp stands with what it would get today.
type State string

// The states.
const (
	Same    State = "same"
	Differs State = "differs"
	Unknown State = "unknown"
)

// Today compares the pod's stamp with a new one.
type Today struct {
	State State `json:"state"`
	// ResolvedBy is "webhook" or "local", and empty if State is Unknown.
	ResolvedBy  string   `json:"resolvedBy,omitempty"`
	Differences []string `json:"differences,omitempty"`
	// Caveat says what the answer may lack, or why there is none.
	Caveat string `json:"caveat,omitempty"`
}

// resolved holds both ways to today's stamp, each with its error.
type resolved struct {
	// served is the webhook's answer. It is nil if the pod would have no stamp.
	served   *stamp.Stamp
	serveErr error
	// local takes the namespace to have opted in.
	local    policy.Resolution
	localErr error
	// lacksProfile says that localErr is for want of the install's profiles.
	lacksProfile bool
	// namespace is nil if it cannot be read.
	namespace *metav1.ObjectMeta
}

func (s *subject) resolve(ctx context.Context) (r resolved) {
	r.served, r.serveErr = s.askWebhook(ctx)
	if s.kind != owners.Pod {
		r.localErr = errors.New("only the webhook knows whether runs are stamped at all")
		return r
	}
	namespace, unread := s.namespace(ctx)
	if unread != nil {
		r.localErr = unread
		return r
	}
	stamper := *s.Stamper
	stamper.Lookup = s.Source
	r.namespace = namespace
	r.localErr = stamper.Resolver.UntoldProfile(namespace)
	r.lacksProfile = r.localErr != nil
	if r.lacksProfile {
		return r
	}
	r.local, r.localErr = stamper.Resolve(ctx, s.kind, s.object, namespace)
	return r
}

var errPreview = errors.New("a preview asks no webhook")

// askWebhook returns the stamp that the webhook would give, by a dry run. It is nil for none.
func (s *subject) askWebhook(ctx context.Context) (*stamp.Stamp, error) {
	cluster, isCluster := s.Source.(*Cluster)
	if !isCluster || s.IsPreview() {
		return nil, errPreview
	}
	before := kube.StampedOf(s.kind, s.object)
	if before.Label == stamp.ReapRefresh {
		return nil, errors.New("an earlier request for a new stamp is still unanswered")
	}
	after, err := cluster.client.Restamp(ctx, before, true)
	switch noun := strings.ToLower(s.kind.GroupKind().Kind); {
	case kube.Classify(err) == kube.Forbidden:
		return nil, fmt.Errorf("you may not patch the %s, even in a dry run", noun)
	case errors.Is(err, kube.ErrNoWebhook):
		return nil, errors.New("no podlapse webhook answered")
	case err != nil:
		return nil, err
	case after == nil:
		return nil, fmt.Errorf("the %s is terminating or gone", noun)
	}
	fresh, err := stamp.Read(s.kind, after)
	if errors.Is(err, stamp.ErrUnstamped) {
		return nil, nil
	}
	return fresh, err
}

func (s *subject) compare(r resolved) Today {
	if s.IsPreview() {
		return Today{State: Unknown, Caveat: errPreview.Error()}
	}
	if s.kind == owners.Pod && s.stamp != nil && s.stamp.Owner.Exists() && stamp.OwnerOf(s.object.GetOwnerReferences()) == nil {
		const caveat = "its owner has gone, so it keeps the settings that came from there, also in a restamp"
		return Today{State: Same, ResolvedBy: "local", Caveat: caveat}
	}
	today, fresh := Today{State: Same, ResolvedBy: "webhook"}, r.served
	switch {
	case r.serveErr != nil && r.localErr != nil:
		return Today{State: Unknown, Caveat: fmt.Sprintf("%v; %v", r.serveErr, r.localErr)}
	case r.serveErr != nil:
		today.ResolvedBy = "local"
		today.Caveat = r.serveErr.Error()
		if s.Stamper.Mode(r.namespace) != stamp.ModeOff {
			fresh = r.local.Stamp
		}
	}
	today.Differences = s.differences(fresh)
	if len(today.Differences) > 0 {
		today.State = Differs
	}
	return today
}

func (s *subject) differences(fresh *stamp.Stamp) []string {
	key, _ := stamp.MarksOf(s.kind)
	_, annotated := s.object.GetAnnotations()[key]
	switch {
	case fresh != nil && s.stamp != nil:
		return evaluate.Differences(s.stamp, fresh)
	case fresh != nil:
		return []string{"it would get a stamp"}
	case annotated && s.kind != owners.Pod:
		return []string{"it would lose its stamp"}
	case annotated:
		return []string{"it would lose its stamp: " + string(evaluate.OptedOut)}
	}
	return nil
}

func (s *subject) whyUnstamped(r resolved) string {
	name := s.object.GetNamespace()
	optIn := fmt.Sprintf(`run "kubectl label --overwrite namespace %s %s=true"`, name, stamp.EnabledLabel)
	excluded := fmt.Sprintf("no stamp: namespace %s is excluded, so podlapse always leaves it alone", name)
	missed := "no stamp: it predates the opt-in, or was created while the webhook was down; "
	restamp := fmt.Sprintf(`wait for the webhook to stamp it, or run "podlapse restamp -n %s --stale --confirm"`, name)
	switch {
	case r.served != nil:
		return missed + restamp
	case s.Stamper.Mode(&metav1.ObjectMeta{Name: name, Labels: map[string]string{stamp.EnabledLabel: "true"}}) == stamp.ModeOff:
		return excluded
	case r.namespace == nil && r.serveErr == nil:
		return fmt.Sprintf("no stamp: namespace %s has not opted in, or is excluded; %s", name, optIn)
	case r.namespace == nil:
		return fmt.Sprintf("no stamp: namespace %s, which you cannot read, has not opted in, or did so after the pod was created", name)
	}
	switch mode, err := stamp.ModeOf(r.namespace.Labels); {
	case err != nil:
		return "no stamp: on its namespace, " + err.Error()
	case mode == stamp.ModeOff:
		return fmt.Sprintf("no stamp: namespace %s has not opted in; %s", name, optIn)
	case r.serveErr == nil:
		return excluded
	}
	return missed + `check "podlapse status", then ` + restamp
}
