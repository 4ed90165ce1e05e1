package verdict

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// brief is a verdict before anything is due: "Delay@11", "wait:RunActive" or "keep:Held".
func brief(t *testing.T, b *builder, facts Facts) string {
	t.Helper()
	p, now := b.observe(), at(8)
	v := Decide(p, facts, now)
	require.NotEmpty(t, Describe(v, p, facts, now))
	if v.timed() {
		require.Equal(t, Wait, Decide(p, facts, v.DeleteAt.Add(-time.Nanosecond)).Action)
		require.Equal(t, Delete, Decide(p, facts, v.DeleteAt).Action)
		return fmt.Sprintf("%s@%g", v.Reason, v.DeleteAt.Sub(at(0)).Hours())
	}
	require.Equal(t, v.Action, Decide(p, facts, at(1e5)).Action, "no time changes it")
	return fmt.Sprintf("%s:%s", v.Action, v.Reason)
}

// Each cell holds the verdicts for the outcomes Succeeded, Failed and Disrupted, or one for all.
func TestEachStrategyAgainstEachOwnerStateAndOutcome(t *testing.T) {
	const (
		fromPod     = "Delay@11 Delay@12 Delay@13"
		fromRun     = "Delay@12 Delay@13 Delay@14"
		successOnly = "Delay@11 keep:Strategy keep:Strategy"
		never       = "keep:Strategy"
		unreadable  = "keep:OwnerUnreadable"
		unconfirmed = "wait:OwnerUnconfirmed"
		unacked     = "wait:Unacknowledged"
	)
	for _, row := range []struct {
		kind  stamp.Kind
		state owners.State
		// In the order of stamp.Strategies.
		want [5]string
	}{
		{"", owners.Unreadable, [5]string{fromPod, successOnly, fromPod, successOnly, never}},
		{owners.ReplicaSet, owners.Unreadable, [5]string{fromPod, successOnly, fromPod, successOnly, never}},

		{owners.Job, owners.Unreadable, [5]string{fromPod, successOnly, unreadable, unreadable, never}},
		{owners.Job, owners.Unconfirmed, [5]string{fromPod, successOnly, unconfirmed, unconfirmed, never}},
		{owners.Job, owners.Active, [5]string{fromPod, successOnly, "wait:RunActive", "wait:RunActive", never}},
		{owners.Job, owners.Succeeded, [5]string{fromPod, successOnly, fromRun, fromRun, never}},
		{owners.Job, owners.Failed, [5]string{fromPod, successOnly, fromRun, "keep:RunFailed", never}},
		{owners.Job, owners.Gone, [5]string{fromPod, successOnly, fromPod, "keep:RunGone", never}},

		{taskRun, owners.Unreadable, [5]string{unreadable, unreadable, unreadable, unreadable, never}},
		{taskRun, owners.Unconfirmed, [5]string{unconfirmed, unconfirmed, unconfirmed, unconfirmed, never}},
		{taskRun, owners.Active, [5]string{unacked, unacked + " keep:Strategy keep:Strategy", unacked, unacked, never}},
		{taskRun, owners.Succeeded, [5]string{fromPod, successOnly, fromRun, fromRun, never}},
		{taskRun, owners.Failed, [5]string{fromPod, successOnly, fromRun, "keep:RunFailed", never}},
		{taskRun, owners.Gone, [5]string{fromPod, successOnly, fromPod, "keep:RunGone", never}},
	} {
		for i, strategy := range stamp.Strategies() {
			wants := strings.Fields(row.want[i])
			for j, outcome := range []Outcome{Succeeded, Failed, Disrupted, Unfinished} {
				b := pod(outcome).with(func(s *stamp.Stamp) { s.Strategy = strategy })
				if row.kind != "" {
					b.ownedBy(row.kind)
				}
				want := wants[j%len(wants)]
				if outcome == Unfinished && strategy != stamp.StrategyNever {
					want = "wait:NotFinished"
				}
				assert.Equal(t, want, brief(t, b, both(row.state)), "%s, %s %s, %s", strategy, row.kind, row.state, outcome)
			}
		}
	}
}

