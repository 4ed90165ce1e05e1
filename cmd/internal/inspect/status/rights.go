package status

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

const rightsFix = "upgrade the chart, or add those verbs to the ClusterRole podlapse-reaper"

// reaperRights asks the API server what the reaper may do, which the caller's own rights do not show.
type reaperRights struct {
	client           *kube.Client
	installNamespace string
	// known is false if the caller may not ask, or the reaper runs as another account.
	known bool
	err   error
	// mu is for mayFollow and isRefused, which several namespaces call at once.
	mu sync.Mutex
	// readable remembers the answers of mayFollow.
	readable map[stamp.Kind]bool
}

func (i *Inspector) reviewRights(ctx context.Context) *reaperRights {
	r := &reaperRights{client: i.Client, installNamespace: i.InstallNamespace, readable: map[stamp.Kind]bool{}}
	// An account that may not even delete pods is not the one that the reaper runs as.
	missing := r.missing(ctx, owners.Pod, "delete")
	r.known = len(missing) == 0 && r.err == nil
	return r
}

// missing returns those of verbs that the reaper is known to lack on a kind that the cluster serves.
func (r *reaperRights) missing(ctx context.Context, kind stamp.Kind, verbs ...string) (refused []string) {
	resource, err := r.client.Resource(ctx, kind)
	if kube.Classify(err) == kube.NotServed {
		return nil
	}
	if err != nil {
		r.err = err
		return nil
	}
	for _, verb := range verbs {
		allowed, err := r.client.AccountMay(ctx, r.installNamespace, "podlapse-reaper", verb, resource)
		if err != nil {
			r.err = err
			return nil
		}
		if !allowed {
			refused = append(refused, verb)
		}
	}
	return refused
}

// mayFollow reports whether the reaper can follow a chain of owners through a kind, as far as is known.
func (r *reaperRights) mayFollow(ctx context.Context, kind stamp.Kind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	readable, asked := r.readable[kind]
	if !asked {
		readable = !r.known || len(r.missing(ctx, kind, "get")) == 0
		r.readable[kind] = readable
	}
	return readable
}

// isRefused reports whether mayFollow has said no to a kind.
func (r *reaperRights) isRefused(kind stamp.Kind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	readable, asked := r.readable[kind]
	return asked && !readable
}

// checkRights names the rights that the reaper lacks. That it could not ask is news only where something is amiss.
func (i *Inspector) checkRights(ctx context.Context, amiss bool) []Check {
	var checks []Check
	if i.rights.known {
		checks = append(i.checkNamespaceRights(ctx), i.checkOwnerRights(ctx)...)
	}
	if i.rights.err != nil && amiss {
		checks = append(checks, couldNotCheck("reaper-rights", i.rights.err))
	}
	return checks
}

func (i *Inspector) checkNamespaceRights(ctx context.Context) []Check {
	check := Check{Name: "brake", Fix: rightsFix}
	switch {
	case len(i.rights.missing(ctx, kube.Namespace, "list", "watch")) > 0:
		check.State = Failed
		check.Message = "the reaper may not list and watch namespaces, so it deletes nothing"
	case len(i.rights.missing(ctx, kube.Namespace, "get")) > 0:
		// The install may be older than this program, and then does without.
		check.State = Warning
		check.Message = "the reaper may not get namespaces, without which a reaper of this release deletes nothing"
	default:
		return nil
	}
	return []Check{check}
}

func (i *Inspector) checkOwnerRights(ctx context.Context) (checks []Check) {
	for _, kind := range i.Client.Rules().Kinds() {
		verbs := []string{"get", "list", "watch"}
		if i.Runs && i.Client.Rules().Rule(kind).IsRun() {
			verbs = append(verbs, "delete")
		}
		missing := i.rights.missing(ctx, kind, verbs...)
		if len(missing) == 0 {
			continue
		}
		checks = append(checks, Check{
			Name: "reaper-rights", State: Warning, Fix: rightsFix,
			Message: fmt.Sprintf("the reaper may not %s the kind %s, so it keeps what depends on that, whatever plan shows you",
				strings.Join(missing, ", "), kind),
		})
	}
	return checks
}
