package stamp

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// version is that of both formats. Users have stored them, so a field is never renamed or removed.
const version = 1

// format is a stamp as an annotation holds it.
type format interface {
	version() int
	stamp() *Stamp
}

func emptyFormat(kind Kind) format {
	if kind == Pod {
		return &podFormat{}
	}
	return &runFormat{}
}

func formatOf(s *Stamp) format {
	if s.Kind() == Pod {
		return podFormatOf(s)
	}
	return runFormatOf(s)
}

type podFormat struct {
	Version   int    `json:"v"`
	Namespace string `json:"namespace"`
	Policy
	Owner        Owner     `json:"owner"`
	Run          Ref       `json:"run,omitzero"`
	Group        types.UID `json:"group,omitempty"`
	Above        string    `json:"above,omitempty"`
	GitOps       bool      `json:"gitops,omitempty"`
	Launcher     string    `json:"launcher,omitempty"`
	Copied       string    `json:"copied,omitempty"`
	StampedAt    time.Time `json:"stampedAt,omitzero"`
	ArchiveSince time.Time `json:"archiveSince,omitzero"`
}

func podFormatOf(s *Stamp) *podFormat {
	return &podFormat{
		Version:      version,
		Namespace:    s.Namespace,
		Policy:       s.Policy,
		Owner:        s.Owner,
		Run:          s.Run,
		Group:        s.Group,
		Above:        s.Above,
		GitOps:       s.GitOps,
		Launcher:     s.Launcher,
		Copied:       s.Copied,
		StampedAt:    s.StampedAt,
		ArchiveSince: s.ArchiveSince,
	}
}

func (f *podFormat) version() int { return f.Version }

func (f *podFormat) stamp() *Stamp {
	return &Stamp{
		Namespace:    f.Namespace,
		Policy:       f.Policy,
		Owner:        f.Owner,
		Run:          f.Run,
		Group:        f.Group,
		Above:        f.Above,
		GitOps:       f.GitOps,
		Launcher:     f.Launcher,
		Copied:       f.Copied,
		StampedAt:    f.StampedAt,
		ArchiveSince: f.ArchiveSince,
	}
}

type runFormat struct {
	Version           int       `json:"v"`
	Namespace         string    `json:"namespace"`
	Kind              Kind      `json:"kind"`
	Name              string    `json:"name,omitempty"`
	UID               types.UID `json:"uid,omitempty"`
	AdmittedAt        time.Time `json:"admittedAt,omitzero"`
	SucceededDelay    Duration  `json:"succeededDelay"`
	FailedDelay       Duration  `json:"failedDelay"`
	KeepSucceeded     int32     `json:"keepSucceeded,omitempty"`
	KeepFailed        int32     `json:"keepFailed,omitempty"`
	MaxFinished       int32     `json:"maxFinished,omitempty"`
	GroupBy           string    `json:"groupBy,omitempty"`
	MinDelay          Duration  `json:"minDelay,omitzero"`
	Archive           Archive   `json:"archive,omitempty"`
	ArchiveTimeout    Duration  `json:"archiveTimeout,omitzero"`
	ArchiveSince      time.Time `json:"archiveSince,omitzero"`
	LeftOutBy         string    `json:"leftOutBy,omitempty"`
	Never             bool      `json:"never,omitempty"`
	DryRun            bool      `json:"dryRun,omitempty"`
	Invalid           string    `json:"invalid,omitempty"`
	InvalidByEdit     bool      `json:"invalidByEdit,omitempty"`
	Unread            string    `json:"unread,omitempty"`
	UnreadKind        Kind      `json:"unreadKind,omitempty"`
	UnreadAllowed     bool      `json:"unreadAllowed,omitempty"`
	From              Sources   `json:"from,omitzero"`
	NamespaceSettings string    `json:"namespaceSettings,omitempty"`
	Shorter           string    `json:"shorter,omitempty"`
	Scheduler         types.UID `json:"scheduler,omitempty"`
	Settings          string    `json:"settings,omitempty"`
	GitOps            bool      `json:"gitops,omitempty"`
	Copied            string    `json:"copied,omitempty"`
	StampedAt         time.Time `json:"stampedAt,omitzero"`
}

func runFormatOf(s *Stamp) *runFormat {
	return &runFormat{
		Version:           version,
		Namespace:         s.Namespace,
		Kind:              s.Subject.Kind,
		Name:              s.Subject.Name,
		UID:               s.Subject.UID,
		AdmittedAt:        s.Subject.AdmittedAt,
		SucceededDelay:    s.Delay.Succeeded,
		FailedDelay:       s.Delay.Failed,
		KeepSucceeded:     s.KeepSucceeded,
		KeepFailed:        s.KeepFailed,
		MaxFinished:       s.MaxFinished,
		GroupBy:           s.GroupBy,
		MinDelay:          s.MinDelay,
		Archive:           s.Archive,
		ArchiveTimeout:    s.ArchiveTimeout,
		ArchiveSince:      s.ArchiveSince,
		LeftOutBy:         s.LeftOutBy,
		Never:             s.Strategy == StrategyNever,
		DryRun:            s.DryRun,
		Invalid:           s.Invalid,
		InvalidByEdit:     s.InvalidByEdit,
		Unread:            s.Unread,
		UnreadKind:        s.UnreadKind,
		UnreadAllowed:     s.UnreadAllowed,
		From:              s.From,
		NamespaceSettings: s.NamespaceSettings,
		Shorter:           s.Shorter,
		Scheduler:         s.Owner.UID,
		Settings:          s.Subject.Settings,
		GitOps:            s.GitOps,
		Copied:            s.Copied,
		StampedAt:         s.StampedAt,
	}
}

func (f *runFormat) version() int { return f.Version }

func (f *runFormat) stamp() *Stamp {
	strategy := OnPodCompletion
	if f.Never {
		strategy = StrategyNever
	}
	return &Stamp{
		Namespace: f.Namespace,
		Subject:   Subject{Ref: Ref{Kind: f.Kind, Name: f.Name, UID: f.UID}, AdmittedAt: f.AdmittedAt, Settings: f.Settings},
		Policy: Policy{
			Strategy:          strategy,
			Delay:             Delays{Succeeded: f.SucceededDelay, Failed: f.FailedDelay, Disrupted: f.FailedDelay},
			KeepSucceeded:     f.KeepSucceeded,
			KeepFailed:        f.KeepFailed,
			MaxFinished:       f.MaxFinished,
			GroupBy:           f.GroupBy,
			MinDelay:          f.MinDelay,
			Archive:           f.Archive,
			ArchiveTimeout:    f.ArchiveTimeout,
			DryRun:            f.DryRun,
			Invalid:           f.Invalid,
			InvalidByEdit:     f.InvalidByEdit,
			Unread:            f.Unread,
			UnreadKind:        f.UnreadKind,
			UnreadAllowed:     f.UnreadAllowed,
			From:              f.From,
			NamespaceSettings: f.NamespaceSettings,
			Shorter:           f.Shorter,
		},
		Owner:        Owner{Ref: Ref{UID: f.Scheduler}, Eligible: f.LeftOutBy == ""},
		LeftOutBy:    f.LeftOutBy,
		ArchiveSince: f.ArchiveSince,
		GitOps:       f.GitOps,
		Copied:       f.Copied,
		StampedAt:    f.StampedAt,
	}
}
