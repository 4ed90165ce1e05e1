package ui

import (
	"maps"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// link is an address on these pages. Its path is escaped.
type link struct {
	path  string
	query url.Values
}

func (l link) String() string {
	if len(l.query) == 0 {
		return l.path
	}
	return l.path + "?" + l.query.Encode()
}

// With sets a parameter, or removes it for an empty value.
func (l link) With(parameter, value string) link {
	query := url.Values{}
	maps.Copy(query, l.query)
	query.Del(parameter)
	if value != "" {
		query.Set(parameter, value)
	}
	return link{l.path, query}
}

func (l link) withNumber(parameter string, n int) link { return l.With(parameter, strconv.Itoa(n)) }

// Parameters are for a form that leads to the link.
func (l link) Parameters() url.Values { return l.query }

// Get returns a parameter's value.
func (l link) Get(parameter string) string { return l.query.Get(parameter) }

func (l link) child(name string) link { return link{l.path + "/" + url.PathEscape(name), l.query} }

func namespaceLink(namespace string) link { return link{path: "/ns"}.child(namespace) }

// objectLink names a kind's group only where the kind alone would mean another.
func objectLink(rules *owners.Table, namespace string, ref stamp.Ref) link {
	kind := ref.Kind.GroupKind().Kind
	if rules.Rule(ref.Kind) != nil && finder.KindOf(kind, rules) != ref.Kind {
		kind = string(ref.Kind)
	}
	target := namespaceLink(namespace).child(strings.ToLower(kind)).child(ref.Name)
	if ref.Kind == owners.Pod || rules.Rule(ref.Kind).IsRun() {
		return target.With("uid", string(ref.UID))
	}
	return target
}

func podLink(namespace, name string, uid types.UID) link {
	return namespaceLink(namespace).child("pod").child(name).With("uid", string(uid))
}

// allRuns is the view of a name that runs or pods take one after the other. Without it, the name means the newest of them.
const allRuns = "runs"

// workloadLink takes a name as a report gives it.
func workloadLink(rules *owners.Table, namespace, workload string) link {
	typed, name, _ := strings.Cut(workload, "/")
	target := namespaceLink(namespace).child(strings.ToLower(typed)).child(name)
	kind := finder.KindOf(typed, rules)
	if archive.ValidName(name) && (kind == owners.Pod || rules.Rule(kind).IsRun()) {
		return target.With("view", allRuns)
	}
	return target
}

// inPeriodOf gives a link the period of another.
func (l link) inPeriodOf(other link) link {
	return l.With("since", other.Get("since")).With("until", other.Get("until"))
}

// choice is one link among several, of which one is the present page.
type choice struct {
	Text    string
	Link    link
	Current bool
	// Failed marks a container or an attempt.
	Failed bool
}
