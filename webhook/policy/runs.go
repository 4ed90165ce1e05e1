package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

func (r *Resolver) resolveRun(request Request) Resolution {
	run := request.Object
	self := stamp.Ref{Kind: request.Kind, Name: run.Name, UID: run.UID}
	annotations, above, copied := copiesIn(request.Prior, request.Prior != nil).strip(run.Annotations, request.Chain, r.rules)
	own := readLevel(sourceRun, onRun, annotations, r.rules).withLabels(run.Labels, run.Annotations)
	m := merge(append([]level{own}, r.levelsAbove(above, request.Namespace)...), r.rules)

	s := &stamp.Stamp{Subject: stamp.Subject{Ref: self, Settings: stamp.SettingsDigest(run)}, Policy: m.runPolicy(), Copied: copied}
	resolution := Resolution{Stamp: s, merged: m}
	s.GitOps = resolution.AllowsGitOps()
	s.Owner.Eligible = m.runKinds.admits(append([]Owner{{Ref: self}}, above...), nil, r.rules)
	if !s.Owner.Eligible {
		s.LeftOutBy = m.runKinds.String()
	}
	if len(above) > 0 {
		s.Owner.UID = above[0].UID
	}
	from := map[stamp.Key]stamp.Source{}
	for _, key := range stamp.RunKeys() {
		if o, ok := m.origins[key]; ok && s.Value(key) != "" {
			from[key] = o.source
		}
	}
	s.From = stamp.NewSources(from)
	m.noteUnread(s, above)
	if request.extendsPrior() {
		extendRun(s, request, m)
	}
	if s.Invalid != "" {
		resolution.Warnings = []string{"the run is kept: " + s.Invalid}
	}
	return resolution
}

// runPolicy has no sources yet.
func (m *merged) runPolicy() stamp.Policy {
	ofPods := m.policy()
	policy := stamp.Policy{
		Strategy:       stamp.OnPodCompletion,
		Delay:          stamp.Delays{Succeeded: m.run.Delay.Succeeded, Failed: m.run.Delay.Failed, Disrupted: m.run.Delay.Failed},
		KeepSucceeded:  m.run.KeepSucceeded,
		KeepFailed:     m.run.KeepFailed,
		MaxFinished:    m.run.MaxFinished,
		GroupBy:        m.GroupBy,
		MinDelay:       m.MinDelay,
		Invalid:        ofPods.Invalid,
		Archive:        ofPods.Archive,
		ArchiveTimeout: ofPods.ArchiveTimeout,
	}
	if m.Strategy == stamp.StrategyNever {
		policy.Strategy = stamp.StrategyNever
	}
	return policy
}

// sourceRun does not name the run, so that runs with the same settings share them in the reaper's memory.
const sourceRun stamp.Source = "the run"

// RunHold returns the longest hold on the runs in a pod's chain, if the install obeys one.
func (r *Resolver) RunHold(chain []Owner) (longest stamp.Hold) {
	for _, owner := range chain {
		if r.takesHold(owner.Kind) {
			hold, _ := stamp.HoldOf(&metav1.ObjectMeta{Annotations: owner.Annotations, Labels: owner.Labels}) // An unreadable hold is indefinite.
			longest = longest.Longer(hold)
		}
	}
	return longest
}

// takesHold is true of a run at any depth, since a controller can leave a copy of a hold on its child.
func (r *Resolver) takesHold(kind stamp.Kind) bool { return r.runs && r.rules.Rule(kind).IsRun() }
