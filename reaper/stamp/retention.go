package stamp

import (
	"fmt"
	"time"
)

// The settings of the archive's retention. Only a namespace, a profile or the cluster has them, and no stamp does.
const (
	KeyRetention       Key = "retention"
	KeyFailedRetention Key = "failed-retention"
	KeyMaxRetention    Key = "max-retention"
)

// RetentionKeys lists them.
func RetentionKeys() []Key { return []Key{KeyRetention, KeyFailedRetention, KeyMaxRetention} }

// SuspectRetention is the length below which a retention has most likely been mistyped, as "6m" for six months.
const SuspectRetention = time.Hour

// Retention is how long the archive keeps a namespace's copies. The zero Retention is none that is known.
type Retention struct {
	Succeeded Duration `json:"succeeded"`
	// Failed is for all that has not succeeded.
	Failed Duration `json:"failed"`
}

// RetainFor returns the Retention that treats all outcomes alike.
func RetainFor(d Duration) Retention { return Retention{Succeeded: d, Failed: d} }

// IsZero reports whether r is unknown.
func (r Retention) IsZero() bool { return r == Retention{} }

// Longer returns a Retention that keeps each copy for as long as either does.
func (r Retention) Longer(other Retention) Retention {
	switch {
	case r.IsZero():
		return other
	case other.IsZero():
		return r
	}
	return Retention{Succeeded: longer(r.Succeeded, other.Succeeded), Failed: longer(r.Failed, other.Failed)}
}

// Covers reports whether r keeps each copy for at least as long as other does.
func (r Retention) Covers(other Retention) bool { return r.Longer(other) == r }

// Shortest is that of its two lengths.
func (r Retention) Shortest() Duration {
	if r.Succeeded.Longer(r.Failed) {
		return r.Failed
	}
	return r.Succeeded
}

// IsSuspect reports whether a part of r is below SuspectRetention.
func (r Retention) IsSuspect() bool { return After(SuspectRetention).Longer(r.Shortest()) }

func (r Retention) String() string {
	if r.Succeeded == r.Failed {
		return r.Succeeded.InDays()
	}
	return fmt.Sprintf("%s, failed %s", r.Succeeded.InDays(), r.Failed.InDays())
}

func longer(a, b Duration) Duration {
	if b.Longer(a) {
		return b
	}
	return a
}

// InDays is String, but for a length of several whole days.
func (d Duration) InDays() string {
	const day = 24 * time.Hour
	length, _ := d.Finite()
	if length <= day || length%day != 0 {
		return d.String()
	}
	return fmt.Sprintf("%dd", length/day)
}

// RetentionSetting is what a namespace's settings ask of the archive.
type RetentionSetting struct {
	Retention Retention
	// Max bounds holds too. It is unset if there is no limit.
	Max Duration
	// SucceededFrom, FailedFrom and MaxFrom say where each was set.
	SucceededFrom, FailedFrom, MaxFrom Origin
	// Fault says why the settings cannot be read. Nothing may expire then.
	Fault string
	// IsGone says that the namespace has been deleted, and that these are the cluster's settings.
	IsGone bool
}

// Origin is a key as it was written, and where.
type Origin struct {
	Key    Key
	Source Source
}

// Describe names the setting with a value.
func (o Origin) Describe(value Duration) string {
	return fmt.Sprintf("%s %s, from %s", o.Key, value.InDays(), o.Source)
}

// Bound cuts a hold that begins now to the limit.
func (s RetentionSetting) Bound(hold Hold, now time.Time) (bounded Hold, wasCut bool) {
	// A client's clock may be a little ahead.
	const slack = time.Minute
	limit, isLimited := s.Max.Finite()
	if !isLimited || !hold.Active(now.Add(limit+slack)) {
		return hold, false
	}
	return Hold{Until: now.Add(limit).UTC().Truncate(time.Second)}, true
}
