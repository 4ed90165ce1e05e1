// Package policy parses, validates and resolves the settings that users write
// on namespaces, workloads and pods. It has no client, no I/O and no clock.
package policy

import (
	"errors"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// values holds one parsed value for every setting.
type values struct {
	stamp.Policy
	owners ownerFilter
	jobTTL stamp.Duration
	locked lockSet
	// run holds the settings for runs, each in the place of its namesake for pods.
	run      stamp.Policy
	runKinds ownerFilter
}

func builtinValues() values {
	return values{
		Policy: stamp.Policy{
			Strategy: stamp.OnPodCompletion, ArchiveTimeout: stamp.Never(),
			Delay: stamp.Delays{
				Succeeded: stamp.After(15 * time.Minute),
				Failed:    stamp.After(24 * time.Hour),
				Disrupted: stamp.After(time.Hour),
			},
		},
		owners:   defaultOwners,
		runKinds: defaultRunKinds,
		run:      stamp.Policy{Delay: stamp.Delays{Succeeded: stamp.Never(), Failed: stamp.Never()}},
	}
}

// Keys lists every setting of a pod or run, in the order of the manual.
func Keys() []stamp.Key {
	return []stamp.Key{
		stamp.KeyStrategy, stamp.KeyDelay, stamp.KeySucceededDelay, stamp.KeyFailedDelay, stamp.KeyDisruptedDelay,
		stamp.KeyOwners, stamp.KeyWaitForOwner, stamp.KeySelector,
		stamp.KeyKeepSucceeded, stamp.KeyKeepFailed, stamp.KeyMaxFinished, stamp.KeyGroupBy,
		stamp.KeyPendingDelay, stamp.KeyMaxLifetime, stamp.KeyForce, stamp.KeyDeleteEmptyDirData, stamp.KeyJobTTL,
		stamp.KeyArchive, stamp.KeyArchiveTimeout,
		stamp.KeyRunKinds, stamp.KeyRunDelay, stamp.KeyRunSucceededDelay, stamp.KeyRunFailedDelay,
		stamp.KeyRunKeepSucceeded, stamp.KeyRunKeepFailed, stamp.KeyRunMaxFinished,
		stamp.KeyMinDelay, stamp.KeyMaxDelay, stamp.KeyLocked,
	}
}

// AllKeys is Keys with those of the archive's retention.
func AllKeys() []stamp.Key { return slices.Concat(Keys(), stamp.RetentionKeys()) }

var (
	objectKeys = Keys()
	allKeys    = AllKeys()
	delayParts = []stamp.Key{stamp.KeySucceededDelay, stamp.KeyFailedDelay, stamp.KeyDisruptedDelay}
)

// wholeOf returns the setting that gives key's value along with others, as delay does for its parts.
func wholeOf(key stamp.Key) (whole stamp.Key, isPart bool) {
	if key == stamp.KeyFailedRetention {
		return stamp.KeyRetention, true
	}
	if key.IsRun() {
		return stamp.KeyRunDelay, slices.Contains(delayParts, key.ForPods())
	}
	return stamp.KeyDelay, slices.Contains(delayParts, key)
}

// isLimit reports whether only a namespace, a profile or a cluster default may set key.
func isLimit(key stamp.Key) bool {
	return key == stamp.KeyMinDelay || key == stamp.KeyMaxDelay || key == stamp.KeyLocked
}

// set parses text into one setting. After an error that setting is undefined.
func (v *values) set(key stamp.Key, text string, rules *owners.Table) (err error) {
	if len(text) > stamp.MaxValueBytes {
		return errors.New("the value is larger than 4 KiB; shorten it")
	}
	if key == stamp.KeyRunKinds {
		v.runKinds, err = parseRunKinds(text, rules)
		return err
	}
	if key.IsRun() {
		asPod := values{Policy: v.run}
		err = asPod.set(key.ForPods(), text, rules)
		v.run = asPod.Policy
		return err
	}
	switch key {
	case stamp.KeyStrategy:
		v.Strategy, err = parseStrategy(text)
	case stamp.KeyDelay:
		v.Delay.Succeeded, err = stamp.ParseDuration(text)
		v.Delay.Failed = v.Delay.Succeeded
		v.Delay.Disrupted = v.Delay.Succeeded
	case stamp.KeySucceededDelay:
		v.Delay.Succeeded, err = stamp.ParseDuration(text)
	case stamp.KeyFailedDelay:
		v.Delay.Failed, err = stamp.ParseDuration(text)
	case stamp.KeyDisruptedDelay:
		v.Delay.Disrupted, err = stamp.ParseDuration(text)
	case stamp.KeyOwners:
		v.owners, err = parseOwners(text, rules)
	case stamp.KeyWaitForOwner:
		var wait bool
		wait, err = stamp.ParseBool(text)
		v.SkipOwnerWait = !wait
	case stamp.KeySelector:
		v.Selector, err = parseSelector(text)
	case stamp.KeyKeepSucceeded:
		v.KeepSucceeded, err = parseCount(text)
	case stamp.KeyKeepFailed:
		v.KeepFailed, err = parseCount(text)
	case stamp.KeyMaxFinished:
		v.MaxFinished, err = parseCap(text)
	case stamp.KeyGroupBy:
		v.GroupBy, err = parseLabelKey(text)
	case stamp.KeyPendingDelay:
		v.PendingDelay, err = parseOptional(text)
	case stamp.KeyMaxLifetime:
		v.MaxLifetime, err = parseOptional(text)
	case stamp.KeyForce:
		v.Force, err = stamp.ParseBool(text)
	case stamp.KeyDeleteEmptyDirData:
		v.DeleteEmptyDirData, err = stamp.ParseBool(text)
	case stamp.KeyJobTTL:
		v.jobTTL, err = parseOptional(text)
	case stamp.KeyArchive:
		v.Archive, err = parseArchive(text)
	case stamp.KeyArchiveTimeout:
		v.ArchiveTimeout, err = stamp.ParseDuration(text)
	case stamp.KeyMinDelay:
		v.MinDelay, err = parseMinDelay(text)
	case stamp.KeyMaxDelay:
		v.MaxDelay, err = parseOptional(text)
	case stamp.KeyLocked:
		v.locked, err = parseLocked(text)
	case stamp.KeyRetention, stamp.KeyFailedRetention, stamp.KeyMaxRetention:
		_, err = parseRetention(text)
	}
	return err
}

// show returns a setting as users would write it.
func (v *values) show(key stamp.Key) string {
	if key == stamp.KeyRunKinds {
		return v.runKinds.String()
	}
	if key.IsRun() {
		return v.run.Value(key.ForPods())
	}
	switch key {
	case stamp.KeyOwners:
		return v.owners.String()
	case stamp.KeyJobTTL:
		return v.jobTTL.String()
	case stamp.KeyLocked:
		return v.locked.String()
	default:
		return v.Value(key)
	}
}
