package server

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"

	"podlapse.io/podlapse/reaper/archive/api"
)

// service reads the archive for one caller. Each call validates its query, waits for its turn, and checks the caller's rights.
// What goes wrong on the archiver's side is logged, and the caller gets an api.RefusalError that does not say it.
type service struct {
	config *Config
	limits *limits
	user   user.Info
	// path is that of the caller's request, for the log.
	path string
	// held keeps the memory of each answer until the caller's request ends.
	held *holdings
	// keptOfGrep is how much of what a grep finds its caller may keep in this process.
	keptOfGrep int
}

var (
	_ api.Reader = (*service)(nil)
	_ api.Keeper = (*service)(nil)
)

// guard takes a query that has been validated.
func (s *service) guard(q api.Query) guard { return guard{config: s.config, user: s.user, query: q} }

// Health names the bucket, nodes and other namespaces only to those who may list pods cluster-wide.
func (s *service) Health(ctx context.Context) (*api.Health, error) {
	return inTurn(ctx, s, s.limits.lookup, func(ctx context.Context) (*api.Health, error) {
		health := s.config.Health(ctx)
		_, err := s.guard(api.Query{}).held(ctx, clusterWide, listPods)
		if err != nil {
			withholdNames(&health)
		}
		return &health, nil
	})
}

func withholdNames(health *api.Health) {
	if health.BucketFault != "" {
		health.BucketFault = bucketFailed
	}
	health.OverdueNodes = nil
	health.OtherClusters = nil
	if health.Volume != nil {
		health.Volume.OverShare = nil
	}
	if health.Alerting == nil {
		return
	}
	for i := range health.Alerting.Alertmanagers {
		alertmanager := &health.Alerting.Alertmanagers[i]
		alertmanager.URL = ""
		if alertmanager.Fault != "" {
			alertmanager.Fault = "the archiver's log says why"
		}
	}
}
