package stamp

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Stamp is everything that the reaper may know of the policy of a pod or a run.
type Stamp struct {
	// Namespace exposes a stamp that was copied in from another namespace.
	Namespace string
	// Subject is zero for a pod.
	Subject Subject
	Policy
	// Owner is a run's scheduler, of which only the UID is kept.
	Owner Owner
	// LeftOutBy is the value of run-kinds, if that is why a run is not eligible.
	LeftOutBy string
	// Run is the highest owner that can finish, when the strategy waits for it or it can be held.
	// Without it the run is Owner, if that can finish.
	Run Ref
	// Group is the top owner, when that is not Owner itself.
	Group types.UID
	// Above names the owners above Owner, as "Kind.group/name" between spaces, so that an archived
	// pod can be found by them, and the owners setting be applied once they have gone.
	Above string
	// GitOps lets the object go although a deployment tool will create it again.
	GitOps bool
	// Launcher lets the pod go although the tool of this name deletes its own pods.
	Launcher string
	// Copied identifies the settings that an owner has copied onto its child, so
	// that a later resolution can pass over them. Only the webhook reads it.
	Copied string
	// StampedAt is set on an object that was stamped after its creation. No clock
	// starts before it.
	StampedAt time.Time
	// ArchiveSince is when a restamp last changed the policy of a pod with an
	// archive-timeout. That timeout does not start before it.
	ArchiveSince time.Time
}

// Kind returns Pod, or the kind of the run that s is for.
func (s *Stamp) Kind() Kind { return cmp.Or(s.Subject.Kind, Pod) }

// Owner is the owner for which a stamp was resolved.
type Owner struct {
	Ref
	Eligible bool `json:"eligible"`
}

// Policy is the part of a Stamp that many pods have in common. docs/settings.md
// describes each setting. A run has its run- settings in the same fields.
type Policy struct {
	Strategy           Strategy `json:"strategy"`
	Delay              Delays   `json:"delay"`
	SkipOwnerWait      bool     `json:"skipOwnerWait,omitempty"`
	Selector           string   `json:"selector,omitempty"`
	KeepSucceeded      int32    `json:"keepSucceeded,omitempty"`
	KeepFailed         int32    `json:"keepFailed,omitempty"`
	MaxFinished        int32    `json:"maxFinished,omitempty"` // 0 is no cap
	GroupBy            string   `json:"groupBy,omitempty"`
	PendingDelay       Duration `json:"pendingDelay,omitzero"`
	MaxLifetime        Duration `json:"maxLifetime,omitzero"`
	Force              bool     `json:"force,omitempty"`
	DeleteEmptyDirData bool     `json:"deleteEmptyDirData,omitempty"`
	MinDelay           Duration `json:"minDelay,omitzero"`
	MaxDelay           Duration `json:"maxDelay,omitzero"`
	DryRun             bool     `json:"dryRun,omitempty"`
	// Archive is empty for never, and ArchiveTimeout is then unset.
	Archive        Archive  `json:"archive,omitempty"`
	ArchiveTimeout Duration `json:"archiveTimeout,omitzero"`
	// Invalid describes a bad setting. Only MaxDelay removes such a pod.
	Invalid string `json:"invalid,omitempty"`
	// InvalidByEdit says that the stamp was valid at first, and is so again once the setting has been mended.
	InvalidByEdit bool `json:"invalidByEdit,omitempty"`
	// Unread names the owner at which the chain ended because podlapse has no
	// right to read its kind.
	Unread string `json:"unread,omitempty"`
	// UnreadKind is that owner's kind. Earlier releases wrote none.
	UnreadKind Kind `json:"unreadKind,omitempty"`
	// UnreadAllowed says that the owners setting lets the object go all the same.
	UnreadAllowed bool    `json:"unreadAllowed,omitempty"`
	From          Sources `json:"from,omitzero"`
	// NamespaceSettings is the NamespaceDigest that the stamp is up to date with. Earlier releases wrote none.
	NamespaceSettings string `json:"namespaceSettings,omitempty"`
	// Shorter names, between spaces, the settings that would remove the object sooner after a restamp.
	Shorter string `json:"shorter,omitempty"`
}

// KeptByUnread reports whether an owner that could not be read keeps the object, since it may say Never.
// Only MaxDelay removes such a pod.
func (p *Policy) KeptByUnread() bool { return p.Unread != "" && !p.UnreadAllowed }

// KindOfUnread returns the kind of the Unread owner, which may lack its group.
func (p *Policy) KindOfUnread() Kind {
	kind, _, _ := strings.Cut(p.Unread, "/")
	return cmp.Or(p.UnreadKind, Kind(kind))
}

// Delays holds the delay for each outcome.
type Delays struct {
	Succeeded Duration `json:"succeeded"`
	Failed    Duration `json:"failed"`
	Disrupted Duration `json:"disrupted"`
}

// Owners returns Owner, and then those of Above, which have no UIDs.
func (s *Stamp) Owners() (all []Ref) {
	if s.Owner.Exists() {
		all = append(all, s.Owner.Ref)
	}
	for entry := range strings.FieldsSeq(s.Above) {
		kind, name, _ := strings.Cut(entry, "/")
		all = append(all, Ref{Kind: Kind(kind), Name: name})
	}
	return all
}

// Strategy says which finished pods go, and from when their delay counts.
type Strategy string

// The strategies.
const (
	OnPodCompletion   Strategy = "OnPodCompletion"
	OnPodSuccess      Strategy = "OnPodSuccess"
	OnOwnerCompletion Strategy = "OnOwnerCompletion"
	OnOwnerSuccess    Strategy = "OnOwnerSuccess"
	StrategyNever     Strategy = "Never"
)

// Strategies lists every Strategy.
func Strategies() []Strategy {
	return []Strategy{OnPodCompletion, OnPodSuccess, OnOwnerCompletion, OnOwnerSuccess, StrategyNever}
}

// WaitsForRun reports whether s deletes only once the pod's run has finished.
func (s Strategy) WaitsForRun() bool { return s == OnOwnerCompletion || s == OnOwnerSuccess }

// Reap returns the label that goes with s: the narrowest under which the
// reaper still sees the pod whenever it could remove it.
func (s *Stamp) Reap() Reap {
	active := s.Strategy != StrategyNever && s.Invalid == "" && !s.KeptByUnread()
	anyDelay := s.Delay.Succeeded.IsFinite() || s.Delay.Failed.IsFinite() || s.Delay.Disrupted.IsFinite()
	switch {
	case !s.Owner.Eligible:
		return ReapNever
	case active && (s.PendingDelay.IsFinite() || s.MaxLifetime.IsFinite()):
		return ReapAnyTime
	case active && anyDelay, s.MaxDelay.IsFinite():
		return ReapWhenFinished
	}
	return ReapNever
}
