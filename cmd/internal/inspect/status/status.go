// Package status checks an install from the outside. The webhook fails open,
// so nothing else would show that it is down.
package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
)

// DefaultGrace covers a change of leader and a short backlog.
var DefaultGrace = stamp.After(2 * time.Minute)

// Inspector reads with the caller's rights, and changes nothing.
type Inspector struct {
	Client *kube.Client
	// Stamper tells which namespaces have opted in, and needs no Lookup.
	Stamper          *webhook.Stamper
	InstallNamespace string
	// Namespace is empty for the whole cluster.
	Namespace string
	// Grace is how long past its deadline a pod may stay before it is overdue.
	Grace stamp.Duration
	// Runs covers the runs too.
	Runs bool
	// SettingsUnread has a warning if the install's published settings could not be read.
	SettingsUnread []string
	// Archive connects to the archiver.
	Archive func() (api.Reader, error)

	rights *reaperRights
	// archiveAsked is set once a stamp has been seen to ask for the archive.
	archiveAsked atomic.Bool
}

// State is the result of a check. Only Failed makes an install unhealthy.
type State string

// The states.
const (
	OK      State = "ok"
	Warning State = "warning"
	Unknown State = "unknown"
	Failed  State = "failed"
)

// Check is one finding, on the install or on a namespace.
type Check struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	State     State  `json:"state"`
	Message   string `json:"message"`
	Fix       string `json:"fix,omitempty"`

	// A check on a namespace has these, so that Lines can sum it up with those on others.
	subject subject
	count   int
}

// Report is all that Inspect found.
type Report struct {
	Healthy    bool         `json:"healthy"`
	Checks     []Check      `json:"checks"`
	Namespaces []*Namespace `json:"namespaces"`
}

// Inspect fails if the API server gives no answer, or hides which namespaces have opted in.
func (i *Inspector) Inspect(ctx context.Context) (*Report, error) {
	reg := i.readRegistration(ctx)
	if reg.err != nil && !kube.Answered(reg.err) {
		return nil, fmt.Errorf("reach the API server: %w", reg.err)
	}
	i.Stamper.Excluded = append(i.Stamper.Excluded, reg.excluded...)
	namespaces, err := i.optedIn(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{Namespaces: namespaces, Checks: []Check{
		i.checkWebhook(ctx, reg, namespaces), i.checkReaper(ctx, reg), i.checkCertificate(ctx, reg),
	}}
	for _, warning := range i.SettingsUnread {
		report.Checks = append(report.Checks, Check{Name: "settings", State: Unknown, Message: warning})
	}
	report.Checks = append(report.Checks, i.checkEdits(ctx)...)
	if len(namespaces) == 0 {
		report.Checks = append(report.Checks, i.noOptIn())
	}
	report.Checks = append(report.Checks, i.checkBrake(ctx, namespaces)...)
	i.rights = i.reviewRights(ctx)
	report.Checks = append(report.Checks, i.checkPods(ctx, namespaces)...)
	report.Checks = append(report.Checks, i.checkOptedOut(ctx, namespaces)...)
	report.Checks = append(report.Checks, i.checkOutlived(ctx)...)
	report.Checks = append(report.Checks, i.checkArchiver(ctx, reg)...)
	report.Checks = append(report.Checks, i.checkCopies(ctx)...)
	if i.Runs {
		report.Checks = append(report.Checks, i.checkRuns(ctx, namespaces)...)
	}
	report.Checks = append(report.Checks, i.checkRights(ctx, report.Count(Failed) > 0)...)
	report.Healthy = report.Count(Failed) == 0
	return report, ctx.Err()
}

func (i *Inspector) optedIn(ctx context.Context) ([]*Namespace, error) {
	modes, err := evaluate.NewCluster(i.Client, i.Namespace).OptedIn(ctx, i.Stamper)
	if err != nil && i.Namespace == "" {
		err = fmt.Errorf("%w; to check just one, name it with -n", err)
	}
	namespaces := []*Namespace{}
	for _, name := range slices.Sorted(maps.Keys(modes)) {
		namespaces = append(namespaces, &Namespace{Name: name, DryRun: modes[name] == stamp.ModeDryRun, mode: modes[name]})
	}
	return namespaces, err
}

func (i *Inspector) noOptIn() Check {
	message, name := "no namespace has opted in", "NAME"
	if i.Namespace != "" {
		message = "namespace " + i.Namespace + " has not opted in, or is excluded"
		name = i.Namespace
	}
	return Check{
		Name:    "opt-in",
		State:   Warning,
		Message: message,
		Fix:     fmt.Sprintf(`run "kubectl label namespace %s %s=true"`, name, stamp.EnabledLabel),
	}
}

// Count returns how many checks have a state.
func (r *Report) Count(state State) (n int) {
	for _, c := range r.Checks {
		if c.State == state {
			n++
		}
	}
	return n
}

func couldNotCheck(name string, err error) Check {
	return Check{Name: name, State: Unknown, Message: "could not check: " + err.Error()}
}
