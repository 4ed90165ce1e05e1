package store

import (
	"context"
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// Settings says what retention each namespace asks for. One that has gone gets the cluster's.
type Settings interface {
	// Read asks the API server, and Known may answer from a watch.
	Read(context.Context, archive.Namespace) (stamp.RetentionSetting, error)
	Known(context.Context, archive.Namespace) (stamp.RetentionSetting, error)
	// ExpiryPeriod is how often copies are to be looked at.
	ExpiryPeriod() time.Duration
}

// OneRetention is the Settings of an archive whose namespaces set none.
type OneRetention stamp.Duration

// Read implements Settings.
func (o OneRetention) Read(context.Context, archive.Namespace) (stamp.RetentionSetting, error) {
	from := stamp.Origin{Key: stamp.KeyRetention, Source: stamp.SourceCluster}
	return stamp.RetentionSetting{Retention: stamp.RetainFor(stamp.Duration(o)), SucceededFrom: from, FailedFrom: from}, nil
}

// Known implements Settings.
func (o OneRetention) Known(ctx context.Context, namespace archive.Namespace) (stamp.RetentionSetting, error) {
	return o.Read(ctx, namespace)
}

// ExpiryPeriod implements Settings.
func (o OneRetention) ExpiryPeriod() time.Duration { return ExpiryPeriodFor(stamp.Duration(o)) }

// ExpiryPeriodFor returns a small part of a retention.
func ExpiryPeriodFor(retention stamp.Duration) time.Duration {
	length, expires := retention.Finite()
	if !expires {
		return longestExpiryPeriod
	}
	return min(length/30, longestExpiryPeriod)
}

// Terms decide how long one namespace's copies stay.
type Terms struct {
	Setting stamp.RetentionSetting
	Ledger  *Ledger
}

// ReadTerms asks the API server, and then the bucket.
func (s *Store) ReadTerms(ctx context.Context, settings Settings, namespace archive.Namespace) (terms Terms, err error) {
	terms.Setting, err = settings.Read(ctx, namespace)
	if err != nil {
		return terms, err
	}
	terms.Ledger, err = s.Ledger(ctx, namespace)
	return terms, err
}

// Fault says why nothing may expire, if that is so.
func (t Terms) Fault() string {
	if t.Ledger.IsUnreadable {
		return "its ledger in the bucket has an entry that is damaged, or from a later release"
	}
	return t.Setting.Fault
}

// Applied is the longer of what the namespace asks for and what it has had.
func (t Terms) Applied() stamp.Retention {
	if t.Fault() != "" {
		return stamp.RetainFor(stamp.Never())
	}
	return t.Ledger.Retention.Longer(t.Setting.Retention)
}

// IsWaiting reports whether the namespace asks for a shorter retention than is applied.
func (t Terms) IsWaiting() bool {
	return t.Fault() == "" && !t.Setting.IsGone && t.Applied() != t.Setting.Retention
}

// confirmed returns the terms as they are once the setting has been confirmed.
func (t Terms) confirmed() Terms {
	ledger := *t.Ledger
	ledger.Retention = t.Setting.Retention
	t.Ledger = &ledger
	return t
}

// lengthFor treats an outcome that is not known as a failure, or as a success where those stay longer.
func lengthFor(retention stamp.Retention, outcome string) stamp.Duration {
	isUnknown := outcome != archive.Failed && outcome != archive.Disrupted
	if outcome == archive.Succeeded || (isUnknown && retention.Succeeded.Longer(retention.Failed)) {
		return retention.Succeeded
	}
	return retention.Failed
}

// isOver reports whether a retention that began at a time has ended. It goes by whole seconds, as the index does.
func isOver(length stamp.Duration, since int64, now time.Time) bool {
	d, ends := length.Finite()
	return ends && since < now.Add(-d).Unix()
}

// IsOld reports whether any copy that was saved at a time is past its retention.
func (t Terms) IsOld(savedAt, now time.Time) bool {
	return isOver(t.Applied().Succeeded, savedAt.Unix(), now) && isOver(t.Applied().Failed, savedAt.Unix(), now)
}

// MayExpire reports whether a record's retention is over and no hold keeps it. It still stays while its pod or run exists.
func (t Terms) MayExpire(record *archive.Record, savedAt, now time.Time) bool {
	return isOver(lengthFor(t.Applied(), record.Outcome), savedAt.Unix(), now) && !t.Ledger.HoldOn(record).Active(now)
}

// retained says when a copy's retention began, and whether its pod or run was still there at the end of that.
type retained struct {
	since    time.Time
	outlived bool
}

func (s *Saved) retained() (latest retained) {
	for _, c := range s.Copies {
		if c.retained.since.After(latest.since) {
			latest = c.retained
		}
	}
	return latest
}

// ExpiryOf says until when a pod or run stays, and why.
func (t Terms) ExpiryOf(saved *Saved, now time.Time) *archive.Expiry {
	expiry := t.byRetention(saved)
	held := t.Ledger.HoldOn(saved.Record)
	if !held.Active(now) {
		return expiry
	}
	expiry.Held = true
	outlastsHold := !held.Indefinite && (expiry.At.IsZero() || expiry.At.After(held.Until))
	if outlastsHold {
		return expiry
	}
	expiry.At = time.Time{}
	if !held.Indefinite {
		expiry.At = held.Until.UTC()
	}
	expiry.Why = "held"
	if held.On.UID != saved.UID {
		expiry.Why += " with " + held.On.String()
	}
	if held.By != "" {
		expiry.Why += " by " + held.By
	}
	return expiry
}

func (t Terms) byRetention(saved *Saved) *archive.Expiry {
	if t.Fault() != "" {
		return &archive.Expiry{Why: "the namespace's retention cannot be read"}
	}
	applied := lengthFor(t.Applied(), saved.Outcome)
	expiry := &archive.Expiry{Why: t.describe(applied, saved.Outcome)}
	length, ends := applied.Finite()
	switch kept := saved.retained(); {
	case !ends:
	case kept.outlived:
		expiry.Why = "it has outlived its retention, which begins again once it has gone; " + expiry.Why
	default:
		expiry.At = kept.since.Add(length).UTC().Truncate(time.Second)
	}
	return expiry
}

func (t Terms) describe(applied stamp.Duration, outcome string) string {
	asked := lengthFor(t.Setting.Retention, outcome)
	switch {
	case applied != asked && t.Setting.IsGone:
		return fmt.Sprintf("retention %s, which its deleted namespace had", applied.InDays())
	case applied != asked:
		return fmt.Sprintf("retention %s, until the shorter %s is confirmed", applied.InDays(), asked.InDays())
	case outcome == archive.Succeeded || asked != t.Setting.Retention.Failed:
		return t.Setting.SucceededFrom.Describe(asked)
	}
	return t.Setting.FailedFrom.Describe(asked)
}

// Indexed returns a pod or run as the index has it, or nil. Only that knows of a retention which has begun again.
func (s *Store) Indexed(ctx context.Context, record *archive.Record) (found *Saved, err error) {
	selection := Selection{Namespaces: []archive.Namespace{record.Object().In()}, Runs: record.IsRun()}
	selection.Query.UID = record.UID
	selection.Query.Since = record.FinishedAt
	selection.Query.Until = record.FinishedAt
	_, err = s.Scan(ctx, selection, func(saved *Saved) bool {
		found = saved
		return false
	})
	return found, err
}