type (
	onStamp = func(*stamp.Stamp)
	onPod   = func(*corev1.Pod)
)

var (
	maxDelay5 onStamp = func(s *stamp.Stamp) { s.MaxDelay = hours(5) }
	minDelay4 onStamp = func(s *stamp.Stamp) { s.MinDelay = hours(4) }
	cap2      onStamp = func(s *stamp.Stamp) { s.MaxFinished = 2 }
	keep2     onStamp = func(s *stamp.Stamp) { s.KeepFailed = 2 }
	stamped20 onStamp = func(s *stamp.Stamp) { s.StampedAt = at(20) }
	lifetime6 onStamp = func(s *stamp.Stamp) { s.MaxLifetime = hours(6) }
	pending1  onStamp = func(s *stamp.Stamp) { s.PendingDelay = hours(1) }
	force     onStamp = func(s *stamp.Stamp) { s.Force = true }
	onRun     onStamp = func(s *stamp.Stamp) { s.Strategy = stamp.OnOwnerCompletion }
	noWait    onStamp = func(s *stamp.Stamp) { s.SkipOwnerWait = true }
	typo      onStamp = func(s *stamp.Stamp) { s.Invalid = "typo" }

	orphan   onPod = func(p *corev1.Pod) { p.OwnerReferences = nil }
	tracked  onPod = func(p *corev1.Pod) { p.Finalizers = []string{"batch.kubernetes.io/job-tracking"} }
	emptyDir onPod = func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
)

func ranked(finished, expired int) Facts {
	facts := both(owners.Active)
	facts.Rank = Rank{Finished: finished, Expired: expired}
	return facts
}

