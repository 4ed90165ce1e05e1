package diagnose

import (
	"fmt"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
)

// FailedLog returns the last attempt of the container that failed first, unless the pod succeeded all the same.
func FailedLog(record *archive.Record) (failed archive.Log, found bool) {
	if record.Outcome == archive.Succeeded {
		return archive.Log{}, false
	}
	return firstFailure(record.Logs)
}

func firstFailure(logs []archive.Log) (failed archive.Log, found bool) {
	for _, log := range logs {
		if log.Previous || !HasFailed(log) {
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

// Why is a record's Cause or, for one of an earlier release, what that does say.
func Why(record *archive.Record) string {
	if record.Cause != "" || record.Outcome == archive.Succeeded {
		return record.Cause
	}
	if record.Reason != "" {
		return withDetail(record.Reason, strings.TrimSpace(record.Message))
	}
	if log, found := FailedLog(record); found {
		return fmt.Sprintf("container %s ended with %s (exit %d)", log.Container, log.Reason, *log.ExitCode)
	}
	return ""
}
