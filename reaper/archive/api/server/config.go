// Package server serves the archive to those whom Kubernetes would show the pods.
//
// A service reads it for one caller, and makes every decision. The routes bring it the requests that come over HTTP,
// and ReaderFor those of the archiver's own pages.
package server

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Access is how Kubernetes says who a caller is, and what they may read.
type Access struct {
	Authenticator authenticator.Request
	Authorizer    authorizer.UnconditionalAuthorizer
}

// Cluster says what still exists.
type Cluster interface {
	store.Cluster
	// Object returns the pod or run that now has a name, or nil.
	Object(ctx context.Context, namespace string, object stamp.Ref) (kube.Object, error)
}

// Config is what Handler needs.
type Config struct {
	Access
	Store *store.Store
	// Tender, Settings and Cluster are for expiries, holds and erasures.
	Tender   *store.Tender
	Settings store.Settings
	Cluster  Cluster
	Rules    *owners.Table
	// EnvKey is the one with which pods are saved.
	EnvKey podstate.EnvKey
	// ReadNamespace returns nil for one that is gone.
	ReadNamespace func(ctx context.Context, name string) (*corev1.Namespace, error)
	IsRunning     func(run types.UID) bool
	Health        func(context.Context) api.Health
	// Imports is nil if there are none. Each request calls it.
	Imports      func() []api.Import
	Log          *slog.Logger
	Requests     *prometheus.CounterVec
	BucketErrors prometheus.Counter
}

// present returns the namespace that now has a name, if there is one.
func (c *Config) present(ctx context.Context, name string) ([]archive.Namespace, error) {
	namespace, err := c.ReadNamespace(ctx, name)
	if namespace == nil {
		return nil, err
	}
	return []archive.Namespace{{Name: name, UID: namespace.UID}}, nil
}
