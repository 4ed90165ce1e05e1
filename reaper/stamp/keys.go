// Package stamp is the contract between the webhook, which writes a cleanup
// policy on a pod, and the reaper, which acts on it: the keys, durations, holds
// and the stamp's strict encoding. It has no client, no I/O and no clock.
package stamp

import (
	"slices"
	"strings"
)

// Prefix starts every label and annotation key of podlapse.
const Prefix = "podlapse.io/"

// Labels and annotations that are not settings.
const (
	// EnabledLabel opts a namespace in.
	EnabledLabel = Prefix + "enabled"
	// PausedLabel on a namespace stops its deletes and evictions.
	PausedLabel = Prefix + "paused"
	// PolicyAnnotation holds a pod's encoded Stamp.
	PolicyAnnotation = Prefix + "cleanup-policy"
	// ReapLabel lets the API server select the pods that the reaper watches.
	ReapLabel = Prefix + "reap"
	// HoldAnnotation keeps a pod, or a run, for debugging. It holds as a label too.
	HoldAnnotation = Prefix + "hold"
	// RunHoldAnnotation on a finished pod is a copy of its run's hold, which outlasts the run.
	RunHoldAnnotation = Prefix + "run-hold"
	// ArchivedAnnotation holds a pod's own UID, or a run's RunMark, once the archiver has saved it.
	ArchivedAnnotation = Prefix + "archived"
	// RunPolicyAnnotation holds a run's encoded Stamp.
	RunPolicyAnnotation = Prefix + "run-policy"
	// ReapRunLabel is to runs what ReapLabel is to pods.
	ReapRunLabel = Prefix + "reap-run"
)

// The webhook's notes on a held pod. They lack Prefix, so that no release can take them for mistyped settings.
const (
	// OutlivesAnnotation comes with a pod's anchor, and names the owner that the pod may safely outlive.
	OutlivesAnnotation = "hold." + Prefix + "outlives"
	// RunIsHeldAnnotation on an unfinished pod has the API server call the webhook at its end. It keeps nothing.
	RunIsHeldAnnotation = "hold." + Prefix + "run-is-held"
)

// MarksOf returns the keys of the stamp and the reap label on a pod or a kind of run.
func MarksOf(kind Kind) (annotation, label string) {
	if kind == Pod {
		return PolicyAnnotation, ReapLabel
	}
	return RunPolicyAnnotation, ReapRunLabel
}

// Reap is a value of ReapLabel or ReapRunLabel.
type Reap string

// The values of ReapLabel.
const (
	ReapNever        Reap = "never"
	ReapWhenFinished Reap = "when-finished"
	ReapAnyTime      Reap = "any-time"
	// ReapRefresh asks the webhook for a new stamp, and is replaced by it.
	ReapRefresh Reap = "refresh"
)

// The field managers by which a request says which new stamp it wants. The label alone cannot
// say that: the webhook replaces it, and may be called a second time.
const (
	// RestampManager wants today's settings.
	RestampManager = "podlapse-restamp"
	// RefreshManager wants only those that keep the object longer. The webhook configuration routes by it.
	RefreshManager = "podlapse-refresh"
)

// Key names a setting, without Prefix.
type Key string

// The settings.
const (
	KeyStrategy           Key = "strategy"
	KeyDelay              Key = "delay"
	KeySucceededDelay     Key = "succeeded-delay"
	KeyFailedDelay        Key = "failed-delay"
	KeyDisruptedDelay     Key = "disrupted-delay"
	KeyOwners             Key = "owners"
	KeyWaitForOwner       Key = "wait-for-owner"
	KeySelector           Key = "selector"
	KeyKeepSucceeded      Key = "keep-succeeded"
	KeyKeepFailed         Key = "keep-failed"
	KeyMaxFinished        Key = "max-finished"
	KeyGroupBy            Key = "group-by"
	KeyPendingDelay       Key = "pending-delay"
	KeyMaxLifetime        Key = "max-lifetime"
	KeyForce              Key = "force"
	KeyDeleteEmptyDirData Key = "delete-emptydir-data"
	KeyJobTTL             Key = "job-ttl"
	KeyArchive            Key = "archive"
	KeyArchiveTimeout     Key = "archive-timeout"
	KeyRunKinds           Key = runPrefix + "kinds"
	KeyRunDelay           Key = runPrefix + KeyDelay
	KeyRunSucceededDelay  Key = runPrefix + KeySucceededDelay
	KeyRunFailedDelay     Key = runPrefix + KeyFailedDelay
	KeyRunKeepSucceeded   Key = runPrefix + KeyKeepSucceeded
	KeyRunKeepFailed      Key = runPrefix + KeyKeepFailed
	KeyRunMaxFinished     Key = runPrefix + KeyMaxFinished
	KeyMinDelay           Key = "min-delay"
	KeyMaxDelay           Key = "max-delay"
	KeyLocked             Key = "locked"
)

// KeyProfile names the profile that a namespace takes. It is no setting itself, and no stamp has it.
const KeyProfile Key = "profile"

// ProfileAnnotation is KeyProfile as it is written.
const ProfileAnnotation = Prefix + string(KeyProfile)

// RunKeys lists the settings that a run's stamp carries.
func RunKeys() []Key {
	return []Key{
		KeyRunKinds, KeyRunSucceededDelay, KeyRunFailedDelay, KeyRunKeepSucceeded, KeyRunKeepFailed, KeyRunMaxFinished,
		KeyGroupBy, KeyMinDelay, KeyStrategy, KeyArchive, KeyArchiveTimeout,
	}
}

// Annotation returns the key as users write it on an object.
func (k Key) Annotation() string { return Prefix + string(k) }

const runPrefix = "run-"

// IsRun reports whether k is one of the settings that apply to runs alone.
func (k Key) IsRun() bool { return strings.HasPrefix(string(k), runPrefix) }

// ForPods returns the setting that means for pods what k means for runs, or else k.
func (k Key) ForPods() Key { return Key(strings.TrimPrefix(string(k), runPrefix)) }

// ForRuns is the reverse of ForPods.
func (k Key) ForRuns() Key {
	switch k {
	case KeyDelay, KeySucceededDelay, KeyFailedDelay, KeyKeepSucceeded, KeyKeepFailed, KeyMaxFinished:
		return runPrefix + k
	}
	return k
}

// IsMark reports whether podlapse itself writes a label or annotation.
func IsMark(key string) bool {
	return slices.Contains(
		[]string{PolicyAnnotation, ReapLabel, ArchivedAnnotation, RunPolicyAnnotation, ReapRunLabel, RunHoldAnnotation},
		key,
	)
}
