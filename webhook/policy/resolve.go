package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// maxAboveEntry is the longest kind, group and name that the API server stores.
const maxAboveEntry = 63 + 253 + 253 + 2

// Resolver turns settings into stamps, and validates them.
type Resolver struct {
	rules    *owners.Table
	defaults level
	// profiles is nil until the install's are known.
	profiles *profileSet
	runs     bool
}

// NewResolver takes the cluster defaults as annotations, and refuses bad ones. runs says that
// the install cleans up runs too, and so obeys a hold on one.
func NewResolver(rules *owners.Table, defaults map[string]string, runs bool) (*Resolver, error) {
	if err := CheckDefaults(rules, defaults); err != nil {
		return nil, err
	}
	return &Resolver{rules: rules, defaults: readLevel(stamp.SourceCluster, onCluster, defaults, rules), runs: runs}, nil
}

// CheckDefaults returns all that is wrong with these cluster defaults.
func CheckDefaults(rules *owners.Table, defaults map[string]string) error {
	read := readLevel(stamp.SourceCluster, onCluster, defaults, rules)
	return errors.Join(checkInstalled([]level{read}, rules)...)
}

// checkInstalled checks the first of levels, which is a profile or the cluster's, in the light of those above it.
func checkInstalled(levels []level, rules *owners.Table) (problems []error) {
	for _, f := range levels[0].faults {
		problems = append(problems, errors.New(f.text))
	}
	if text, crossed := merge(levels, rules).crossedLimits(); crossed {
		problems = append(problems, errors.New(text))
	}
	for _, f := range checkRetention(levels) {
		if f.Severity == Error {
			problems = append(problems, errors.New(f.Text))
		}
	}
	return problems
}

// Runs is as given to NewResolver.
func (r *Resolver) Runs() bool { return r.runs }

// Rules returns the owner table that r resolves by.
func (r *Resolver) Rules() *owners.Table { return r.rules }

// Owner is one link of an owner chain.
type Owner struct {
	stamp.Ref
	// Annotations and Labels are nil for an owner that is gone or was not read.
	Annotations map[string]string
	Labels      map[string]string
	// Forbidden marks an owner of a kind that podlapse has no right to read.
	Forbidden bool
	// Gone marks one that no longer exists.
	Gone bool
	// NameGenerated says that the API server made up the end of its name.
	NameGenerated bool
	// AdoptsPods says that a later owner like it would count its finished pods as its own.
	AdoptsPods bool
}

// Resolution is a stamp, with how it came about.
type Resolution struct {
	Stamp *stamp.Stamp
	// Warnings are for whoever creates or edits the object.
	Warnings []string

	merged *merged
}

// Setting is the resolved value of one key.
type Setting struct {
	Key    stamp.Key    `json:"key"`
	Value  string       `json:"value"`
	Source stamp.Source `json:"source"`
	// Limits describes each lock or limit that overrules a value for this key.
	Limits []string `json:"limits,omitempty"`
	// Locks has those of Limits that are locks.
	Locks []string `json:"-"`
}

// Request is a pod or a top-level run, with all that it inherits settings from.
type Request struct {
	Kind   stamp.Kind
	Object *metav1.ObjectMeta
	// Chain holds the owners, nearest first. It is longer than MaxChain only if it was cut short there.
	Chain     []Owner
	Namespace *metav1.ObjectMeta
	// Existing is false at the object's creation. Later, its owners may have been edited
	// since they copied their settings onto it.
	Existing bool
	// Prior is an existing object's stamp, and may be nil.
	Prior *stamp.Stamp
	// KeepLonger takes from today's settings only what keeps the object longer than Prior does.
	KeepLonger bool
	// Before is Object before an update, and may be nil. A setting that differs there is exempt from KeepLonger.
	Before *metav1.ObjectMeta
	// DefaultsUnknown lets what Prior had from the cluster defaults stand, under KeepLonger.
	DefaultsUnknown bool
}

// Resolve gives the stamp that an object gets, taking its namespace to have opted in.
func (r *Resolver) Resolve(request Request) Resolution {
	var resolution Resolution
	if request.Kind == owners.Pod {
		resolution = r.resolvePod(request)
	} else {
		resolution = r.resolveRun(request)
	}
	mode, _ := stamp.ModeOf(request.Namespace.Labels)
	resolution.Stamp.DryRun = mode == stamp.ModeDryRun
	resolution.Stamp.Namespace = request.Namespace.Name
	resolution.Stamp.NamespaceSettings = stamp.NamespaceDigest(request.Namespace)
	return resolution
}