func TestRules(t *testing.T) {
	active, until := both(owners.Active), func(hour float64) string { return at(hour).Format(time.RFC3339) }
	web := func(outcome Outcome) *builder { return pod(outcome).ownedBy(owners.ReplicaSet) }
	stuck := func(statuses ...corev1.ContainerStatus) *builder {
		return web(Unfinished).with(pending1).where(func(p *corev1.Pod) {
			p.Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: statuses, Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at(9))},
			}}
		})
	}
	unschedulable := func(p *corev1.Pod) {
		p.Status.Conditions[0].Status, p.Status.Conditions[0].Reason = corev1.ConditionFalse, "Unschedulable"
	}
	timeless := func(p *corev1.Pod) { p.ManagedFields = nil }
	for name, c := range map[string]struct {
		pod   *builder
		facts Facts
		want  string
	}{
		"no stamp":                   {pod(Failed).with(func(s *stamp.Stamp) { s.Version = 0 }), active, "keep:Unstamped"},
		"a newer stamp":              {pod(Failed).with(maxDelay5).with(func(s *stamp.Stamp) { s.Version = 2 }), active, "keep:StampUnreadable"},
		"another namespace's stamp":  {pod(Failed).with(func(s *stamp.Stamp) { s.Namespace = "prod" }), active, "keep:StampUnreadable"},
		"a label the reaper misses":  {pod(Failed).where(func(p *corev1.Pod) { p.Labels[stamp.ReapLabel] = "never" }), active, "keep:NotWatched"},
		"a mirror pod":               {pod(Failed).where(func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "" }), active, "keep:Mirror"},
		"a terminating pod":          {pod(Failed).where(func(p *corev1.Pod) { p.DeletionTimestamp = &p.CreationTimestamp }), active, "keep:Terminating"},
		"another owner":              {web(Failed).where(func(p *corev1.Pod) { p.OwnerReferences[0].UID = "other" }), active, "keep:Adopted"},
		"an owner where none was":    {web(Failed).with(func(s *stamp.Stamp) { s.Owner.Ref = stamp.Ref{} }), active, "keep:Adopted"},
		"ineligible beats max-delay": {web(Failed).with(maxDelay5).with(func(s *stamp.Stamp) { s.Owner.Eligible = false }), active, "keep:Ineligible"},
		"an Argo component":          {pod(Failed).where(func(p *corev1.Pod) { p.Labels["workflows.argoproj.io/component"] = "agent" }), active, "keep:Ineligible"},
		"a dry run":                  {pod(Failed).with(func(s *stamp.Stamp) { s.DryRun = true }), active, "keep:DryRun"},
		"the reaper's dry run":       {pod(Failed), Facts{DryRun: true}, "keep:DryRun"},

		"a kind with no rule":              {pod(Failed).ownedBy("Job.example.com").with(maxDelay5), active, "keep:NoOwnerRule"},
		"a kind with no rule, not awaited": {pod(Failed).ownedBy("Job.example.com").with(noWait), Facts{}, "Delay@12"},
		"a run that the reaper has no rule for": {
			pod(Failed).ownedBy("Job.example.com").with(noWait).with(onRun).with(func(s *stamp.Stamp) { s.Run = s.Owner.Ref }), active, "keep:NoOwnerRule"},
		"a TaskRun, not awaited":          {pod(Failed).ownedBy(taskRun).with(noWait), Facts{}, "Delay@12"},
		"a Job's finalizer is not waived": {pod(Failed).ownedBy(owners.Job).with(noWait).where(tracked), active, "wait:Unacknowledged"},
		"other finalizers do not count":   {pod(Failed).where(func(p *corev1.Pod) { p.Finalizers = []string{"chains.tekton.dev"} }), active, "Delay@12"},
		"an orphan awaits nothing":        {pod(Failed).ownedBy(taskRun).with(onRun).where(orphan), active, "Delay@12"},
		"an orphan has not succeeded": {
			pod(Succeeded).ownedBy(taskRun).with(func(s *stamp.Stamp) { s.Strategy = stamp.OnOwnerSuccess }).where(orphan), active, "keep:RunGone"},
		"a run that ended before its pod":   {pod(Failed).ownedBy(owners.Job).with(onRun), Facts{Run: owners.Status{State: owners.Failed, FinishedAt: at(9)}}, "Delay@12"},
		"a run that ended at no known time": {pod(Failed).ownedBy(owners.Job).with(onRun), Facts{Run: owners.Status{State: owners.Failed}}, "wait:TimeUnknown"},
		"a pod with no finish time":         {pod(Disrupted).with(maxDelay5).where(timeless), active, "wait:TimeUnknown"},
		"first seen stands in for it":       {pod(Disrupted).where(timeless), Facts{FirstSeen: at(20)}, "Delay@23"},

		"a bad setting":              {pod(Failed).with(typo), active, "keep:InvalidSetting"},
		"a never delay":              {pod(Failed).with(func(s *stamp.Stamp) { s.Delay.Failed = stamp.Never() }), active, "keep:DelayNever"},
		"labels that do not match":   {pod(Failed).with(func(s *stamp.Stamp) { s.Selector = "app=ci" }), active, "keep:NotSelected"},
		"a hold":                     {pod(Failed).held("true"), active, "keep:Held"},
		"an unreadable hold":         {pod(Failed).held("soon"), active, "keep:HoldUnreadable"},
		"a hold that outlasts":       {pod(Failed).held(until(14)), active, "Held@14"},
		"a hold that does not":       {pod(Failed).held(until(11)), active, "Delay@12"},
		"min-delay":                  {pod(Failed).with(minDelay4), active, "MinDelay@14"},
		"max-delay is not a delay":   {pod(Failed).with(maxDelay5), active, "Delay@12"},
		"max-delay beats a hold":     {pod(Failed).with(maxDelay5).held("true"), active, "MaxDelay@15"},
		"max-delay beats a typo":     {pod(Failed).with(maxDelay5).with(typo), active, "MaxDelay@15"},
		"max-delay beats the run":    {pod(Failed).ownedBy(owners.Job).with(onRun).with(maxDelay5), active, "MaxDelay@15"},
		"the owner beats max-delay":  {pod(Failed).ownedBy(taskRun).with(maxDelay5), active, "wait:Unacknowledged"},
		"min-delay beats max-delay":  {pod(Failed).with(minDelay4).with(func(s *stamp.Stamp) { s.MaxDelay = hours(1) }), active, "MinDelay@14"},
		"stampedAt starts the delay": {pod(Failed).with(stamped20), active, "Delay@22"},
		"stampedAt starts max-delay": {pod(Failed).with(stamped20).with(maxDelay5).held("true"), active, "MaxDelay@25"},

		"within the keep count":          {web(Failed).with(keep2), ranked(9, 1), "wait:KeepCount"},
		"beyond the keep count":          {web(Disrupted).with(keep2), ranked(9, 2), "Delay@13"},
		"the other outcome's keep count": {web(Succeeded).with(keep2), ranked(0, 0), "Delay@11"},
		"no group, no counts":            {pod(Failed).with(keep2), ranked(0, 0), "Delay@12"},
		"owner gone, no counts":          {web(Failed).with(keep2), both(owners.Gone), "Delay@12"},
		"counts need the owner":          {web(Failed).with(cap2), both(owners.Unreadable), "keep:OwnerUnreadable"},
		"within the cap":                 {web(Failed).with(cap2), ranked(1, 0), "Delay@12"},
		"the cap beats delay and keep":   {web(Failed).with(cap2).with(keep2), ranked(2, 0), "OverCap@10"},
		"the cap obeys min-delay":        {web(Failed).with(cap2).with(minDelay4), ranked(2, 0), "MinDelay@14"},
		"the cap obeys a hold":           {web(Failed).with(cap2).held(until(11)), ranked(2, 0), "Held@11"},
		"the cap obeys never":            {web(Failed).with(cap2).with(func(s *stamp.Stamp) { s.Delay.Failed = stamp.Never() }), ranked(2, 0), "keep:DelayNever"},
		"the cap obeys the strategy":     {pod(Failed).ownedBy(owners.Job).with(cap2).with(onRun), ranked(2, 0), "wait:RunActive"},
		"the cap obeys the owner":        {pod(Failed).ownedBy(taskRun).with(cap2), ranked(2, 0), "wait:Unacknowledged"},
		"the cap obeys stampedAt":        {web(Failed).with(cap2).with(keep2).with(stamped20), ranked(2, 0), "OverCap@22"},

		"max-lifetime":                  {pod(Unfinished).ownedBy(taskRun).with(lifetime6), active, "MaxLifetime@14"},
		"max-lifetime after a backfill": {web(Unfinished).with(lifetime6).with(stamped20), active, "MaxLifetime@26"},
		"max-lifetime and a hold":       {web(Unfinished).with(lifetime6).with(maxDelay5).held("true"), active, "keep:Held"},
		"max-lifetime and a typo":       {web(Unfinished).with(lifetime6).with(maxDelay5).with(typo), active, "wait:NotFinished"},
		"max-lifetime and a selector":   {web(Unfinished).with(lifetime6).with(func(s *stamp.Stamp) { s.Selector = "a" }), active, "keep:NotSelected"},
		"no controller":                 {pod(Unfinished).with(lifetime6), active, "keep:NoController"},
		"no controller, forced":         {pod(Unfinished).with(lifetime6).with(force), active, "MaxLifetime@14"},
		"emptyDir":                      {pod(Unfinished).with(lifetime6).where(emptyDir), active, "keep:EmptyDir"},
		"emptyDir of a finished pod":    {pod(Failed).with(lifetime6).where(emptyDir), active, "Delay@12"},
		"a DaemonSet's, forced":         {pod(Unfinished).ownedBy(owners.DaemonSet).with(lifetime6).with(force), active, "keep:DaemonSet"},
		"a gone DaemonSet's":            {pod(Unfinished).ownedBy(owners.DaemonSet).with(lifetime6), both(owners.Gone), "keep:DaemonSet"},
		"a gone DaemonSet's, forced":    {pod(Unfinished).ownedBy(owners.DaemonSet).with(lifetime6).with(force), both(owners.Gone), "MaxLifetime@14"},
		"unschedulable":                 {stuck().where(unschedulable).with(lifetime6), active, "StuckPending@10"},
		"gated": {stuck().where(unschedulable).where(func(p *corev1.Pod) { p.Spec.SchedulingGates = make([]corev1.PodSchedulingGate, 1) }),
			active, "wait:NotFinished"},
		"a slow pull": {stuck(waiting("ContainerCreating")), active, "wait:NotFinished"},
		"a bad image": {stuck(waiting("ImagePullBackOff")), active, "StuckPending@10"},
		"one container runs": {stuck(waiting("ErrImagePull"), corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}),
			active, "wait:NotFinished"},
		"stuck after a long init": {stuck(waiting("CreateContainerConfigError")).where(func(p *corev1.Pod) {
			p.Status.InitContainerStatuses = []corev1.ContainerStatus{terminated(0, at(15))}
		}), active, "StuckPending@16"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, brief(t, c.pod, c.facts)) })
	}
}

