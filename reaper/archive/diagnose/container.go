package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
)

// CulpritOf is a record's Culprit or, for a pod of an earlier release, what its record shows. It is nil if there is none.
func CulpritOf(record *archive.Record) *archive.Culprit {
	isSettled := record.Culprit != nil || record.IsRun() || record.Cancelled
	if isSettled || record.Outcome == "" || record.Outcome == archive.Succeeded {
		return record.Culprit
	}
	attempts := lastAttempts(record.Logs)
	if endedItself(record) && hasOnlyStoppedSidecars(record.Labels, attempts) {
		return nil
	}
	if len(record.Waiting) > 0 {
		return culpritIn(record, archive.Log{Container: record.Waiting[0].Container})
	}
	isNamed := func(a archive.Log) bool { return strings.HasPrefix(record.Cause, subjectOf(a.Container)+" ") }
	if i := slices.IndexFunc(attempts, isNamed); i >= 0 {
		return culpritIn(record, attempts[i])
	}
	return culpritIn(record, interrupted(record, attempts))
}

// AttemptsUpTo returns the attempts of a culprit's container, from the one that is to blame back to the first. culprit may be nil.
func AttemptsUpTo(pod *archive.Record, culprit *archive.Culprit) (attempts []archive.Log) {
	if culprit == nil {
		return nil
	}
	var later []archive.Log
	for _, log := range slices.Backward(pod.AllLogs()) {
		switch {
		case log.Container != culprit.Container:
		case culprit.Attempt > 0 && log.Attempt > culprit.Attempt:
			later = append(later, log)
		default:
			attempts = append(attempts, log)
		}
	}
	if len(attempts) == 0 {
		// Its kubelet has forgotten the attempt that crashed.
		return later
	}
	return attempts
}

func culpritIn(pod *archive.Record, attempt archive.Log) *archive.Culprit {
	e := engineOfPod(pod.Labels, pod.Owners)
	t := e.taskOf(pod)
	return &archive.Culprit{
		Pod: pod.Name, UID: pod.UID, Container: attempt.Container, Attempt: attempt.Attempt,
		Task: t.name, Leg: t.leg, Index: t.index, Step: e.stepOf(attempt.Container),
	}
}

// interrupted returns the attempt that was at work when a pod was ended, or the zero Log if none had started.
func interrupted(pod *archive.Record, attempts []archive.Log) archive.Log {
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(a archive.Log) bool { return a.State == archive.NeverStarted })
	var names []string
	for _, attempt := range attempts {
		names = append(names, attempt.Container)
	}
	if steps := Steps(pod.Labels, names); len(steps) > 0 {
		attempts = slices.DeleteFunc(attempts, func(a archive.Log) bool { return !slices.Contains(steps, a.Container) })
	}
	hasNotPassed := func(a archive.Log) bool { return a.ExitCode == nil || exitedBadly(a) }
	isDefault := func(a archive.Log) bool { return a.Container == pod.DefaultContainer }
	if failed, found := engineOfPod(pod.Labels, pod.Owners).failedContainer(attempts); found && endedItself(pod) {
		return failed
	}
	for _, fits := range []func(archive.Log) bool{hasNotPassed, isDefault} {
		if i := slices.IndexFunc(attempts, fits); i >= 0 {
			return attempts[i]
		}
	}
	return archive.Log{}
}

func endedItself(pod *archive.Record) bool {
	return pod.Outcome == archive.Failed && pod.Reason == "" && cmp.Or(pod.EndedBy, archive.ByItself) == archive.ByItself
}

func lastAttempts(logs []archive.Log) []archive.Log {
	return slices.DeleteFunc(slices.Clone(logs), func(log archive.Log) bool { return log.Previous })
}

// firstFailure takes the earlier in the spec of two that ended in one second.
func firstFailure(attempts []archive.Log) (failed archive.Log, found bool) {
	for _, log := range attempts {
		if !HasFailed(log) {
			continue
		}
		isEarlier := !log.FinishedAt.IsZero() && log.FinishedAt.Before(failed.FinishedAt)
		if !found || isEarlier {
			failed = log
			found = true
		}
	}
	return failed, found
}

// HasFailed reports whether an attempt ran, and ended with another code than 0.
func HasFailed(log archive.Log) bool { return exitedBadly(log) && log.State != archive.NeverStarted }

func exitedBadly(log archive.Log) bool { return log.ExitCode != nil && *log.ExitCode != 0 }

// wasSignalled is true of an end by SIGTERM or SIGKILL.
func wasSignalled(log archive.Log) bool {
	return exitedBadly(log) && (*log.ExitCode == 143 || *log.ExitCode == 137) && log.Reason != oomKilled
}

// Why is a record's Cause or, for one of an earlier release, what that does say.
func Why(record *archive.Record) string {
	if record.Cause != "" || record.Outcome == archive.Succeeded {
		return record.Cause
	}
	if record.Reason != "" {
		return withDetail(record.Reason, strings.TrimSpace(record.Message))
	}
	if record.Outcome == "" {
		return ""
	}
	if log, found := engineOfPod(record.Labels, record.Owners).failedContainer(lastAttempts(record.Logs)); found {
		return fmt.Sprintf("container %s ended with %s (exit %d)", log.Container, log.Reason, *log.ExitCode)
	}
	return ""
}

// Remarks says what went wrong in a pod without making it fail, and that a pod or run was erased.
func Remarks(pod *archive.Record) (remarks []string) {
	if pod.Erased != nil {
		remarks = append(remarks, "its copy in the archive was "+pod.Erased.String())
	}
	for _, log := range lastAttempts(pod.Logs) {
		if log.Reason == oomKilled && !exitedBadly(log) {
			const remark = "container %s exited with 0, but a process in it was killed for lack of memory (OOMKilled)"
			remarks = append(remarks, fmt.Sprintf(remark, log.Container))
		}
	}
	return remarks
}
