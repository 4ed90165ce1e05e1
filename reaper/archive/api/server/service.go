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
	// keepTurn, if it is set, takes over the ending of each turn that would end with its call.
	keepTurn func(end func())
}

var _ api.Reader = (*service)(nil)

// inTurn does one call's work within the limits of its class.
func inTurn[T any](ctx context.Context, s *service, c class, work func(context.Context) (T, error)) (none T, _ error) {
	ctx, end, err := c.begin(ctx, s.user.GetName())
	if err != nil {
		return none, err
	}
	if s.keepTurn != nil {
		s.keepTurn(end)
	} else {
		defer end()
	}
	answer, err := work(ctx)
	if err != nil {
		return none, s.config.hide(err, s.path)
	}
	return answer, nil
}

// guard takes a query that has been validated.
func (s *service) guard(q api.Query) guard { return guard{config: s.config, user: s.user, query: q} }

// Health names the bucket, nodes and other namespaces only to those who may list pods cluster-wide.
func (s *service) Health(ctx context.Context) (*api.Health, error) {
	return inTurn(ctx, s, s.limits.search, func(ctx context.Context) (*api.Health, error) {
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
}