func (r *Resolver) resolvePod(request Request) Resolution {
	pod, namespace := request.Object, request.Namespace
	annotations, chain, copied := copiesIn(request.Prior, request.Existing).strip(pod.Annotations, request.Chain, r.rules)
	own := readLevel(stamp.SourcePod, onPod, annotations, r.rules).withLabels(pod.Labels, pod.Annotations)
	levels := append([]level{own}, r.levelsAbove(chain, namespace)...)
	m := merge(levels, r.rules)
	if len(chain) > MaxChain {
		text := fmt.Sprintf("the owner chain is longer than %d, or is a loop; shorten it", MaxChain)
		m.faults = append(m.faults, note{source: stamp.SourcePod, text: text})
	}
	s := &stamp.Stamp{Policy: m.policy(), Copied: copied}
	launcher := r.rules.Launcher(pod)
	admitted := m.owners.admits(chain, launcher, r.rules)
	if admitted && launcher.LeftAlone() {
		s.Launcher = launcher.Name()
	}
	if r.rules.ManagedBy(owners.Pod, namespace.Name, pod) != "" {
		s.GitOps = m.owners.admitsGitOps() && !m.owners.excludesOwnerless(launcher)
		admitted = s.GitOps && (admitted || !launcher.LeftAlone())
	}
	s.Owner.Eligible = admitted && !owners.IsArgoComponent(pod) && !slices.Contains(m.broken, stamp.KeyOwners)
	m.noteUnread(s, chain)
	if request.extendsPrior() {
		r.extendPod(s, request, m)
	} else {
		r.recordChain(s, chain)
	}
	return Resolution{Stamp: s, Warnings: r.warnings(pod, s, m, levels), merged: m}
}

func (r *Resolver) levelsAbove(chain []Owner, namespace *metav1.ObjectMeta) []level {
	levels := make([]level, 0, len(chain)+3)
	for i, owner := range chain {
		// A Deployment or Rollout copies its annotations to its ReplicaSet, and never removes them.
		if owner.Kind == owners.ReplicaSet && i+1 < len(chain) {
			parent := chain[i+1].Kind
			if parent == owners.Deployment || r.rules.Rule(parent).CopiesAnnotations() {
				continue
			}
		}
		scope := onWorkload
		if owner.Kind == owners.Pod {
			scope = onPod
		} else if r.takesHold(owner.Kind) || r.RunHold(chain[i:]) != (stamp.Hold{}) { // Below a held run, it is a copy.
			scope = onRun
		}
		read := readLevel(stamp.Source(owner.String()), scope, owner.Annotations, r.rules)
		levels = append(levels, read.withLabels(owner.Labels, owner.Annotations))
	}
	return r.namespaceLevels(levels, namespace)
}

func namespaceSource(name string) stamp.Source { return stamp.Source("Namespace/" + name) }

func (m *merged) policy() stamp.Policy {
	policy := m.Policy
	from := map[stamp.Key]stamp.Source{}
	for key, o := range m.origins {
		if key != stamp.KeyJobTTL && key != stamp.KeyLocked && !key.IsRun() {
			from[key] = o.source
		}
	}
	foldDelays(from)
	if policy.Archive == "" {
		policy.ArchiveTimeout = stamp.Duration{}
		delete(from, stamp.KeyArchiveTimeout)
	}
	policy.From = stamp.NewSources(from)
	if len(m.faults) > 0 {
		policy.Invalid = m.faults[0].String()
	}
	// Without its min-delay, a max-delay could remove a pod too soon.
	if slices.Contains(m.broken, stamp.KeyMinDelay) {
		policy.MaxDelay = stamp.Duration{}
	}
	return policy
}

// foldDelays records one source for the three delays, if they have one.
func foldDelays(from map[stamp.Key]stamp.Source) {
	source, ok := from[stamp.KeySucceededDelay]
	if ok && from[stamp.KeyFailedDelay] == source && from[stamp.KeyDisruptedDelay] == source {
		for _, part := range delayParts {
			delete(from, part)
		}
		from[stamp.KeyDelay] = source
	}
}

func (n note) String() string { return fmt.Sprintf("on %s, %s", n.source, n.text) }

func (r *Resolver) recordChain(s *stamp.Stamp, chain []Owner) {
	for i, owner := range chain {
		if i == 0 {
			s.Owner.Ref = owner.Ref
		} else {
			s.Group = owner.UID
			entry := string(owner.Kind) + "/" + owner.Name
			needed := s.Archive != "" || s.From.Of(stamp.KeyOwners) != stamp.SourceBuiltIn
			if needed && len(entry) <= maxAboveEntry && !strings.Contains(entry, " ") {
				s.Above = strings.TrimSpace(s.Above + " " + entry)
			}
		}
		// A LeaderWorkerSet's leader pod owns its workers' StatefulSet, and is no run.
		leader := owner.Kind == owners.Pod && i > 0 && chain[i-1].Kind == owners.StatefulSet
		holdable := r.runs && i > 0 && r.rules.Rule(owner.Kind).IsRun()
		if s.Strategy.WaitsForRun() && r.rules.Rule(owner.Kind).CanFinish() && !leader || holdable {
			s.Run = owner.Ref
		}
	}
}

