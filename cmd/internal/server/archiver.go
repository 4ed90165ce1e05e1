package server

import (
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
)

// ArchiverOptions holds the flags of podlapse-archiver.
type ArchiverOptions struct {
	Config                    *rest.Config
	Log                       *slog.Logger
	Version, Bucket, SpoolDir string
	// ClusterID is empty for the UID of kube-system.
	ClusterID                      string
	Listen, CertDir, MetricsListen string
	Rules                          *owners.Table
	Retention                      func(namespace *metav1.ObjectMeta) stamp.RetentionSetting
	RetryFor                       time.Duration
	MaxLogBytes                    int64
	// Stamper has no Lookup, and knows only those of the install's settings that bear on the archive.
	Stamper *webhook.Stamper
	// ImportFrom has the URLs of the archives that are copied into this one.
	ImportFrom []string
	// Pod is zero outside a cluster, and AgentNamespace empty where there are no agents.
	Pod                         types.NamespacedName
	AgentNamespace, AgentListen string
	AgentWait                   time.Duration
	MarkRuns                    bool
	// ReaperNamespace is empty if no reaper asks for copies.
	ReaperNamespace string
	Tekton          TektonOptions
}

// TektonOptions are those of the route for Tekton's Dashboard, which is off without a PasswordFile.
type TektonOptions struct {
	Listen, PasswordFile string
	Namespaces           []string
}
