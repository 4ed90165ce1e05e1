package verdict

// Reason names the rule that decided a verdict. Logs, events, metrics and the
// CLI share this closed set; docs/verdicts.md explains each value.
type Reason string

// Reasons that give a pod a deadline, and so can be the reason for a delete.
const (
	ReasonDelay        Reason = "Delay"
	ReasonOverCap      Reason = "OverCap"
	ReasonMinDelay     Reason = "MinDelay"
	ReasonMaxDelay     Reason = "MaxDelay"
	ReasonHeld         Reason = "Held"
	ReasonUnarchived   Reason = "Unarchived"
	ReasonStuckPending Reason = "StuckPending"
	ReasonMaxLifetime  Reason = "MaxLifetime"
)

// Reasons to wait for something other than the clock.
const (
	ReasonNotFinished      Reason = "NotFinished"
	ReasonUnacknowledged   Reason = "Unacknowledged"
	ReasonRunActive        Reason = "RunActive"
	ReasonKeepCount        Reason = "KeepCount"
	ReasonOwnerUnconfirmed Reason = "OwnerUnconfirmed"
	ReasonTimeUnknown      Reason = "TimeUnknown"
	ReasonPodsLeft         Reason = "PodsLeft"
	ReasonRunsLeft         Reason = "RunsLeft"
	ReasonScheduled        Reason = "Scheduled"
	ReasonWebhookBehind    Reason = "WebhookBehind"
	ReasonCopyUnconfirmed  Reason = "CopyUnconfirmed"
)

// Reasons to keep.
const (
	ReasonMirror          Reason = "Mirror"
	ReasonTerminating     Reason = "Terminating"
	ReasonUnstamped       Reason = "Unstamped"
	ReasonStampUnreadable Reason = "StampUnreadable"
	ReasonAdopted         Reason = "Adopted"
	ReasonIneligible      Reason = "Ineligible"
	ReasonNotWatched      Reason = "NotWatched"
	ReasonOwnerUnreadable Reason = "OwnerUnreadable"
	ReasonNoOwnerRule     Reason = "NoOwnerRule"
	ReasonInvalidSetting  Reason = "InvalidSetting"
	ReasonHoldUnreadable  Reason = "HoldUnreadable"
	ReasonStrategy        Reason = "Strategy"
	ReasonNotSelected     Reason = "NotSelected"
	ReasonDelayNever      Reason = "DelayNever"
	ReasonRunFailed       Reason = "RunFailed"
	ReasonRunGone         Reason = "RunGone"
	ReasonDaemonSet       Reason = "DaemonSet"
	ReasonEmptyDir        Reason = "EmptyDir"
	ReasonNoController    Reason = "NoController"
	ReasonDryRun          Reason = "DryRun"
	ReasonPaused          Reason = "Paused"
	ReasonOptedOut        Reason = "OptedOut"
	ReasonNamespaceUnread Reason = "NamespaceUnread"
	ReasonNotInstalled    Reason = "NotInstalled"
	ReasonOwned           Reason = "Owned"
	ReasonFinalizer       Reason = "Finalizer"
	ReasonStampOutdated   Reason = "StampOutdated"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{
		ReasonDelay, ReasonOverCap, ReasonMinDelay, ReasonMaxDelay, ReasonHeld, ReasonStuckPending, ReasonMaxLifetime,
		ReasonNotFinished, ReasonUnacknowledged, ReasonRunActive, ReasonKeepCount, ReasonOwnerUnconfirmed, ReasonTimeUnknown,
		ReasonMirror, ReasonTerminating, ReasonUnstamped, ReasonStampUnreadable, ReasonAdopted, ReasonIneligible,
		ReasonNotWatched, ReasonOwnerUnreadable, ReasonNoOwnerRule, ReasonInvalidSetting, ReasonHoldUnreadable,
		ReasonStrategy, ReasonNotSelected, ReasonDelayNever, ReasonRunFailed, ReasonRunGone,
		ReasonDaemonSet, ReasonEmptyDir, ReasonNoController, ReasonDryRun, ReasonPaused, ReasonUnarchived,
		ReasonPodsLeft, ReasonScheduled, ReasonOwned, ReasonFinalizer, ReasonStampOutdated,
		ReasonRunsLeft, ReasonOptedOut, ReasonNamespaceUnread, ReasonNotInstalled, ReasonWebhookBehind, ReasonCopyUnconfirmed,
	}
}
