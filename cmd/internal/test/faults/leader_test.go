package faults

import (
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// withReplicas runs the webhook and the reaper as the chart does.
func (r *rig) withReplicas() {
	r.reaperFlags = append(r.reaperFlags, harness.WaitForWebhook)
	for i := range r.replicas {
		r.startReplica(i)
	}
	require.NoError(r.t, r.RouteTo(r.t.Context(), r.replicas[0]))
}

func (r *rig) startReplica(i int) {
	replica, err := r.StartReplica(r.t.Context())
	require.NoError(r.t, err)
	r.replicas[i] = replica
	r.t.Cleanup(func() { inspect(r.t, replica.Process) })
}

// killLeader returns the times between which the standby answered, and no replica led.
func (r *rig) killLeader(meanwhile func()) [2]time.Time {
	require.NoError(r.t, r.AwaitProgress(r.t.Context()))
	leader := -1
	require.NoError(r.t, harness.Await(r.t.Context(), func() error {
		leader = slices.IndexFunc(r.replicas[:], (*harness.Replica).Leads)
		if leader < 0 {
			return errors.New("no replica leads")
		}
		return nil
	}))
	r.replicas[leader].Kill()
	require.NoError(r.t, r.RouteTo(r.t.Context(), r.replicas[1-leader]))
	from := time.Now()
	meanwhile()
	require.NoError(r.t, r.AwaitProgress(r.t.Context()))
	leaderless := [2]time.Time{from, time.Now()}
	r.startReplica(leader)
	return leaderless
}