func (r *Resolver) warnings(pod *metav1.ObjectMeta, s *stamp.Stamp, m *merged, levels []level) []string {
	var texts []string
	for _, n := range m.faults[:min(len(m.faults), maxFindings)] {
		texts = append(texts, "the pod is kept: "+n.String())
	}
	for _, n := range slices.Concat(m.ignored, m.clamps()) {
		if slices.ContainsFunc(levels, func(l level) bool { return l.source == n.source && !l.scope.admin() }) {
			texts = append(texts, n.text)
		}
	}
	for _, f := range slices.Concat(checkPlacement(pod.Labels, pod.Annotations, onPod), checkHold(pod.Annotations, m)) {
		texts = append(texts, f.Text)
	}
	if s.Owner.Exists() && s.Reap() != stamp.ReapNever && !s.SkipOwnerWait && !r.rules.Rule(s.Owner.Kind).OwnsPods() {
		texts = append(texts, noRuleWarning(string(s.Owner.Kind)))
	}
	switch {
	case s.KeptByUnread():
		const kept = "the pod is kept: podlapse may not read %.120s, which may say Never; add its kind to the chart's ownerRules"
		texts = append(texts, fmt.Sprintf(kept, s.Unread))
	case s.Unread != "":
		const lost = "podlapse may not read %.120s, so settings on or above it are lost; add its kind to the chart's ownerRules"
		texts = append(texts, fmt.Sprintf(lost, s.Unread))
	}
	return unique(texts)
}

func noRuleWarning(kind string) string {
	return fmt.Sprintf("no owner rule for %.80s, so such pods are kept; add one with --owner-rules, or set %s=false",
		kind, stamp.KeyWaitForOwner.Annotation())
}

func unique[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// Settings lists every setting with its value and source.
func (r Resolution) Settings() []Setting {
	clamps := r.merged.clamps()
	var settings []Setting
	for _, key := range objectKeys {
		if key == stamp.KeyDelay || key.IsRun() {
			continue
		}
		setting := Setting{Key: key, Value: r.merged.show(key), Source: r.merged.sourceOf(key)}
		setting.Locks = textsOn(key, r.merged.ignored)
		setting.Limits = slices.Concat(setting.Locks, textsOn(key, clamps))
		settings = append(settings, setting)
	}
	return settings
}

func textsOn(key stamp.Key, notes []note) (texts []string) {
	for _, n := range notes {
		if n.key == key {
			texts = append(texts, n.text)
		}
	}
	return texts
}

// JobTTL resolves job-ttl for a Job, which is first in chain, with this pod template. The Job takes
// its pods with it, so an unread owner turns it off, as does a bad setting, a hold or the strategy Never on either.
func (r *Resolver) JobTTL(template *metav1.ObjectMeta, chain []Owner, namespace *metav1.ObjectMeta) (ttl time.Duration, ok bool) {
	ofJob := merge(r.levelsAbove(chain, namespace), r.rules)
	ofPods := r.Resolve(Request{Kind: owners.Pod, Object: template, Chain: chain, Namespace: namespace})
	if ofPods.Stamp.KeptByUnread() {
		return 0, false
	}
	for _, m := range []*merged{ofJob, ofPods.merged} {
		if len(m.faults) > 0 || m.Strategy == stamp.StrategyNever {
			return 0, false
		}
	}
	hold, _ := stamp.HoldOf(template) // An unreadable hold is indefinite.
	if hold != (stamp.Hold{}) || r.RunHold(chain) != (stamp.Hold{}) {
		return 0, false
	}
	ttl, ok = ofJob.jobTTL.Finite()
	least, _ := ofJob.MinDelay.Finite()
	return max(ttl, least), ok
}

// MaxDelay returns the max-delay of a namespace, which is unset if it has none.
func (r *Resolver) MaxDelay(namespace *metav1.ObjectMeta) stamp.Duration {
	return merge(r.levelsAbove(nil, namespace), r.rules).policy().MaxDelay
}

// AllowsGitOps reports whether the owners setting lets an object go that a
// deployment tool would create again.
func (r Resolution) AllowsGitOps() bool {
	return r.merged.owners.admitsGitOps() && !slices.Contains(r.merged.broken, stamp.KeyOwners)
}
