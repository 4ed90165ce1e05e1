package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/stamp"
)

// archiveBehind is a wait that no backlog of a working archiver explains.
const archiveBehind = 15 * time.Minute

func (i *Inspector) noteArchive(pod metav1.Object) {
	annotation := pod.GetAnnotations()[stamp.PolicyAnnotation]
	if i.archiveAsked.Load() || !strings.Contains(annotation, `"archive"`) {
		return
	}
	s, err := stamp.Read(stamp.Pod, pod)
	if err == nil && s.Archive != "" {
		i.archiveAsked.Store(true)
	}
}

// checkArchiver says nothing where no archiver is found and no stamp asks for one.
func (i *Inspector) checkArchiver(ctx context.Context, reg registration) []Check {
	reader, err := i.Archive()
	switch {
	case err == nil:
	case errors.Is(err, client.ErrNotReady):
		message, fix := cutLast(err.Error(), "; ")
		return []Check{{Name: "archiver", State: Failed, Message: message, Fix: fix}}
	case !i.archiveAsked.Load():
		return nil
	case errors.Is(err, client.ErrNoArchiver) && reg.URL == nil:
		return []Check{{
			Name: "archiver", State: Failed, Message: "pods are to be archived, and no archiver runs in namespace " + i.InstallNamespace,
			Fix: "set the chart's archive.enabled, or name an archiver that runs elsewhere with --archive-url",
		}}
	default:
		return []Check{couldNotCheck("archiver", err)}
	}
	health, err := reader.Health(ctx)
	if err != nil {
		return []Check{couldNotCheck("archiver", err)}
	}
	checks := judgeHealth(health, i.InstallNamespace)
	checks = append(checks, checkRetentions(ctx, reader, health)...)
	checks = append(checks, i.checkFormerVolume(ctx, health)...)
	if health.AgentNamespace != "" {
		checks = append(checks, i.checkAgents(ctx, health.AgentNamespace))
	}
	return checks
}

// OfArchiver is the report of a caller who has only the archive, and no cluster.
func OfArchiver(ctx context.Context, reader api.Reader, installNamespace string) (*Report, error) {
	health, err := reader.Health(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{Checks: slices.Concat(judgeHealth(health, installNamespace), checkRetentions(ctx, reader, health))}
	report.Healthy = report.Count(Failed) == 0
	return report, nil
}

func judgeHealth(health *api.Health, installNamespace string) []Check {
	checks := []Check{judgeArchiver(health, installNamespace)}
	if health.Volume != nil {
		checks = append(checks, judgeVolume(health.Volume))
	}
	if health.Alerting != nil {
		checks = append(checks, judgeAlerting(health.Alerting))
	}
	return slices.Concat(checks, judgeOtherCopies(health), judgeDeliveries(health))
}

func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, ""
	}
	return text[:i], text[i+len(separator):]
}

func judgeArchiver(health *api.Health, installNamespace string) Check {
	seeLog := fmt.Sprintf(`see "kubectl logs -n %s statefulset/podlapse-archiver"`, installNamespace)
	waiting := "no pod waits to be saved"
	oldest := time.Duration(health.OldestWaitingSeconds) * time.Second
	if health.Waiting > 0 {
		waiting = fmt.Sprintf("%s to save, the oldest for %s", output.Count(health.Waiting, "pod"), stamp.After(oldest))
	}
	switch {
	case health.BucketFault != "":
		return Check{Name: "archiver", State: Failed, Message: fmt.Sprintf("%.300s", health.BucketFault), Fix: seeLog}
	case oldest > archiveBehind:
		return Check{Name: "archiver", State: Warning, Message: waiting, Fix: seeLog}
	}
	return Check{Name: "archiver", State: OK, Message: "its bucket answers; " + waiting}
}
