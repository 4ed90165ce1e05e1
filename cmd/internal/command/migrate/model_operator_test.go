package migrate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// cleanupOperator models kube-cleanup-operator's flags.
type cleanupOperator struct {
	legacy, ignoreCronJobs, selective    bool
	keepHours                            map[string]int
	succeeded, failed, orphaned, evicted time.Duration
}

func (o cleanupOperator) flags() string {
	flags := fmt.Sprintf("--legacy-mode=%t --ignore-owned-by-cronjobs=%t --keep-successful=%d --keep-failures=%d --keep-pending=200 "+
		"--delete-successful-after=%s --delete-failed-after=%s --delete-orphaned-pods-after=%s --delete-evicted-pods-after=%s "+
		"--delete-pending-pods-after=1m", o.legacy, o.ignoreCronJobs, o.keepHours["Succeeded"], o.keepHours["Failed"],
		o.succeeded, o.failed, o.orphaned, o.evicted)
	if o.selective {
		flags += " --label-selector=app=a"
	}
	return flags
}

func (o cleanupOperator) deleted(p modelPod) bool {
	ofJob := p.owner["kind"] == "Job"
	// A pod that its node rejected has no Ready condition, and so no age.
	hasAge := p.reason != "OutOfcpu"
	if o.legacy {
		hours, finished := o.keepHours[p.phase]
		return ofJob && finished && (hours == 0 || hours > 0 && hasAge && int(p.age.Hours()) > hours)
	}
	ofCronJob := ofJob && p.owner["metadata"].(fields)["ownerReferences"] != nil
	past := func(limit time.Duration) bool { return limit > 0 && hasAge && p.age >= limit }
	switch {
	case o.selective && p.labels["app"] != "a", o.ignoreCronJobs && ofCronJob, p.phase == "Pending":
		return false
	case p.reason == "Evicted" && o.evicted > 0:
		return true
	case p.owner == nil:
		return past(o.orphaned)
	case p.phase == "Succeeded":
		return ofJob && past(o.succeeded)
	}
	return ofJob && past(o.failed)
}

func TestAMigratedOperatorIsNeverAheadOfItsModel(t *testing.T) {
	checkAgainstModel(t, 40, 30, func(d dice) trial {
		delay := func() time.Duration { return oneOf(d, 0, 5*time.Minute, 2*time.Hour) }
		o := cleanupOperator{
			legacy: d.IntN(3) == 0, ignoreCronJobs: d.IntN(3) == 0, selective: d.IntN(3) == 0,
			keepHours: map[string]int{"Succeeded": d.IntN(4) - 1, "Failed": d.IntN(4) - 1},
			succeeded: delay(), failed: delay(), orphaned: delay(), evicted: delay(),
		}
		// The Jobs have just ended, so the operator has taken no pod along with one.
		job := finishedJob("job", nil, "Complete", time.Minute)
		cronJob := modelObject("batch/v1", "CronJob", "cron", nil)
		scheduled := finishedJob("scheduled", cronJob, "Failed", time.Minute)
		service := modelObject("apps/v1", "StatefulSet", "service", nil)
		underJob := tektonRun{name: "under-job", kind: "TaskRun", succeeded: true, age: time.Minute}.object(job)
		s := newScene()
		for _, owner := range []fields{job, cronJob, scheduled, service, underJob} {
			s.addRun(owner, false)
		}
		for i := range 20 {
			state := oneOf(d, "Succeeded", "Succeeded", "Failed", "Failed Evicted", "Failed Terminated", "Failed OutOfcpu", "Pending")
			phase, reason, _ := strings.Cut(state, " ")
			pod := modelPod{
				name: fmt.Sprint("pod-", i), owner: oneOf(d, nil, job, job, scheduled, service, underJob),
				labels: fields{"app": oneOf(d, "a", "b")}, phase: phase, reason: reason, age: d.age(),
			}
			s.addPod(pod, o.deleted(pod))
		}
		result := printed(t, "", strings.Fields("kube-cleanup-operator -n ci -- "+o.flags())...)
		return trial{input: o.flags(), result: result, scene: s}
	})
}