func TestOutcomeAndFinishTime(t *testing.T) {
	status := func(change func(*corev1.PodStatus)) *builder {
		return pod(Failed).statusWritten(at(11)).where(func(p *corev1.Pod) { change(&p.Status) })
	}
	add := func(c corev1.ContainerStatus) *builder {
		return status(func(s *corev1.PodStatus) { s.InitContainerStatuses = append(s.InitContainerStatuses, c) })
	}
	crashed := waiting("CrashLoopBackOff")
	crashed.LastTerminationState = terminated(1, at(9)).State
	disruption := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	for name, c := range map[string]struct {
		pod     *builder
		outcome Outcome
		finish  time.Time
	}{
		"its containers date a plain end":     {status(func(*corev1.PodStatus) {}), Failed, at(10)},
		"a sidecar that ended last":           {add(terminated(143, at(10.5))), Failed, at(10.5)},
		"a container that never started":      {add(waiting("PodInitializing")), Failed, at(10)},
		"a container with no end":             {add(terminated(137, time.Time{})), Failed, at(11)},
		"an end before the pod's creation":    {add(terminated(128, time.Unix(0, 0))), Failed, at(11)},
		"a container between restarts":        {add(crashed), Failed, at(11)},
		"a deadline is a failure":             {status(func(s *corev1.PodStatus) { s.Reason, s.Conditions = "DeadlineExceeded", disruption }), Failed, at(11)},
		"any other reason is a disruption":    {status(func(s *corev1.PodStatus) { s.Reason = "OutOfnvidia.com/gpu" }), Disrupted, at(11)},
		"so is DisruptionTarget":              {status(func(s *corev1.PodStatus) { s.Phase, s.Conditions = corev1.PodSucceeded, disruption }), Disrupted, at(11)},
		"and restartPolicy Always":            {pod(Succeeded).where(func(p *corev1.Pod) { p.Spec.RestartPolicy = "Always" }), Disrupted, time.Time{}},
		"a backdated status write":            {pod(Disrupted).where(func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(at(10.5))) }), Disrupted, time.Time{}},
		"only the phase says it has finished": {status(func(s *corev1.PodStatus) { s.Phase, s.Reason = corev1.PodUnknown, "NodeLost" }), Unfinished, time.Time{}},
		"a later write to metadata is no end": {pod(Disrupted).where(func(p *corev1.Pod) {
			p.ManagedFields = append(p.ManagedFields, metav1.ManagedFieldsEntry{Time: new(metav1.NewTime(at(15)))})
		}), Disrupted, at(10)},
	} {
		p := c.pod.observe()
		finish, _ := p.FinishTime(time.Time{})
		assert.Equal(t, c.outcome, p.Outcome(), name)
		assert.Equal(t, c.finish, finish, name)
	}
}

func TestTheManualExplainsEveryReason(t *testing.T) {
	manual, err := os.ReadFile("../../docs/verdicts.md")
	require.NoError(t, err)
	for _, reason := range Reasons() {
		assert.Contains(t, string(manual), "`"+string(reason)+"`")
	}
}
