package ui

import (
	"cmp"
	"context"
	"html/template"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// visit is one request for a page.
type visit struct {
	*Pages
	ctx       context.Context
	templates *template.Template
	here      link
	// namespace is empty on the first page. kind and name are as typed.
	namespace, kind, name string
	finder                *finder.Finder
	warnings              *warnings
	now                   time.Time
}

func (p *Pages) newVisit(r *http.Request, templates *template.Template) *visit {
	v := &visit{
		Pages: p, ctx: r.Context(), templates: templates, here: link{r.URL.EscapedPath(), r.URL.Query()},
		namespace: r.PathValue("namespace"), kind: r.PathValue("kind"), name: r.PathValue("name"), warnings: &warnings{}, now: time.Now(),
	}
	connect := sync.OnceValues(func() (api.Reader, error) { return p.Archive(r) })
	v.finder = &finder.Finder{
		Archive: connect, Namespace: v.namespace, WithExpiry: true, Tell: v.warnings.addNotice,
		Rules: p.Rules, NodePatience: nodeTime, MaxKinds: maxKinds,
	}
	if p.Cluster != nil {
		v.finder.Client = finder.Cluster{Client: p.Cluster.Client}
		v.now = p.Cluster.Client.Now()
	}
	return v
}

func (v *visit) explainer() *explain.Explainer {
	explainer := &explain.Explainer{Finder: v.finder}
	if v.Cluster != nil {
		explainer.Source = explain.NewCluster(v.Cluster.Client, v.namespace)
	}
	return explainer
}

func (v *visit) checkNamespace() error {
	if v.namespace != "" && len(validation.IsDNS1123Label(v.namespace)) > 0 {
		return mistakef("%s cannot be the name of a namespace", stamp.Quote(v.namespace))
	}
	return nil
}

// object shows a pod, a run or a workload.
func (v *visit) object() (view, error) {
	ref := stamp.Ref{Kind: finder.KindOf(v.kind, v.Rules), Name: v.name, UID: types.UID(v.parameter("uid"))}
	switch {
	case !archive.ValidName(ref.Name), v.parameter("view") == allRuns:
		// A report gives names such as backup-* to the runs that have no owner.
		return v.workload(ref)
	case ref.Kind == owners.Pod:
		return v.pod(ref)
	case v.Rules.Rule(ref.Kind).IsRun():
		return v.run(ref)
	}
	return v.workload(ref)
}

func (v *visit) parameter(name string) string { return strings.TrimSpace(v.here.query.Get(name)) }

// number is zero if the parameter is missing.
func (v *visit) number(name string) (int, error) { return numberIn(name, v.parameter(name)) }

func numberIn(name, typed string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(typed, "0"))
	if err != nil || n < 0 || n > math.MaxInt32/2 {
		return 0, mistakef("%s: %s is not a number that fits here", name, stamp.Quote(typed))
	}
	return n, nil
}

func toNamespace(w http.ResponseWriter, r *http.Request) {
	target := "/"
	if name := strings.TrimSpace(r.URL.Query().Get("name")); name != "" {
		target = "/ns/" + url.PathEscape(strings.ToLower(name))
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// warnings collects what a page may lack, each line once.
type warnings struct {
	mu    sync.Mutex
	lines []string
}

// addNotice leaves out the notices that point to a command's flags.
func (w *warnings) addNotice(notice finder.Notice) {
	if notice.IsWarning {
		w.add(notice.Text)
	}
}

func (w *warnings) add(lines ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range lines {
		if line != "" && !slices.Contains(w.lines, line) {
			w.lines = append(w.lines, line)
		}
	}
}
