package server

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// OwnReader is for the archiver itself, which may read all. It takes turns for memory as one more user.
func (a *API) OwnReader() api.Reader {
	config := *a.config
	config.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	return &service{config: &config, limits: a.limits, user: &user.DefaultInfo{Name: "the archiver itself"}}
}

// ownLineupRoom holds some 20,000 pods.
const ownLineupRoom = 4 << 20

// Diagnose completes the records of some runs of one namespace from those of their pods, as a search does.
func Diagnose(ctx context.Context, from *store.Store, runs []*archive.Record) error {
	if len(runs) == 0 {
		return nil
	}
	scan := lineupScan{store: from, namespaces: []archive.Namespace{runs[0].Object().In()}, room: ownLineupRoom}
	return scan.complete(ctx, runs)
}
