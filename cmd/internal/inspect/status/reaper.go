package status

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// clockSkew allows for the caller's clock being ahead of the reaper's.
const clockSkew = 15 * time.Second

func (i *Inspector) checkReaper(ctx context.Context, reg registration) Check {
	var lease coordinationv1.Lease
	err := i.get(ctx, coordinationv1.SchemeGroupVersion.WithResource("leases"), i.InstallNamespace, stamp.ReaperLease, &lease)
	if err != nil && kube.Classify(err) != kube.Absent {
		return couldNotCheck("reaper", err)
	}
	message, leading := describeLease(lease.Spec, i.Client.Now())
	switch {
	case leading:
		return Check{Name: "reaper", State: OK, Message: message}
	case reg.URL != nil:
		return Check{Name: "reaper", State: OK, Message: `no leader, and "podlapse run" needs none; overdue pods would show a dead reaper`}
	case reg.Service == nil && err != nil:
		return Check{
			Name:    "reaper",
			State:   Unknown,
			Message: "no lease in namespace " + i.InstallNamespace + ", and no sign of an install that needs one",
		}
	}
	return Check{
		Name:    "reaper",
		State:   Failed,
		Message: "no reaper leads in namespace " + i.InstallNamespace + ": " + message,
		Fix: fmt.Sprintf(
			`see "kubectl logs -n %s deployment/podlapse-reaper", or name the install's namespace with --install-namespace`,
			i.InstallNamespace,
		),
	}
}

func describeLease(lease coordinationv1.LeaseSpec, now time.Time) (message string, leading bool) {
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return "nobody holds the lease " + stamp.ReaperLease, false
	}
	end := lease.RenewTime.Add(time.Duration(*lease.LeaseDurationSeconds) * time.Second)
	if now.After(end.Add(clockSkew)) {
		return "the lease expired " + output.Relative(end, now), false
	}
	return *lease.HolderIdentity + " leads", true
}
